# SPDX-License-Identifier: BSD-2-Clause
# shares.rb SECONDS: spends 50%, 30% and 20% of that CPU time in three methods.
# It prints whether the JIT is on.

def cpu_time = Process.clock_gettime(Process::CLOCK_THREAD_CPUTIME_ID)
def mix(value, number) = (value * 31 + number) % 1009

def burn(seconds)
  value, last = 1, cpu_time + seconds
  5000.times { |number| value = mix(value, number) } while cpu_time < last
end

def half(unit) = burn(5 * unit)
def three_tenths(unit) = burn(3 * unit)
def one_fifth(unit) = burn(2 * unit)

half(ARGV[0].to_f / 10)
three_tenths(ARGV[0].to_f / 10)
one_fifth(ARGV[0].to_f / 10)
puts defined?(RubyVM::YJIT) ? RubyVM::YJIT.enabled? : false
