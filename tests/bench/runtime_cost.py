"""What the benchmarks of the runtimes share: one process's slowdown, and an agent's cost."""

import os
import random
import signal
import subprocess

from agent import FREQUENCIES, WatchedWithWorkers, watch
from slowdown import median_and_error

from support import measuring
from support.agent import Control

PROCESSES = 5
WARM_UP = 200


class TimedWork:
    """A process that does its work for each empty line, and prints how long that took.

    Any other line is for the peer, a profiler inside it. Measure stacktap before that has run.
    """

    def __init__(self, cgroup, command, rounds):
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "bufsize": 0}
        self.process = cgroup.start(
            "taskset", "-c", max(os.sched_getaffinity(0)), *command, **pipes
        )
        self.rounds = rounds
        for _ in range(WARM_UP):
            self._time()

    def _tell(self, line):
        self.process.stdin.write(f"{line}\n".encode())

    def _time(self):
        self._tell("")
        return float(self.process.stdout.readline())

    def _slowdown(self, start, stop):
        """Each round times the work with a profiler running and stopped, in a random order."""
        chance, ratios = random.Random(1), []
        for _ in range(self.rounds):
            times = {}
            for is_running in chance.sample([False, True], 2):
                if is_running:
                    start()
                self._time()
                times[is_running] = self._time()
                if is_running:
                    stop()
            ratios.append(times[True] / times[False])
        return dict(zip(("slower (%)", "  give or take"), median_and_error(ratios), strict=True))

    def under_stacktap(self, program, folder):
        ctl = Control(folder / "control")
        flags = ["--pid", self.process.pid, "--control", ctl.path, "--ready-fd", 1]
        command = [program, "record", *map(str, flags + measuring.outputs(folder))]
        with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as ours:
            ours.stdout.readline()
            ctl("pause")
            slowdown = self._slowdown(lambda: ctl("resume"), lambda: ctl("pause"))
            ours.send_signal(signal.SIGINT)
        return slowdown

    def under_peer(self, start, stop):
        return self._slowdown(lambda: self._tell(start), lambda: self._tell(stop))


def print_slowdowns(subject, rounds, slowdowns):
    measuring.print_heading(f"The slowdown of {subject} at 99 Hz, medians of {rounds} rounds")
    for name, figures in slowdowns.items():
        measuring.print_table({name: figures})


def print_agents(subject, command, seconds):
    with measuring.bpf_statistics(), measuring.workplace() as (folder, top):
        work, length = top.child("work"), float(seconds)
        for _ in range(PROCESSES):
            work.start(*command)
        watched = [WatchedWithWorkers(folder / str(f), top, work, f, length) for f in FREQUENCIES]
        figures = watch(watched, length)
    measuring.print_heading(f"The agent for {seconds} s, with {subject}")
    for frequency, each in zip(FREQUENCIES, figures, strict=True):
        measuring.print_table({f"{frequency} Hz": each})
