"""How long a week of one-minute windows takes to list, and an hour of them to draw.

Usage: history.py STACKTAP [ROUNDS], as root

Each window has 2,000 stacks of 20 frames, from 40 services. go tool pprof merges the same hour.
"""

import gzip
import subprocess
import sys
import time
from pathlib import Path
from random import Random
from statistics import median

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from support import measuring
from support.histories import PERIOD, SECOND, START
from support.pprof_build import Builder, field
from support.serving import Server

WEEK, HOUR = 7 * 24 * 60, 60


def busy_window(seed):
    """Has no time yet."""
    random, builder = Random(seed), Builder(period=PERIOD)
    for _ in range(2000):
        stack = [f"step_{depth}_{random.randrange(1 + depth * depth)}" for depth in range(20)]
        count, process = random.randint(1, 9), f"service{random.randrange(40)}"
        builder.add(stack, count, count * PERIOD, process=process)
    return builder.encode()


def write_week(folder):
    bodies = [busy_window(seed) for seed in range(HOUR)]
    for minute in range(WEEK):
        times = field(9, (START + 60 * minute) * SECOND) + field(10, 60 * SECOND)
        (folder / f"{minute:05}.pb.gz").write_bytes(gzip.compress(times + bodies[minute % HOUR], 1))


def seconds_of(*command):
    started = time.perf_counter()
    subprocess.run(command, check=True, capture_output=True)
    return time.perf_counter() - started


def main(stacktap, rounds="5"):
    with measuring.workplace() as (place, work):
        folder, page = place / "week", place / "page.html"
        folder.mkdir()
        write_week(folder)
        listing = [stacktap, "report", folder, "--format", "windows"]
        hour = ["--from", "2027-01-18T12:00:00Z", "--to", "2027-01-18T13:00:00Z"]
        first = (3 * 24 + 4) * HOUR
        files = sorted(folder.iterdir())[first : first + HOUR]
        print(f"the first list, which writes the index: {seconds_of(*listing):.1f} s")
        flags = ["--cgroup", work.path, "--interval", "1h", "-o", folder / "%05d.pb.gz"]
        url = Server(work, place, *flags, command=[stacktap, "agent"]).url + "/history"
        fetch = ["curl", "--fail", "--noproxy", "*", "-o", page]
        commands = {
            "the week, as a list": listing,
            "the week, from /history": [*fetch, url],
            "an hour, from /history": [*fetch, f"{url}?from={hour[1]}&to={hour[3]}"],
            "an hour, as a page": [stacktap, "report", folder, *hour, "-o", page],
            "an hour, by go tool pprof -top": ["go", "tool", "pprof", "-top", *files],
        }
        for name, command in commands.items():
            print(f"{name}: {median(seconds_of(*command) for _ in range(int(rounds))):.2f} s")


if __name__ == "__main__":
    main(*sys.argv[1:])
