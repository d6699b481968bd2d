"""Puts threads to sleep in several ways, prints their stacks as JSON by tid, and reads stdin."""

import json
import os
import queue
import select
import sys
import threading
import time
import traceback
from pathlib import Path

HELD = threading.Lock()
HELD.acquire()
WAITS = [
    lambda: time.sleep(9999),
    HELD.acquire,
    queue.Queue().get,
    lambda: select.select([], [], []),
]


class Caller:
    def descend(self, depth, wait):
        if depth % 7 == 3:
            return sorted([depth - 1], key=lambda rest: self.descend(rest, wait))
        return self.descend(depth - 1, wait) if depth else wait()


def stack_of(thread):
    frames = reversed(list(traceback.walk_stack(sys._current_frames()[thread.ident])))
    return [
        (getattr(f.f_code, "co_qualname", f.f_code.co_name), f.f_code.co_filename, line)
        for f, line in frames
    ]


def switches(threads):
    """One that waits for the GIL wakes every 5 ms."""
    time.sleep(0.05)
    texts = (Path(f"/proc/self/task/{thread.native_id}/status").read_text() for thread in threads)
    return [("State:\tS" in text, text.partition("voluntary")[2]) for text in texts]


threads = [
    threading.Thread(target=Caller().descend, args=[n % 40, WAITS[n % len(WAITS)]], daemon=True)
    for n in range(int(sys.argv[1]))
]
for thread in threads:
    thread.start()
while (now := switches(threads)) != switches(threads) or not all(asleep for asleep, _ in now):
    pass
print(json.dumps({thread.native_id: stack_of(thread) for thread in threads}), flush=True)
os.read(0, 1)
