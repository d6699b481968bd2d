"""What profiling costs a JVM, beside async-profiler, and the agent's cost with five of them.

Usage: java.py STACKTAP [ROUNDS] [SECONDS]
"""

import contextlib
import os
import random
import signal
import subprocess
import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from agent import FREQUENCIES, Watched, watch
from slowdown import median_and_error

from support import measuring
from support.agent import Control
from support.async_profiler import AsyncProfiler
from support.jdks import DEBIAN, JARS, classes, source_tree
from support.pprof import Profile

JVMS = 5
WARM_UP = 200
PERIOD_AT_99_HZ = "10101us"


def ratios(rounds, time_work, start, stop):
    """Each round times the work with a profiler running and stopped, in a random order."""
    chance, results = random.Random(1), []
    for _ in range(rounds):
        times = {}
        for is_running in chance.sample([False, True], 2):
            if is_running:
                start()
            time_work()
            times[is_running] = time_work()
            if is_running:
                stop()
        results.append(times[True] / times[False])
    return results


def slowdowns(program, rounds):
    """The peer comes second, so that the JVM has not loaded it when stacktap is measured."""
    with measuring.workplace() as (folder, work):
        peer, ctl = AsyncProfiler(folder), Control(folder / "control")
        path = f"{classes()}:{JARS / 'async-profiler.jar'}"
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "bufsize": 0}
        command = DEBIAN.java("-cp", path, "Timed", peer.library)
        process = work.start("taskset", "-c", max(os.sched_getaffinity(0)), *command, **pipes)

        def tell(line):
            process.stdin.write(f"{line}\n".encode())

        def time_work():
            tell("")
            return float(process.stdout.readline())

        for _ in range(WARM_UP):
            time_work()
        flags = ["--pid", process.pid, "--control", ctl.path, "--ready-fd", 1]
        command = [program, "record", *map(str, flags + measuring.outputs(folder))]
        with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as ours:
            ours.stdout.readline()
            ctl("pause")
            both = [ratios(rounds, time_work, lambda: ctl("resume"), lambda: ctl("pause"))]
            ours.send_signal(signal.SIGINT)
        settings = peer.settings(PERIOD_AT_99_HZ)
        both.append(ratios(rounds, time_work, lambda: tell(settings), lambda: tell("stop")))
    names = "slower (%)", "  give or take"
    return [dict(zip(names, median_and_error(each), strict=True)) for each in both]


def largest_difference(program):
    """The peer has the JVM keep more records of inlining, so stacktap gets a run without it."""
    with measuring.workplace() as (folder, work):
        peer, javac = AsyncProfiler(folder), [DEBIAN.tool("javac"), *source_tree(folder)]
        for command in (
            [*javac, f"-J{peer.option('1ms')}"],
            [program, "record", "-F", 999, *measuring.outputs(folder), "--", *javac],
        ):
            work.run(*command).check_returncode()
        differences = peer.differences(Profile((folder / "out").read_bytes()).samples)
    return max(differences.items(), key=lambda pair: abs(pair[1]))


class WatchedWithWorkers(Watched):
    """Each JVM has a worker, so this also adds up all processes. Shared pages count once."""

    all_peak = 0

    def look_at_workers(self):
        super().look_at_workers()
        if random.random() < 0.05:
            workers = Path(f"/proc/{self.pid}/task/{self.pid}/children").read_text().split()
            self.all_peak = max(self.all_peak, sum(map(proportional_size, [self.pid, *workers])))

    def finish(self):
        figures = super().finish()
        return {
            "with all workers (MiB)": self.all_peak / measuring.MIB + figures["  BPF"]
        } | figures


def proportional_size(pid):
    with contextlib.suppress(FileNotFoundError, ProcessLookupError, IndexError):
        return 1024 * int(Path(f"/proc/{pid}/smaps_rollup").read_text().split("Pss:")[1].split()[0])
    return 0


def agents(seconds):
    with measuring.bpf_statistics(), measuring.workplace() as (folder, top):
        work = top.child("work")
        for _ in range(JVMS):
            work.start(*DEBIAN.java("-Xmx256m", "Server", 10**12))
        watched = [WatchedWithWorkers(folder / str(f), top, work, f, seconds) for f in FREQUENCIES]
        return watch(watched, seconds)


def main(program, rounds=1000, seconds=300):
    ours, theirs = slowdowns(program, int(rounds))
    measuring.print_heading(f"A JVM's slowdown at 99 Hz, medians of {rounds} rounds")
    measuring.print_table({"stacktap": ours})
    measuring.print_table({"async-profiler": theirs})

    name, points = largest_difference(program)
    measuring.print_heading("The hottest methods of javac, in one run under each profiler")
    print(f"The largest difference in a total is {points:+.1f} points, for {name}.")

    figures = agents(float(seconds))
    measuring.print_heading(f"The agent for {seconds} s, with {JVMS} JVMs that serve HTTP")
    for frequency, each in zip(FREQUENCIES, figures, strict=True):
        measuring.print_table({f"{frequency} Hz": each})


if __name__ == "__main__":
    main(*sys.argv[1:])
