# SPDX-License-Identifier: BSD-2-Clause
# timed.rb: for each line of input, does the same work 30 calls deep, and prints its time.

def count_words = (1..5000).map { |i| "word #{i * 7919 % 1009}" }.tally.sort.inspect.size
def descend(depth) = depth.zero? ? count_words : descend(depth - 1) + 1
def now = Process.clock_gettime(Process::CLOCK_MONOTONIC)

$stdout.sync = true
while gets
  start = now
  12.times { descend(30) }
  puts now - start
end
