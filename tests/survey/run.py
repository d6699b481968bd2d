"""The share of whole stacks in real programs, and where the other stacks end.

Usage: run.py STACKTAP [NAME...]

Each program runs in a cgroup of its own, and is sampled at 999 Hz from its start. Samples inside
exec and exit are left out, since there is no user stack then. It fails if the median is below
99.9%, or if a program is below 97% for no known cause.
"""

import os
import statistics
import subprocess
import sys
from collections import Counter
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from programs import ENVIRONMENT, OUT_OF_REACH, PROGRAMS, make_inputs

from support import measuring
from support.harness import Recording, in_exec_or_exit
from support.pprof import share, total

SECONDS = 3
LEAST_SAMPLES = 1000
LEAST_MEDIAN, LEAST_SHARE = 99.9, 97


def profile(stacktap, cgroup, folder, number, command):
    target = cgroup.child(f"program{number}")
    flags = ["--cgroup", target.path, "-d", f"{SECONDS}s", "--symbols", "names"]
    recording = Recording(cgroup, folder / f"recording{number}", *flags, program=stacktap)
    loop = f"while :; do {command}; done"
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    target.start("sh", "-c", loop, cwd=folder, env=os.environ | ENVIRONMENT, **quiet)
    samples = recording.finish().samples
    target.remove()
    return [s for s in samples if s.labels.get("process") != "sh" and not in_exec_or_exit(s)]


def last_frame(sample):
    """The outermost frame that the walk is sure of."""
    rest = sample.user[len(sample.user) - sample.user[::-1].index(sample.marker) :]
    return f"{sample.marker} {rest[0] if rest else ''}"


def main(stacktap, *names):
    rows = [
        (kind, name, command)
        for kind, programs in PROGRAMS.items()
        for name, command in programs.items()
        if name in names or not names
    ]
    measuring.print_heading("Whole stacks, and the most common last frame of the others")
    shares = []
    with measuring.workplace() as (folder, cgroup):
        make_inputs(folder)
        for number, (kind, name, command) in enumerate(rows):
            samples = profile(Path(stacktap).resolve(), cgroup, folder, number, command)
            assert total(samples) >= LEAST_SAMPLES, f"this has hardly run: {command}"
            ends = Counter()
            for sample in samples:
                if sample.marker:
                    ends[last_frame(sample)] += sample.count
            shares.append(share(samples, lambda s: not s.marker))
            end = "".join(f"{frame[:70]} ({count})" for frame, count in ends.most_common(1))
            print(f"{kind:13}{name:18}{total(samples):6}{shares[-1]:8.2f}%  {end}", flush=True)
    median = statistics.median(shares)
    print(f"{len(shares)} programs: the median is {median:.2f}%, and the worst {min(shares):.2f}%")
    short = [row[:2] for row, part in zip(rows, shares, strict=True) if part < LEAST_SHARE]
    for kind, name in short:
        print(f"{name} is below {LEAST_SHARE}%: {OUT_OF_REACH.get(kind, 'the cause is unknown')}")
    return median < LEAST_MEDIAN or any(kind not in OUT_OF_REACH for kind, _ in short)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
