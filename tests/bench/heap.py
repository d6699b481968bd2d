"""How much --mode heap slows a compiler down, beside heaptrack, and what a probe on malloc() costs.

Usage: heap.py STACKTAP [ROUNDS]

The work is GCC's C++ compiler, on a small source and on one that uses std::regex. Each round runs
it in every way, in a shuffled order. The time is the compiler's own, from its start to its end.
"""

import os
import random
import re
import subprocess
import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from support import measuring
from support.harness import compile_workload
from support.heaps import PRELOAD, Allocator

SMALL = """#include <map>
#include <sstream>
#include <vector>
std::string join(const std::map<std::string, std::vector<int>> &lists) {
    std::ostringstream text;
    for (auto list : lists) text << list.first << list.second.size();
    return text.str();
}"""
LARGE = """#include <regex>
bool fits(const char *text, const char *pattern) {
    return regex_match(text, std::regex(pattern));
}"""


def compiler_command(folder, source):
    """heaptrack does not follow children, so this is the program that g++ would start."""
    preprocess = ["g++", "-E", "-x", "c++", "-", "-o", folder / "join.ii"]
    subprocess.run(preprocess, input=source, text=True, check=True)
    compiler = subprocess.check_output(["g++", "-print-prog-name=cc1plus"], text=True).strip()
    return [compiler, "-quiet", "-O2", "-fpreprocessed", folder / "join.ii", "-o", "/dev/null"]


def seconds_of(work, folder, prefix, command):
    """A library that is loaded with the compiler times it."""
    environment = os.environ | {"LD_PRELOAD": str(folder / "lifetime.so")}
    outcome = work.run(*prefix, *command, env=environment)
    found = re.search(r"cc1plus lived for (\S+)", outcome.stderr + outcome.stdout)
    return float(found[1]) if found and not outcome.returncode else sys.exit(outcome.stderr)


def compare_on_compiler(stacktap, source, rounds):
    with measuring.workplace() as (folder, work):
        timer = compile_workload("lifetime", folder / "lifetime.so", "-shared", "-fPIC")
        command = compiler_command(folder, source)
        ways = {
            "nothing": [],
            "the library alone": ["env", f"LD_PRELOAD={PRELOAD}:{timer}"],
            "record --mode heap": [
                stacktap,
                "record",
                "--mode=heap",
                *measuring.outputs(folder),
                "--",
            ],
            "heaptrack": ["heaptrack", "-o", folder / "heaptrack"],
        }
        # On the large source, heaptrack's reader runs out of memory.
        if source is LARGE:
            del ways["heaptrack"]
        times, chance = {name: [] for name in ways}, random.Random(1)
        for _ in range(rounds):
            for name in chance.sample(list(ways), len(ways)):
                times[name].append(seconds_of(work, folder, ways[name], command))
        figures = measuring.figures_of(folder)
    measuring.print_heading(f"A compiler's run of {min(times['nothing']):.2f} s, {rounds} rounds")
    for name in list(ways)[1:]:
        median, low, high = (
            100 * (ratio - 1) for ratio in measuring.median_ratio(times[name], times["nothing"])
        )
        print(f"{name:20} slower by {median:6.1f}% ({low:.1f} to {high:.1f})")
    print(f"{figures['whole stacks (%)']:.1f}% of the stacks were whole.")


def overrun(stacktap):
    """The work is nothing but malloc() and free(), so it all but stops while the probes are set."""
    with measuring.workplace() as (folder, work):
        leaky = compile_workload("leaky", folder / "leaky")
        program = Allocator(work, leaky, "frenzy", 100)
        program.begin()
        outcome = work.run(
            stacktap, "record", "--mode=heap", "-p", program.pid, "-o", folder / "out"
        )
    measuring.print_heading("Probes on the allocator of a process that does nothing else")
    print(*re.findall(r"probes of .* each|\d+ allocations in [\d.]+s", outcome.stderr), sep="\n")


def main(stacktap, rounds=101):
    stacktap = Path(stacktap).resolve()
    compare_on_compiler(stacktap, SMALL, int(rounds))
    compare_on_compiler(stacktap, LARGE, int(rounds) // 4)
    overrun(stacktap)


if __name__ == "__main__":
    main(*sys.argv[1:])
