# SPDX-License-Identifier: BSD-2-Clause
# scenes.rb [N]: calls stop in many ways, and prints Ruby's own backtrace of each as JSON.
# With N it runs only that scene, and stop then waits for input. Otherwise stop spins.
require "json"

def report
  puts JSON.generate(caller_locations.reverse.map { |call| [call.label, call.path, call.lineno] })
  $stdout.flush
end

def spin
  last = Process.clock_gettime(Process::CLOCK_THREAD_CPUTIME_ID) + 0.04
  2000.times { |i| i * i % 1009 } while Process.clock_gettime(Process::CLOCK_THREAD_CPUTIME_ID) < last
end

def stop
  report && (ARGV[0] ? $stdin.sysread(1) : spin)
end

module Shop
  module Priced
    def price = stop
  end

  class Cart
    include Priced
    @count = 0

    def self.open = new.total
    def total = [1].each { [2].map { price } }
    def method_missing(*) = stop
    def <<(text) = text =~ /a/ && stop
    def to_json(*) = stop.to_s
    def größe = stop
    alias_method :size, :größe
    define_method(:made) { stop }
  end

  def self.descend(depth) = depth.zero? ? stop : descend(depth - 1)

  # It has a variable that looks like a name before it gets its own.
  Late = Class.new do
    @title = "Early".freeze
    def run = stop
  end
end

def after_a_raise
  raise "trouble"
rescue StandardError
  stop
end

# Its index of lines has several blocks.
eval("def long\n#{"[rand]\n" * 700}stop\nend", binding, "long.rb")

scenes = [
  -> { Shop::Cart.open },
  -> { Shop::Cart.new.missing },
  -> { Shop::Cart.new << "a" },
  -> { Shop::Cart.new.size },
  -> { Shop::Cart.new.made },
  -> { Shop::Late.new.run },
  -> { Class.new { def run = stop }.new.run },
  -> { JSON.generate([Shop::Cart.new]) },
  -> { Shop.descend(200) },
  -> { after_a_raise },
  -> { long },
  -> { eval("class Shop::Cart\n stop\n end", TOPLEVEL_BINDING, "made.rb") },
  -> { loop { break stop } },
  -> { [1].each_with_index.map { stop } },
  -> { Thread.new { [1].each { stop } }.join },
  -> { Fiber.new { [1].each { stop } }.resume },
  -> { Enumerator.new { |items| items << stop }.next },
]
(ARGV[0] ? scenes[ARGV[0].to_i, 1] : scenes).each(&:call)
