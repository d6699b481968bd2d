"""What one sample of a 32-frame stack costs in the kernel, beside the simplest sampler there is.

Usage: sample.py STACKTAP [ROUNDS]

Ours reads a program without frame pointers, and the peer the same program built with them. Then
each runtime takes turns with that program. Its 32 frames come on top of its own native ones.
"""

import os
import signal
import subprocess
import sys
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from support import ladders, measuring
from support.harness import BUILD, compile_workload

FREQUENCY = 999
PIPES = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}


def time_of_one(sampler):
    sampler.stdout.readline()
    time.sleep(0.3)
    before = measuring.bpf_totals(sampler.pid)
    time.sleep(2)
    after = measuring.bpf_totals(sampler.pid)
    spent, runs = (after[key] - before[key] for key in ("run_time_ns", "run_cnt"))
    return {"one sample (µs)": spent / runs / 1000}


def with_stacktap(program, folder, pid, cpu):
    """Only the workload's CPU ticks, so that no cheap tick of another's lowers the mean."""
    flags = ["-F", FREQUENCY, "-p", pid, "--cpu", cpu, "--ready-fd", 1, *measuring.outputs(folder)]
    with subprocess.Popen([program, "record", *map(str, flags)], **PIPES) as sampler:
        figures = time_of_one(sampler)
        sampler.send_signal(signal.SIGINT)
    return figures | {k: v for k, v in measuring.figures_of(folder).items() if "%" in k}


def with_minimal(_program, _folder, pid, _cpu):
    command = [BUILD / "tests/tools/minimal", BUILD / "tests/bench/minimal.bpf.o", pid, FREQUENCY]
    with subprocess.Popen(list(map(str, command)), **PIPES) as sampler:
        return time_of_one(sampler)


def compare_runtimes(program, rounds, cpu):
    with measuring.bpf_statistics(), measuring.workplace() as (folder, work):

        def one_run(command):
            process = work.start("taskset", "-c", cpu, *command)
            time.sleep(1)
            figures = with_stacktap(program, folder, process.pid, cpu)
            process.kill()
            process.wait()
            return figures

        native = [compile_workload("ladder", folder / "ladder")]
        for language in ladders.SOURCES:
            command = ladders.ladder(language, 32, folder)
            runs = [(one_run(command), one_run(native)) for _ in range(rounds)]
            figures = map(measuring.medians, zip(*runs, strict=True))
            measuring.print_table(dict(zip((language, "native"), figures, strict=True)))


def main(program, rounds=5):
    cpu = max(os.sched_getaffinity(0))
    tools = {with_stacktap: [], with_minimal: ["-fno-omit-frame-pointer"]}
    runs = {tool: [] for tool in tools}
    with measuring.bpf_statistics(), measuring.workplace() as (folder, work):
        for tool, flags in list(tools.items()) * int(rounds):
            ladder = compile_workload("ladder", folder / tool.__name__, *flags)
            process = work.start("taskset", "-c", cpu, ladder)
            runs[tool].append(tool(program, folder, process.pid, cpu))
            process.kill()
            process.wait()

    measuring.print_heading(f"A 32-frame stack at {FREQUENCY} Hz, medians of {rounds} rounds")
    ours, theirs = map(measuring.medians, runs.values())
    measuring.print_table({"stacktap": ours, "minimal": theirs})
    compare_runtimes(program, int(rounds), cpu)


if __name__ == "__main__":
    main(*sys.argv[1:])
