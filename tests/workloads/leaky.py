"""leaky.py SIZE TOTAL CHURNS: as the scene "leak" of leaky.c."""

import sys

size, total, churns = map(int, sys.argv[1:])
leaked = []


def leak():
    leaked.append(bytes(size))


def churn():
    return len(bytes(size))


print("ready", flush=True)
for _ in sys.stdin:
    for _ in range(0, total, size):
        leak()
        for _ in range(churns):
            churn()
    print("done", flush=True)
