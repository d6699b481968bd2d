"""What a traced call costs the program that makes it, with stacktap and with bpftrace.

Usage: trace.py STACKTAP [CALLS [ROUNDS]]

The workload times a loop of calls of an empty function. The tools take turns, and the medians are
printed. bpftrace's count has one probe and no chains; its timing adds a return probe.
"""

import re
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from support.harness import compile_workload

COUNT = "uprobe:PROGRAM:t_leaf { @calls = count(); }"
TIME = """
    uprobe:PROGRAM:t_leaf { @calls = count(); @start[tid] = nsecs; }
    uretprobe:PROGRAM:t_leaf { @ns = hist(nsecs - @start[tid]); }
"""


def measure(command, calls):
    """The nanoseconds for each call, from a run in which the tool has seen them all."""
    try:
        outcome = subprocess.run(command, capture_output=True, text=True)
    except FileNotFoundError:
        return f"{command[0]} is not installed"
    if outcome.returncode:
        return (outcome.stderr.strip().splitlines() or ["failed"])[-1]
    if calls and not re.search(rf"\b{calls}\b", outcome.stdout):
        return "it missed calls"
    return float(re.search(r"^\d+\.\d+$", outcome.stdout, re.MULTILINE)[0])


def main(stacktap, calls="200000", rounds="5"):
    with tempfile.TemporaryDirectory() as folder:
        program = str(compile_workload("calls", Path(folder) / "calls"))
        work = [program, "cost", calls]

        def bpftrace(script):
            return ["bpftrace", "-e", script.replace("PROGRAM", program), "-c", " ".join(work)]

        commands = {
            "untraced": work,
            "stacktap trace": [stacktap, "trace", "t_leaf", "--", *work],
            "stacktap trace --timing": [stacktap, "trace", "--timing", "t_leaf", "--", *work],
            "bpftrace, count": bpftrace(COUNT),
            "bpftrace, count and time": bpftrace(TIME),
        }
        costs = {name: [] for name in commands}
        for _ in range(int(rounds)):
            for name, command in commands.items():
                costs[name].append(measure(command, command is not work and calls))

    print(f"{'':26}ns per call")
    for name, found in costs.items():
        problems = [cost for cost in found if isinstance(cost, str)]
        if problems and not name.startswith("bpftrace"):
            sys.exit(f"{name}: {problems[0]}")
        print(f"{name:26}{problems[0] if problems else f'{statistics.median(found):11.0f}'}")


if __name__ == "__main__":
    main(*sys.argv[1:])
