"""Generated timeline profiles, and marks files as Python's csv module writes them."""

import csv
import io
import random

from support.pprof_build import Builder

SECOND = 10**9
START = 1_798_000_000 * SECOND
PERIOD = 10**7
HEADER = ["name", "wall_time_us", "steady_time_ns", "vm_kb", "rss_kb", "metadata", "pid", "tid"]


def timed_samples(count=1500):
    """Pairs of a time since the start and a function, in ten seconds with three phases."""
    rng = random.Random(count)
    for _ in range(count):
        time = int(rng.triangular(0, 10**7, 3 * 10**6)) * 1000
        phase = "load" if time < 2 * SECOND else "serve" if time < 7 * SECOND else "stop"
        yield time, rng.choice([phase, phase, "log"])


def timeline(samples, *types):
    builder = Builder(*types, time=START, duration=10 * SECOND, period=PERIOD)
    for time, name in samples:
        builder.add(
            ["main", name], 1, PERIOD, process="app", timestamp=(START + time, "nanoseconds")
        )
    return builder


def mark(name, seconds, metadata="", pid=7, rss=1000):
    time = round(seconds * SECOND)
    return [name, (START + time) // 1000, 5000 * SECOND + time, rss + 9000, rss, metadata, pid, pid]


def marks_text(rows, **dialect):
    text = io.StringIO()
    csv.writer(text, **dialect).writerows(rows)
    return text.getvalue()


def write_marks(path, *marks):
    path.write_bytes(marks_text([HEADER, *marks]).encode())
    return path
