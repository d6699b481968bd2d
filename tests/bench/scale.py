"""How cost and memory grow with ten times the processes, the distinct stacks or the duration.

Usage: scale.py STACKTAP [ROUNDS]
"""

import shlex
import subprocess
import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from live.test_all_runtimes import workloads
from support import measuring
from support.harness import compile_workload

# The workload, its arguments for a given factor, and the frequency.
CASES = {
    "200 and 2,000 processes of 2 ms": ("spawn", lambda n: ["fork", 200 * n, 0.002], 999),
    "5,000 and 50,000 distinct stacks": ("maze", lambda n: [n / 2], 9999),
    "1 s and 10 s of the same stacks": ("shares", lambda n: [n], 999),
}


def one_run(program, folder, command, frequency):
    flags = ["-F", frequency, "--symbols", "names", *measuring.outputs(folder)]
    measuring.measure(
        [program, "record", *flags, "--", *command], input="", stdout=subprocess.DEVNULL
    )
    return measuring.figures_of(folder)


def compare_runtimes(program, folder):
    """All of the processes run at once, each for a third of a second of CPU time."""
    for name, (command, _) in workloads(0.3).items():
        crowds = {n: f"{shlex.join(map(str, command))} & " * n + "wait" for n in (100, 10)}
        runs = {
            n: one_run(program, folder, ["sh", "-c", script], 99) for n, script in crowds.items()
        }
        measuring.print_heading(f"100 and 10 processes of {name} at 99 Hz")
        measuring.print_table({f"{n} processes": figures for n, figures in runs.items()})


def main(program, rounds=3):
    with measuring.bpf_statistics(), measuring.workplace() as (folder, _):
        for title, (source, arguments, frequency) in CASES.items():
            workload = compile_workload(source, folder / source)
            runs = {10: [], 1: []}
            for factor in [*runs] * int(rounds):
                command = [workload, *arguments(factor)]
                runs[factor].append(one_run(program, folder, command, frequency))
            measuring.print_heading(f"{title} at {frequency} Hz, medians of {rounds} rounds")
            measuring.print_table({f"{n} times": measuring.medians(r) for n, r in runs.items()})
        compare_runtimes(program, folder)


if __name__ == "__main__":
    main(*sys.argv[1:])
