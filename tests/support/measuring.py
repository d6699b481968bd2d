"""What the benchmarks of cost share. docs/performance.md explains each figure."""

import contextlib
import ctypes
import json
import os
import platform
import re
import statistics
import struct
import subprocess
import sys
import tempfile
from pathlib import Path

from support.harness import Cgroup, cgroup2_root
from support.pprof import Profile, share

MIB = 1 << 20
BPF_ENABLE_STATS = 32

# The sum is an upper bound: the peaks come at different times, and the processes share pages.
MEMORY = ["peak_rss_bytes", "worker_peak_rss_bytes", "bpf_memory_bytes"]


@contextlib.contextmanager
def bpf_statistics():
    """The kernel times BPF programs for as long as this lasts."""
    number = {"x86_64": 321, "aarch64": 280}[platform.machine()]
    fd = ctypes.CDLL(None).syscall(number, BPF_ENABLE_STATS, struct.pack("I", 0), 4)
    if fd < 0:
        sys.exit("cannot switch BPF statistics on; run as root")
    try:
        yield
    finally:
        os.close(fd)


@contextlib.contextmanager
def workplace():
    """A folder, and a cgroup whose processes end with it."""
    with tempfile.TemporaryDirectory(prefix="stacktap-bench-") as name:
        work = Cgroup(cgroup2_root() / Path(name).name)
        try:
            yield Path(name), work
        finally:
            work.remove()


def memory_of(pid, key):
    with contextlib.suppress(FileNotFoundError, ProcessLookupError, TypeError):
        return 1024 * int(re.search(rf"{key}:\s+(\d+)", Path(f"/proc/{pid}/status").read_text())[1])
    return 0


def cpu_seconds(cgroup):
    return int((cgroup.path / "cpu.stat").read_text().split()[1]) / 1e6


def children(pid):
    return Path(f"/proc/{pid}/task/{pid}/children").read_text().split()


def bpf_totals(pid):
    """The run time, the runs and the memory of the programs and maps that a process has open."""
    totals = dict.fromkeys(["run_time_ns", "run_cnt", "memlock"], 0)
    for path in Path(f"/proc/{pid}/fdinfo").iterdir():
        with contextlib.suppress(FileNotFoundError):
            for key, value in re.findall(
                rf"^({'|'.join(totals)}):\s+(\d+)", path.read_text(), re.M
            ):
                totals[key] += int(value)
    return totals


def measure(command, **options):
    """Runs a command, and returns its CPU seconds and its peak memory."""
    with tempfile.NamedTemporaryFile("r") as report:
        timed = ["/usr/bin/time", "-f", "%U %S %M", "-o", report.name, *map(str, command)]
        outcome = subprocess.run(timed, stderr=subprocess.PIPE, text=True, **options)
        if outcome.returncode:
            sys.exit(outcome.stderr)
        user, system, peak_kib = map(float, report.read().split())
    return user + system, peak_kib * 1024


def quality(samples):
    """Low cost counts only beside these."""
    if not samples:
        return {}
    return {
        "whole stacks (%)": share(samples, lambda s: not s.marker),
        "named leaves (%)": share(samples, lambda s: not re.search(r"\+0x|^\[", s.names[-1])),
    }


def outputs(folder):
    return ["-o", folder / "out", "--stats", folder / "stats"]


def figures_of(folder):
    """Of a `record` that was given outputs(folder)."""
    stats = json.loads((folder / "stats").read_text())
    own = stats["self"]
    return {
        "cost (s)": own["user_seconds"] + own["system_seconds"] + (own["bpf_seconds"] or 0),
        "memory (MiB)": sum(own[part] for part in MEMORY) / MIB,
        "samples": stats["samples"],
    } | quality(Profile((folder / "out").read_bytes()).samples)


def medians(runs):
    return {figure: statistics.median(run[figure] for run in runs) for figure in runs[0]}


def median_ratio(these, those):
    """The median of the ratios of pairs, and its 95% interval from the order statistics."""
    ratios = sorted(this / that for this, that in zip(these, those, strict=True))
    reach = max(len(ratios) // 2 - round(len(ratios) ** 0.5), 0)
    return statistics.median(ratios), ratios[reach], ratios[-1 - reach]


def print_heading(text):
    print(f"\n{text}; Linux {platform.release()} on {platform.machine()}, {os.cpu_count()} CPUs\n")


def print_table(columns):
    """`columns` maps a title to its figures. Two columns get their ratio, first to second."""
    tables = list(columns.values())
    print(f"{'':28}" + "".join(f"{title:>14}" for title in columns))
    for figure in dict.fromkeys(name for table in tables for name in table):
        values = [table.get(figure) for table in tables]
        digits = 0 if figure == "samples" else 3 if max(v or 0 for v in values) < 1 else 2
        cells = "".join(" " * 14 if v is None else f"{v:14.{digits}f}" for v in values)
        ratio = f"  ratio {values[0] / values[1]:.2f}" if len(values) == 2 and all(values) else ""
        print(f"{figure:28}{cells}{ratio}", flush=True)
