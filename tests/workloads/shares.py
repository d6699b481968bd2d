"""Spends 50%, 30% and 20% of its CPU time in three functions, and prints what each really took."""

import json
import sys
import time


def burn(seconds):
    until = time.thread_time() + seconds
    while time.thread_time() < until:
        value = 1
        for number in range(1000):
            value = (value * 31 + number) % 1009


def half(unit):
    burn(5 * unit)


def three_tenths(unit):
    burn(3 * unit)


def one_fifth(unit):
    burn(2 * unit)


spent = {}
for function in (half, three_tenths, one_fifth):
    before = time.thread_time()
    function(float(sys.argv[1]) / 10)
    spent[function.__name__] = time.thread_time() - before
print(json.dumps(spent))
