"""What lines and inlined calls cost with stacktap's reader, and with llvm-symbolizer.

Usage: symbols.py TOOL [ROUNDS [ELF...]]

Both name the same 10,000 addresses in libc, a C++ program and a Rust program, or in each ELF file.
They take turns, and the medians are printed.
"""

import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from support.llvm import SUBJECTS, Code, as_input, llvm_command, llvm_frames, our_frames

FIGURES = ("time (ms)", "peak RSS (MiB)")


def measure(command, text):
    with tempfile.NamedTemporaryFile("r") as report:
        timed = ["/usr/bin/time", "-f", "%M", "-o", report.name, *command]
        start = time.monotonic()
        subprocess.run(timed, input=text, stdout=subprocess.DEVNULL, text=True, check=True)
        return 1000 * (time.monotonic() - start), int(report.read()) / 1024


def compare(tool, name, path, rounds):
    code = Code(path)
    addresses = code.sample()
    _, frames = our_frames(tool, path, addresses)
    differences = code.differences(frames, llvm_frames(path, addresses))
    ours, theirs = [], []
    for _ in range(rounds):
        ours.append(measure([tool, path], as_input(addresses)))
        theirs.append(measure(llvm_command(path), as_input(addresses)))

    print(f"\n{name}: {100 - 100 * len(differences) / len(addresses):.2f}% agree")
    for index, figure in enumerate(FIGURES):
        a, b = (statistics.median(run[index] for run in runs) for runs in (ours, theirs))
        print(f"  {figure:18}{a:10.1f}{b:10.1f}{a / b:8.2f}")


def main(tool, rounds=7, *paths):
    print(f"10,000 addresses, medians of {rounds} rounds\n")
    print(f"{'':20}{'stacktap':>10}{'LLVM':>10}{'ratio':>8}")
    with tempfile.TemporaryDirectory(prefix="stacktap-bench-") as folder:
        subjects = [(path, path) for path in paths]
        for name, path in subjects or [(n, build(Path(folder))) for n, build in SUBJECTS.items()]:
            compare(tool, name, path, int(rounds))


if __name__ == "__main__":
    main(*sys.argv[1:])
