"""How much a pipe ping-pong slows down under stacktap, and under libbpf-tools' offcputime.

Usage: waits.py STACKTAP [SECONDS [ROUNDS]]

Two threads pass a byte back and forth, on one CPU and then on two. Each tool has its default
settings, and is aimed at that process. The machine drifts, so they take many short turns, and each
ratio is the median of those within a round.
"""

import contextlib
import os
import platform
import shutil
import signal
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from support import measuring
from support.harness import compile_workload, wait_until
from support.waiting import threads_of

OFFCPUTIME = shutil.which("offcputime") or "/usr/sbin/offcputime"


def is_attached(pid):
    with contextlib.suppress(OSError):
        return any("link_type" in fd.read_text() for fd in Path(f"/proc/{pid}/fdinfo").iterdir())


@contextlib.contextmanager
def watching(command):
    """Runs a tool from before the block until after it, and checks that it saw the waits."""
    if not command:
        yield
        return
    with tempfile.TemporaryFile("w+") as output:
        tool = subprocess.Popen(list(map(str, command)), stdout=output, stderr=output)
        try:
            # libbpf tries links out as it starts, so the first may not be the real one.
            for _ in range(3):
                wait_until(lambda: tool.poll() is not None or is_attached(tool.pid))
                time.sleep(0.05)
            yield
        finally:
            tool.send_signal(signal.SIGINT)
            tool.wait()
        output.seek(0)
        if "pipe_read" not in (text := output.read()):
            sys.exit(f"{' '.join(map(str, command))} saw no waits:\n{text}")


def microseconds_per_trip(program, cpus, tool, seconds):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([program, "ping_pong", str(1000 * float(seconds))], **pipes) as work:
        work.stdout.readline()
        for tid, cpu in zip(threads_of(work), cpus, strict=True):
            os.sched_setaffinity(tid, {cpu})
        with watching(tool(work.pid)):
            work.stdin.close()
            return 1e6 * float(work.stdout.readline().split()[-1])


def main(stacktap, seconds=0.8, rounds=21):
    def ours(*mode):
        return lambda pid: [
            stacktap,
            "record",
            "--mode",
            *mode,
            "-p",
            pid,
            "--format=folded",
            "-o-",
        ]

    tools = {
        "nothing": lambda _: None,
        "offcputime": lambda pid: [OFFCPUTIME, "-p", pid],
        "--mode off-cpu": ours("off-cpu"),
        "--mode wall": ours("wall"),
        "--wakers": ours("off-cpu", "--wakers"),
    }
    first, second = sorted(os.sched_getaffinity(0))[:2]

    print(f"A pipe ping-pong for {seconds} s, medians of {rounds} rounds, ", end="")
    print(f"Linux {platform.release()} on {platform.machine()} with {os.cpu_count()} CPUs")
    with tempfile.TemporaryDirectory(prefix="stacktap-bench-") as folder:
        program = compile_workload("waits", Path(folder) / "waits")
        for title, cpus in ("one CPU", [first, first]), ("two CPUs", [first, second]):
            runs = {name: [] for name in tools}
            for _ in range(int(rounds)):
                for name, tool in tools.items():
                    runs[name].append(microseconds_per_trip(program, cpus, tool, seconds))
            print(f"\n{title:16}{'µs a trip':>12}{'slowdown':>12}{'/ offcputime':>14}{'95%':>14}")
            for name, trips in runs.items():
                slowdown, _, _ = measuring.median_ratio(trips, runs["nothing"])
                ratio, low, high = measuring.median_ratio(trips, runs["offcputime"])
                trip, interval = statistics.median(trips), f"{low:.2f} to {high:.2f}"
                print(f"{name:16}{trip:12.2f}{slowdown:12.2f}{ratio:14.2f}{interval:>14}")


if __name__ == "__main__":
    main(*sys.argv[1:])
