"""Runs the agent under churn, and fails if anything grows or any total is off.

Usage: run.py [SECONDS]

docs/testing.md states the rules.
"""

import collections
import csv
import itertools
import os
import re
import signal
import statistics
import sys
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from soak.churn import Churn
from support import measuring
from support.harness import PATIENCE
from support.pprof import Profile
from support.serving import PROFILE, Server, receive

FULL_SECONDS = 1800
FREQUENCY = 199
ROUNDS_PER_SECOND = 4
MAX_INTERVAL = 5
READINGS_PER_LINE = 60

# The agent remembers 1,024 closed files, so it is right to grow until it has seen more.
FILES_TO_WARM_UP = 1500

# By how much the median of the last third may exceed that of the middle third.
GROWTH_ALLOWED = {
    "RSS (KiB)": 512,
    "anonymous memory (KiB)": 192,
    "largest worker (KiB)": 1024,
    "BPF memory (KiB)": 256,
    "descriptors": 32,
    "children": 1,
}

# The workers that read unwind tables and set probes each have a broker, and a third closes files.
IDLE_CHILDREN = 5

# Beyond those that the agent has at the start, when some of these children already run.
EXTRA_DESCRIPTORS = 4

# The agent keeps a sampled file open for 30 s, and lets go at the end of a window.
SECONDS_TO_REST = 90

# Ticks come at random against the work, and a hypervisor's time counts on only one of the clocks.
DEVIATIONS, CLOCK_ERROR = 5, 0.05


def children(pid):
    """Workers, and zombies too."""
    return Path(f"/proc/{pid}/task/{pid}/children").read_text().split()


def vital_signs(pid):
    workers = [measuring.memory_of(child, "RssAnon") for child in children(pid)]
    return {
        "RSS (KiB)": measuring.memory_of(pid, "VmRSS") // 1024,
        "anonymous memory (KiB)": measuring.memory_of(pid, "RssAnon") // 1024,
        "largest worker (KiB)": max(workers, default=0) // 1024,
        "BPF memory (KiB)": measuring.bpf_totals(pid)["memlock"] // 1024,
        "descriptors": len(os.listdir(f"/proc/{pid}/fd")),
        "children": len(workers),
    }


def medians_of_thirds(values):
    cuts = [len(values) * third // 3 for third in range(4)]
    return [statistics.median(values[start:end]) for start, end in itertools.pairwise(cuts)]


def is_flat(values, allowed):
    _, middle, last = medians_of_thirds(values)
    return last - middle <= allowed


def cpu_seconds_of(cgroup):
    return int((cgroup.path / "cpu.stat").read_text().split()[1]) / 1e6


def judge_name(frame, labels):
    """A fresh file's function has the name of the program that ran, or of the host's plugin."""
    ran = Path(labels.get("plugin") or labels.get("exe", "")).name
    if frame.name == Path(frame.file).name and ran in (frame.name, "host"):
        return "unlabelled" if ran == "host" else "right"
    return "wrong"


def labels_dropped(profile):
    return sum(map(int, re.findall(r"labels dropped: from (\d+)", "\n".join(profile.comments))))


class Books:
    """Adds up the windows as they appear, since the agent prunes them."""

    def __init__(self, folder):
        folder.mkdir()
        self.folder, self.counts = folder, collections.Counter()

    def _next(self, series):
        while (path := self.folder / f"{series}-{self.counts[series] + 1}").exists():
            self.counts[series] += 1
            yield path

    def _enter(self, sample):
        self.counts["samples"] += sample.count
        self.counts[sample.marker or "whole"] += sample.count
        self.counts["Python"] += sample.count * any(n.startswith("script_") for n in sample.user)
        for frame in sample.frames:
            if frame.name.startswith("fresh_") and "+" not in frame.name:
                verdict = judge_name(frame, sample.labels)
                self.counts[verdict] += sample.count
                if verdict != "right":
                    print(f"{verdict}: {frame.file} in {sample.names}, {sample.labels}", flush=True)

    def catch_up(self):
        for path in self._next("windows"):
            profile = Profile(path.read_bytes())
            self.counts["labels dropped"] += labels_dropped(profile)
            for sample in profile.samples:
                self._enter(sample)
        for path in self._next("marks"):
            self.counts["rows"] += len(list(csv.DictReader(path.read_text().splitlines())))


class Soak:
    def __init__(self, folder, top, seconds):
        self.seconds, self.work = seconds, top.child("work")
        self.churn, self.books = Churn(folder / "churn", self.work), Books(folder / "out")
        self.interval = min(MAX_INTERVAL, seconds / 6)
        self.agent = Server(
            top,
            folder,
            *["-F", FREQUENCY, "--cgroup", self.work.path, "--interval", f"{self.interval:.2f}s"],
            *["-o", self.books.folder / "windows-%d", "--marks", self.books.folder / "marks-%d"],
            *["--keep", round(PATIENCE / self.interval)],
        )
        self.agent.ctl.wait_for_more("windows_finished", 1)
        self.pid, self.readings, self.visits, self.pull = self.agent.process.pid, [], 0, None
        self.at_rest = vital_signs(self.pid)
        self.verdicts = []

    def visit(self):
        """What an operator and a scraper would ask for. A pull lasts until the next visit."""
        self.visits += 1
        if self.pull:
            assert receive(self.pull).profile
        self.agent.ctl("label", f"visit={self.visits}")
        assert self.agent.ctl.snapshot() and self.agent.metrics()
        if self.visits % 10 == 1:
            assert self.agent.get("/").status == 200
        self.pull = self.agent.ask(f"{PROFILE}?seconds={self.interval / 2:.2f}")
        self.books.catch_up()

    def take_reading(self, elapsed):
        self.readings.append(vital_signs(self.pid))
        if len(self.readings) % READINGS_PER_LINE == 0:
            signs = ", ".join(f"{sign} {value}" for sign, value in self.readings[-1].items())
            print(f"{elapsed:4.0f} s, {self.churn.files} files: {signs}", flush=True)

    def run(self):
        start = next_visit = time.monotonic()
        cpu_before = cpu_seconds_of(self.work)
        while (now := time.monotonic()) < start + self.seconds or len(self.readings) < 3:
            self.churn.one_round()
            if self.churn.rounds % ROUNDS_PER_SECOND == 1:
                self.take_reading(now - start)
            if now >= next_visit:
                self.visit()
                next_visit = now + self.interval * 1.3
            time.sleep(max(now + 1 / ROUNDS_PER_SECOND - time.monotonic(), 0))
        assert receive(self.pull).profile
        self.churn.finish()
        self.cpu = cpu_seconds_of(self.work) - cpu_before

    def judge(self, holds, text):
        self.verdicts.append(holds is not False)
        print(f"{ {True: 'ok', False: 'FAIL', None: '-'}[holds]:5}{text}", flush=True)

    def judge_growth(self):
        is_warm = self.churn.files >= 3 * FILES_TO_WARM_UP
        for sign, allowed in GROWTH_ALLOWED.items():
            values = [reading[sign] for reading in self.readings]
            thirds = ", ".join(f"{median:.0f}" for median in medians_of_thirds(values))
            verdict = is_flat(values, allowed) if is_warm else None
            self.judge(verdict, f"{sign} by thirds: {thirds}; at most {max(values)}")
        if not is_warm:
            verdict = None if self.seconds < FULL_SECONDS else False
            self.judge(verdict, "there were too few files to fill the caches, and judge growth")

    def judge_rest(self):
        """Once the work has ended, the agent has no reason to hold anything."""
        deadline = time.monotonic() + SECONDS_TO_REST
        limit = self.at_rest["descriptors"] + EXTRA_DESCRIPTORS
        while True:
            now = vital_signs(self.pid)
            is_back = now["descriptors"] <= limit and now["children"] <= IDLE_CHILDREN
            if is_back or time.monotonic() > deadline:
                break
            time.sleep(0.1)
        descriptors = f"{now['descriptors']} descriptors ({self.at_rest['descriptors']} before)"
        self.judge(is_back, f"after the work: {descriptors}, {now['children']} children")

    def judge_totals(self):
        self.agent.ctl("pause")
        status, metrics = self.agent.ctl.status(), self.agent.metrics()
        self.agent.stop()
        self.books.catch_up()
        counts, taken = self.books.counts, int(status["samples"])
        expected = self.cpu * FREQUENCY
        room = DEVIATIONS * expected**0.5 + CLOCK_ERROR * expected
        self.judge(
            counts["samples"] == taken,
            f"{counts['samples']} samples in {counts['windows']} windows; the agent took {taken}",
        )
        self.judge(
            abs(taken - expected) <= room,
            f"the cgroup's {self.cpu:.1f} s of CPU time are {expected:.0f} ± {room:.0f} ticks",
        )
        self.judge(
            status["windows_lost"] == status["samples_lost"] == counts["[lost]"] == 0,
            f"lost: {status['windows_lost']:.0f} windows, {counts['[lost]']} samples",
        )
        self.judge(
            counts["rows"] == self.churn.rounds, f"{counts['rows']} of {self.churn.rounds} marks"
        )
        self.judge(
            counts["wrong"] == 0 and counts["right"] > 0,
            f"samples in fresh files: {counts['right']} named rightly, {counts['wrong']} wrongly",
        )
        unlabelled, dropped = counts["unlabelled"], counts["labels dropped"]
        self.judge(
            unlabelled <= dropped, f"{unlabelled} lack their label; the agent told of {dropped}"
        )
        cost = metrics["process_cpu_seconds_total"] + metrics["stacktap_worker_cpu_seconds_total"]
        self.judge(None, f"{counts['whole']} whole stacks, {counts['Python']} of them in Python")
        self.judge(None, f"the agent and its workers used {cost:.1f} s of CPU time")


def main(seconds=FULL_SECONDS):
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    measuring.print_heading(f"The agent under churn for {seconds} s")
    with measuring.workplace() as (folder, top):
        soak = Soak(folder, top, float(seconds))
        try:
            soak.run()
            churn = soak.churn
            soak.judge(None, f"{churn.rounds} cgroups, {churn.files} files, {soak.visits} visits")
            soak.judge_growth()
            soak.judge_rest()
            soak.judge_totals()
        finally:
            print(f"\nThe agent said:\n{soak.agent.log.read_text()}")
    return not all(soak.verdicts)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
