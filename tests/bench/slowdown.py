"""How much a capture at 99 Hz slows programs down, and how long the shortest capture takes.

Usage: slowdown.py STACKTAP [ROUNDS]

The machine's speed drifts by more than the effect, so each round times some 30 ms of work with no
capture, a paused one and a running one, in a shuffled order, and gives ratios of its own. The time
of fork and exec scatters far more than that of a loop, so it gets ten times the rounds.
"""

import os
import random
import signal
import statistics
import subprocess
import sys
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from support import measuring
from support.agent import Control
from support.harness import compile_workload

TURNS = 6

# The kernel frees a capture's maps some time after its end.
TURNS_TO_SETTLE = 4


def median_and_error(ratios):
    """In percent. The error is half the 95% interval."""
    median, low, high = measuring.median_ratio(ratios, [1] * len(ratios))
    return 100 * (median - 1), 100 * (high - low) / 2


def one_round(program, folder, target, time_work, chance):
    """Ratios to the work's time just before the capture starts and just after it has ended."""

    def time_alone():
        """As the other times are, it is taken just after a command that disturbs the caches."""
        ctl.attempt("status")
        return time_work()

    ctl = Control(folder / "control")
    before = [time_alone() for _ in range(3)]
    flags = ["--cgroup", target.path, "--control", ctl.path, "--ready-fd", 1, "--symbols", "names"]
    command = [program, "record", *map(str, flags + measuring.outputs(folder))]
    times = {"pause": [], "resume": []}
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as capture:
        capture.stdout.readline()
        time_work()
        for order in chance.sample([*times] * (TURNS // 2), TURNS):
            ctl(order)

            # A pause names a slice, and a resume finds the files again. Both happen only once.
            for _ in range(TURNS_TO_SETTLE):
                time_work()
            times[order].append(time_work())
        capture.send_signal(signal.SIGINT)
    for _ in range(TURNS_TO_SETTLE):
        time_work()
    alone = statistics.median(before + [time_alone() for _ in range(3)])
    paused, running = (statistics.median(each) for each in times.values())
    shares = {k: v for k, v in measuring.figures_of(folder).items() if "%" in k}
    return running / alone, paused / alone, shares


def slowdown(program, kind, rounds, is_inside=True):
    with measuring.workplace() as (folder, top):
        work = top.child("work")
        target = work if is_inside else top.child("idle")
        ladder = compile_workload("ladder", folder / "ladder")
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "bufsize": 0}
        process = work.start("taskset", "-c", max(os.sched_getaffinity(0)), ladder, kind, **pipes)

        def time_work():
            process.stdin.write(b"\n")
            return float(process.stdout.readline())

        chance = random.Random(1)
        results = [one_round(program, folder, target, time_work, chance) for _ in range(rounds)]
    running, paused, shares = zip(*results, strict=True)
    names = ["slower, running (%)", "  give or take", "slower, paused (%)", "  give or take "]
    values = [*median_and_error(running), *median_and_error(paused)]
    return dict(zip(names, values, strict=True)) | measuring.medians(shares)


def shortest_capture(command):
    start = time.monotonic()
    cpu, _ = measuring.measure([*command, "--", "true"], stdout=subprocess.DEVNULL)
    return {"wall time (s)": time.monotonic() - start, "CPU (s)": cpu}


def main(program, rounds=30):
    with measuring.workplace() as (folder, _):
        ours = [program, "record", "-o", folder / "out"]
        perf = ["perf", "record", "-N", "-o", folder / "perf.data"]
        runs = [(shortest_capture(ours), shortest_capture(perf)) for _ in range(7)]
    measuring.print_heading("record -- true, medians of 7 rounds")
    ours, theirs = map(measuring.medians, zip(*runs, strict=True))
    measuring.print_table({"stacktap": ours, "perf": theirs})

    cases = ("CPU-bound", "work", 1, True), ("exec, inside", "exec", 10, True)
    for title, kind, times, is_inside in *cases, ("exec, outside", "exec", 10, False):
        measuring.print_heading(f"Slowdown at 99 Hz, medians of {times * int(rounds)} rounds")
        measuring.print_table({title: slowdown(program, kind, times * int(rounds), is_inside)})


if __name__ == "__main__":
    main(*sys.argv[1:])
