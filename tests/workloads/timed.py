"""For each line of input, does the same work 30 calls deep, and prints its time."""

import sys
import time
from collections import Counter


def count_words():
    return len(repr(sorted(Counter(f"word {i * 7919 % 1009}" for i in range(5000)).items())))


def descend(depth):
    return descend(depth - 1) + 1 if depth else count_words()


for _ in sys.stdin:
    start = time.perf_counter()
    for _ in range(15):
        descend(30)
    print(time.perf_counter() - start, flush=True)
