"""What a table of functions costs with stacktap report, and with pprof -top.

Usage: report.py STACKTAP [ROUNDS [PROFILE]]

The profile is the largest public one at hand, or else a random one. It is also measured at ten
times its size, as ten copies that share no name or address. The two take turns, and the medians
are printed.
"""

import gzip
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from random import Random

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from support.pprof import fields, numbers, scalar
from support.pprof_build import Builder, field, message, varint
from support.reports import PUBLIC_PROFILES, pprof_program

FIGURES = ("time (ms)", "CPU (ms)", "peak RSS (MiB)")
SAMPLE, LOCATION, FUNCTION, STRING = 2, 4, 5, 6


def invented():
    random, builder = Random(1), Builder()
    for _ in range(25_000):
        builder.add([f"function{random.randrange(25_000)}" for _ in range(20)], 1, 10**7)
    return builder.encode()


def enlarged(data, copies):
    top = fields(data)
    samples, locations, functions = (
        list(map(fields, top[n])) for n in (SAMPLE, LOCATION, FUNCTION)
    )
    last_id = max(scalar(item, 1) for item in locations + functions)
    parts = [data]
    for copy in range(1, copies):
        ids, texts = copy * last_id, copy * len(top[STRING])
        parts += [field(STRING, text + b"%d" % copy) for text in top[STRING]]
        for item in functions:
            names = (scalar(item, n) + texts for n in (2, 3, 4))
            parts.append(field(FUNCTION, message(scalar(item, 1) + ids, *names)))
        for item in locations:
            head = message(scalar(item, 1) + ids, scalar(item, 2), scalar(item, 3) + (copy << 40))
            lines = (
                message(scalar(line, 1) + ids, scalar(line, 2)) for line in map(fields, item[4])
            )
            parts.append(field(LOCATION, head + b"".join(field(4, line) for line in lines)))
        for item in samples:
            stack = b"".join(varint(number + ids) for number in numbers(item, 1))
            labels = b"".join(field(3, label) for label in item[3])
            parts.append(
                field(SAMPLE, message(stack, b"".join(map(varint, numbers(item, 2)))) + labels)
            )
    return b"".join(parts)


def measure(command):
    with tempfile.NamedTemporaryFile("r") as report:
        timed = ["/usr/bin/time", "-f", "%U %S %M", "-o", report.name, *command]
        start = time.monotonic()
        subprocess.run(timed, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, check=True)
        elapsed = time.monotonic() - start
        user, system, peak_kib = map(float, report.read().split())
    return 1000 * elapsed, 1000 * (user + system), peak_kib / 1024


def compare(stacktap, path, rounds):
    commands = [stacktap, "report", path], [pprof_program(), "-top", path]
    runs = [[measure(command) for command in commands] for _ in range(rounds)]
    medians = [
        [statistics.median(run[side][n] for run in runs) for side in (0, 1)] for n in range(3)
    ]
    print(f"\n{path.name}, {path.stat().st_size:,} bytes")
    for figure, (ours, theirs) in zip(FIGURES, medians, strict=True):
        print(f"  {figure:18}{ours:10.1f}{theirs:10.1f}{ours / theirs:8.2f}")
    return [ours for ours, _ in medians]


def main(stacktap, rounds=7, *given):
    source = max(map(Path, given or PUBLIC_PROFILES), key=lambda p: p.stat().st_size, default=None)
    data = gzip.decompress(source.read_bytes()) if source else invented()
    print(f"Medians of {rounds} rounds\n\n{'':20}{'stacktap':>10}{'pprof':>10}{'ratio':>8}")
    with tempfile.TemporaryDirectory(prefix="stacktap-bench-") as folder:
        results = []
        for copies in 1, 10:
            path = Path(folder) / f"{source.name if source else 'random'} x {copies}"
            path.write_bytes(gzip.compress(enlarged(data, copies), 6))
            results.append(compare(stacktap, path, int(rounds)))
    growth = (
        f"{name} {large / small:.1f}" for name, small, large in zip(FIGURES, *results, strict=True)
    )
    print("\nstacktap's growth at ten times the size:", ", ".join(growth))


if __name__ == "__main__":
    main(*sys.argv[1:])
