"""What a named profile costs with stacktap, and with perf's DWARF mode, on the same work.

Usage: cost.py STACKTAP [SECONDS [ROUNDS]]

The work is short gcc runs beside sqlite3, in a cgroup of its own, sampled at 999 Hz. Neither tool
resolves inlined calls. They take turns, and the medians are printed.
docs/performance.md explains each figure.
"""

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
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from support.harness import Cgroup, cgroup2_root
from support.pprof import Profile, share
from support.stock import COMPILE, SQLITE

FREQUENCY = 999
MIB = 1 << 20
BPF_ENABLE_STATS = 32

# The sum is an upper bound: the peaks come at different times, and the processes share pages.
MEMORY = ["peak_rss_bytes", "worker_peak_rss_bytes", "bpf_memory_bytes"]


def enable_bpf_statistics():
    """The kernel times BPF programs for as long as the descriptor that this returns is open."""
    number = {"x86_64": 321, "aarch64": 280}[platform.machine()]
    fd = ctypes.CDLL(None).syscall(number, BPF_ENABLE_STATS, struct.pack("I", 0), 4)
    if fd < 0:
        sys.exit("cannot switch BPF statistics on; run as root")
    return fd


def measure(command, **options):
    """Runs a command, and returns its CPU seconds and its peak memory."""
    with tempfile.NamedTemporaryFile("r") as report:
        timed = ["/usr/bin/time", "-f", "%U %S %M", "-o", report.name, *map(str, command)]
        outcome = subprocess.run(timed, stderr=subprocess.PIPE, text=True, **options)
        if outcome.returncode:
            sys.exit(outcome.stderr)
        user, system, peak_kib = map(float, report.read().split())
    return user + system, peak_kib * 1024


def sleeper(seconds, folder):
    """A command that ends a capture, and leaves a file that says when."""
    return ["--", "sh", "-c", f"sleep {seconds}; touch {folder}/stopped"]


def since_stop(folder):
    return time.time() - (folder / "stopped").stat().st_mtime


def with_stacktap(program, work, seconds, folder):
    flags = ["-F", FREQUENCY, "--cgroup", work.path, "-o", folder / "out", "--stats", folder / "s"]
    flags += ["--symbols", "names"]
    cpu, _ = measure([program, "record", *flags, *sleeper(seconds, folder)])
    wait = since_stop(folder)
    stats = json.loads((folder / "s").read_text())
    samples = Profile((folder / "out").read_bytes()).samples
    return {
        "CPU (s)": cpu + stats["self"]["bpf_seconds"],
        "memory (MiB)": sum(stats["self"][part] for part in MEMORY) / MIB,
        "stop to result (s)": wait,
        "file (MiB)": (folder / "out").stat().st_size / MIB,
        "samples": stats["samples"],
        "whole stacks (%)": share(samples, lambda s: not s.marker),
        "named leaves (%)": share(samples, lambda s: not re.search(r"\+0x|^\[", s.names[-1])),
    }


def with_perf(_, work, seconds, folder):
    # perf takes a cgroup from the v1 hierarchy if there is one, so follow the processes instead.
    pids = ",".join(str(process.pid) for process in work.started)
    flags = ["-e", "cpu-clock", "-F", FREQUENCY, "--call-graph", "dwarf,32768", "-p", pids]
    data = folder / "perf.data"
    record = measure(["perf", "record", "-N", *flags, "-o", data, *sleeper(seconds, folder)])
    with open(folder / "script", "w") as text:
        script = measure(["perf", "script", "--no-inline", "-i", data], stdout=text)
    wait = since_stop(folder)

    # Each paragraph is a heading, then "address symbol (file)" from the leaf outward.
    paragraphs = (folder / "script").read_text(errors="replace").strip().split("\n\n")
    stacks = [[line.split()[1:] for line in text.split("\n")[1:]] for text in paragraphs]
    entries = r"_start\b|_dl_start_user|(__)?clone3?\b"

    def is_whole(stack):
        # In a stripped program, the entry is the nameless caller of __libc_start_main.
        named = [frame[0] for frame in stack[-3:]]
        return any(re.match(entries, n) or "__libc_start_main" in n for n in named)

    return {
        "CPU (s)": record[0] + script[0],
        "memory (MiB)": max(record[1], script[1]) / MIB,
        "stop to result (s)": wait,
        "file (MiB)": data.stat().st_size / MIB,
        "samples": len(stacks),
        "whole stacks (%)": 100 * statistics.mean(map(is_whole, stacks)),
        "named leaves (%)": 100
        * statistics.mean(bool(s) and s[0][0] != "[unknown]" for s in stacks),
    }


def one_round(tool, program, seconds):
    with tempfile.TemporaryDirectory(prefix="stacktap-bench-") as name:
        folder = Path(name)
        work = Cgroup(cgroup2_root() / folder.name)
        try:
            work.start("sh", "-c", f"while :; do {COMPILE}; done", cwd=folder)
            work.start(*SQLITE)
            time.sleep(1)
            return tool(program, work, seconds, folder)
        finally:
            work.remove()


def main(program, seconds=10, rounds=3):
    statistics_fd = enable_bpf_statistics()
    ours, theirs = [], []
    for _ in range(int(rounds)):
        ours.append(one_round(with_stacktap, program, seconds))
        theirs.append(one_round(with_perf, program, seconds))
    os.close(statistics_fd)

    print(f"{seconds} s at {FREQUENCY} Hz, medians of {rounds} rounds, ", end="")
    print(f"Linux {platform.release()} on {platform.machine()} with {os.cpu_count()} CPUs\n")
    print(f"{'':20}{'stacktap':>10}{'perf':>10}{'ratio':>8}")
    for figure in ours[0]:
        a, b = (statistics.median(run[figure] for run in runs) for runs in (ours, theirs))
        digits = 0 if figure == "samples" else 2
        print(f"{figure:20}{a:10.{digits}f}{b:10.{digits}f}{a / b:8.2f}")


if __name__ == "__main__":
    main(*sys.argv[1:])
