"""Two builds of stacktap in one run: a native sample, `record -- true`, and the agent.

Usage: versus.py NEW OLD [AGENT_SECONDS]

The two take turns to start. For the other figures, they watch the same work at the same time.
"""

import os
import shutil
import statistics
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from bench import agent, sample
from support import measuring, nodes
from support.harness import compile_workload
from support.patching import patch

SAMPLE_ROUNDS, START_ROUNDS, AGENT_PAIRS = 31, 100, 9


def show(what, new, old):
    ratio, low, high = measuring.median_ratio(new, old)
    medians = "".join(f"{statistics.median(each):10.3f}" for each in (new, old))
    print(f"{what:34}{medians}   ratio {ratio:.2f} ({low:.2f} to {high:.2f})", flush=True)


def in_turns(programs, rounds, measure):
    """A list of results for each program. Neither always goes first."""
    results = {program: [] for program in programs}
    for number in range(rounds):
        for program in programs[:: 1 if number % 2 else -1]:
            results[program].append(measure(program))
    return results.values()


def compare_samples(programs, folder, work):
    cpu = max(os.sched_getaffinity(0))
    ladder = work.start("taskset", "-c", cpu, compile_workload("ladder", folder / "ladder"))

    def measure(index):
        own = folder / f"sample{index}"
        own.mkdir(exist_ok=True)
        return sample.with_stacktap(programs[index], own, ladder.pid, cpu)["one sample (µs)"]

    with ThreadPoolExecutor() as threads:
        orders = [1 if number % 2 else -1 for number in range(SAMPLE_ROUNDS)]
        rounds = [list(threads.map(measure, [0, 1][::order]))[::order] for order in orders]
    show("one sample (µs)", *zip(*rounds, strict=True))
    ladder.kill()


def compare_starts(programs, folder):
    def measure(program):
        began = time.perf_counter()
        command = [program, "record", "-o", folder / "out", "--", "true"]
        process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        _, status, usage = os.wait4(process.pid, 0)
        assert status == 0
        return 1000 * (time.perf_counter() - began), 1000 * (usage.ru_utime + usage.ru_stime)

    new, old = (list(zip(*each, strict=True)) for each in in_turns(programs, START_ROUNDS, measure))
    show("record -- true, time (ms)", new[0], old[0])
    show("record -- true, CPU time (ms)", new[1], old[1])


def unreadable_node(folder):
    """Every build walks this one by frame pointer, so that all have the same job to do.

    Under its own name, it would have V8's BPF program loaded at the start.
    """
    patch(shutil.copy(nodes.SYSTEM.v8_file, folder / "v8"), "v8dbg_TaggedSize", 4)
    renamed = ["sh", "-ec", 'cp "$0" shop; exec ./shop "$@"', nodes.SYSTEM.program]
    return [*nodes.with_other_v8(nodes.SYSTEM, folder / "v8"), *renamed]


def compare_agents(programs, folder, top, seconds):
    """All pairs run at once, so each gets the agent's usual five minutes."""
    indexes = [i for pair in range(AGENT_PAIRS) for i in [0, 1][:: 1 if pair % 2 else -1]]
    with agent.mixed_work(folder, top, unreadable_node(folder)) as work:
        agents = [
            agent.Watched(folder / str(number), top, work, 19, seconds, programs[index])
            for number, index in enumerate(indexes)
        ]
        results = list(zip(indexes, agent.watch(agents, seconds), strict=True))
    costs = "cost (% of the machine)", "cost of the first window", "cost after two windows"
    for figure in *costs, "memory (MiB)":
        show(f"agent, {figure}", *([r[figure] for i, r in results if i == own] for own in (0, 1)))


def main(new, old, seconds=300):
    programs = [os.path.abspath(new), os.path.abspath(old)]
    measuring.print_heading("Medians of NEW and OLD, and of their ratios, with the 95% interval")
    with measuring.workplace() as (folder, top):
        compare_starts(programs, folder)
        with measuring.bpf_statistics():
            compare_samples(programs, folder, top)
            compare_agents(programs, folder, top, float(seconds))


if __name__ == "__main__":
    main(*sys.argv[1:])
