"""What a named profile costs with stacktap, and with perf's DWARF mode, on the same work.

Usage: cost.py STACKTAP [SECONDS [ROUNDS [SYMBOLS...]]]

The work is short gcc runs beside sqlite3, in a cgroup of its own, sampled at 999 Hz. perf resolves
no inlined calls, nor does stacktap with the default SYMBOLS, which is names. They take turns.
"""

import functools
import re
import statistics
import sys
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from support import measuring
from support.measuring import MIB, measure
from support.stock import COMPILE, SQLITE

FREQUENCY = 999


def sleeper(seconds, folder):
    """A command that ends a capture, and leaves a file that says when."""
    return ["--", "sh", "-c", f"sleep {seconds}; touch {folder}/stopped"]


def since_stop(folder):
    return time.time() - (folder / "stopped").stat().st_mtime


def with_stacktap(program, symbols, work, seconds, folder):
    flags = ["-F", FREQUENCY, "--cgroup", work.path, "--symbols", symbols]
    measure([program, "record", *flags, *measuring.outputs(folder), *sleeper(seconds, folder)])
    wait = since_stop(folder)
    return measuring.figures_of(folder) | {
        "stop to result (s)": wait,
        "file (MiB)": (folder / "out").stat().st_size / MIB,
    }


def with_perf(work, seconds, folder):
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
        "cost (s)": record[0] + script[0],
        "memory (MiB)": max(record[1], script[1]) / MIB,
        "stop to result (s)": wait,
        "file (MiB)": data.stat().st_size / MIB,
        "samples": len(stacks),
        "whole stacks (%)": 100 * statistics.mean(map(is_whole, stacks)),
        "named leaves (%)": 100
        * statistics.mean(bool(s) and s[0][0] != "[unknown]" for s in stacks),
    }


def one_round(tool, seconds):
    with measuring.workplace() as (folder, work):
        work.start("sh", "-c", f"while :; do {COMPILE}; done", cwd=folder)
        work.start(*SQLITE)
        time.sleep(1)
        return tool(work, seconds, folder)


def main(program, seconds=10, rounds=3, *symbols):
    ours = {name: functools.partial(with_stacktap, program, name) for name in symbols or ["names"]}
    tools = ours | {"perf": with_perf}
    runs = {name: [] for name in tools}
    with measuring.bpf_statistics():
        for name in [*tools] * int(rounds):
            runs[name].append(one_round(tools[name], seconds))

    for name in ours:
        measuring.print_heading(f"{seconds} s with --symbols {name}, medians of {rounds} rounds")
        figures = {"stacktap": runs[name], "perf": runs["perf"]}
        measuring.print_table({title: measuring.medians(each) for title, each in figures.items()})


if __name__ == "__main__":
    main(*sys.argv[1:])
