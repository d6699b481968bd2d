"""What the agent costs on a machine that programs in six languages keep busy.

Usage: agent.py [SECONDS]

Two agents watch the same work at once, at 19 and at 99 Hz, each with its default settings and five
windows. Start-up and the first naming fall in the first two, and count unless a figure says not.
"""

import contextlib
import os
import random
import signal
import sys
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from support import interpreters, jdks, measuring, nodes
from support.agent import Agent, read_windows
from support.harness import STACKTAP, WORKLOADS
from support.measuring import memory_of
from support.stock import PYTHON, SQLITE

FREQUENCIES = 19, 99
WINDOWS = 5


class Watched:
    def __init__(self, folder, top, work, frequency, seconds, program=STACKTAP):
        self.windows = folder / "windows"
        self.windows.mkdir(parents=True)
        flags = ["-F", frequency, "--cgroup", work.path, "--interval", f"{seconds / WINDOWS}s"]
        flags += ["-o", self.windows / "%05d.pb.gz"]
        self.cgroup = top.child(f"agent-{folder.name}")
        self.agent = Agent(self.cgroup, folder, *flags, program=program)
        self.pid, self.started = self.agent.process.pid, time.monotonic()
        self.worker_peak, self.sizes, self.costs = 0, [], []

    def look_at_workers(self):
        workers = measuring.children(self.pid)
        self.worker_peak = max([self.worker_peak, *(memory_of(w, "VmHWM") for w in workers)])

    def end_window(self):
        used = measuring.cpu_seconds(self.cgroup)
        used += measuring.bpf_totals(self.pid)["run_time_ns"] / 1e9
        self.costs.append((time.monotonic() * os.cpu_count(), used))
        self.sizes.append(memory_of(self.pid, "VmRSS"))

    def finish(self):
        (began, before), (ended, after) = self.costs[1], self.costs[-1]
        bpf, peak = measuring.bpf_totals(self.pid), memory_of(self.pid, "VmHWM")
        machine = (time.monotonic() - self.started) * os.cpu_count()
        self.agent.process.send_signal(signal.SIGTERM)
        usage = os.wait4(self.pid, 0)[2]
        own, kernel = usage.ru_utime + usage.ru_stime, bpf["run_time_ns"] / 1e9
        samples = [sample for window in read_windows(self.windows) for sample in window.samples]
        return {
            "cost (% of the machine)": 100 * (own + kernel) / machine,
            "  of that, BPF": 100 * kernel / machine,
            "cost of the first window": 100
            * self.costs[0][1]
            / (self.costs[0][0] - self.started * os.cpu_count()),
            "cost after two windows": 100 * (after - before) / (ended - began),
            "memory (MiB)": (peak + self.worker_peak + bpf["memlock"]) / measuring.MIB,
            "  the agent": peak / measuring.MIB,
            "  its largest worker": self.worker_peak / measuring.MIB,
            "  BPF": bpf["memlock"] / measuring.MIB,
            **{f"RSS in window {n} (MiB)": s / measuring.MIB for n, s in enumerate(self.sizes, 1)},
            "samples": sum(sample.count for sample in samples),
        } | measuring.quality(samples)


class WatchedWithWorkers(Watched):
    """Each process that is read has a worker, so this also adds up all, with shared pages once."""

    all_peak = 0

    def look_at_workers(self):
        super().look_at_workers()
        if random.random() < 0.05:
            workers = measuring.children(self.pid)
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


@contextlib.contextmanager
def mixed_work(folder, top, node=("node",)):
    """A cgroup whose programs keep every CPU busy."""
    work = top.child("work")
    work.start(*node, WORKLOADS / "node/shares.js", 10**6, cwd=folder)
    for command in [SQLITE, PYTHON] * max(os.cpu_count() // 2, 1):
        work.start(*command)
    time.sleep(1)
    yield work


@contextlib.contextmanager
def six_languages(top):
    """sqlite3, Python on JSON, two HTTP servers, and PHP and Ruby on words."""
    work = top.child("work")
    java = jdks.DEBIAN.java("-Xmx256m", "Server", 10**12)
    for command in SQLITE, PYTHON, java, nodes.SYSTEM.run("server.js", 10**12):
        work.start(*command)
    for language in "php", "ruby":
        command = interpreters.DEBIANS[language].run("timed")
        work.start("sh", "-c", 'yes "" | "$@" >/dev/null', "-", *command)
    time.sleep(1)
    yield work


def watch(agents, seconds):
    """Lets agents that have just started run for that long, and returns the figures of each."""
    for window in range(WINDOWS):
        while time.monotonic() < agents[0].started + seconds * (window + 0.98) / WINDOWS:
            time.sleep(0.01)
            for agent in agents:
                agent.look_at_workers()
        for agent in agents:
            agent.end_window()
    return [agent.finish() for agent in agents]


def main(seconds=300):
    seconds = float(seconds)
    with (
        measuring.bpf_statistics(),
        measuring.workplace() as (folder, top),
        six_languages(top) as work,
    ):
        agents = [
            WatchedWithWorkers(folder / str(hz), top, work, hz, seconds) for hz in FREQUENCIES
        ]
        figures = watch(agents, seconds)

    measuring.print_heading(f"The agent for {seconds:g} s")
    for frequency, each in zip(FREQUENCIES, figures, strict=True):
        measuring.print_table({f"{frequency} Hz": each})


if __name__ == "__main__":
    main(*sys.argv[1:])
