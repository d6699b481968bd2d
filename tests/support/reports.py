"""Running stacktap report and the real pprof, and reading the tables that they print."""

import functools
import json
import re
import subprocess
from pathlib import Path

from support.harness import PATIENCE, ROOT, STACKTAP, WORKLOADS, building
from support.pprof import fields, numbers, scalar
from support.pprof_build import Builder, File, Line, Place
from support.runtimes import require

# Profiles from other producers, which are no part of the project. Any files there are tested.
PUBLIC_PROFILES = sorted((ROOT.parent / "shared" / "profiles").glob("*"))


def run_report(*arguments, program=STACKTAP, **options):
    command = [program, "report", *map(str, arguments)]
    options = {"text": True, "errors": "backslashreplace"} | options
    return subprocess.run(command, capture_output=True, timeout=PATIENCE, **options)


def report(*arguments, **options):
    outcome = run_report(*arguments, **options)
    assert outcome.returncode == 0, outcome.stderr
    return outcome.stdout


def as_json(*arguments):
    return json.loads(report("--format", "json", *arguments))


def folded(*arguments, **options):
    lines = report("--format", "folded", *arguments, **options).split("\n")[:-1]
    return {stack: int(count) for stack, _, count in (line.rpartition(" ") for line in lines)}


@functools.cache
def pprof_program():
    """`go tool` is slow to find it, and may have to build it, so it takes turns with build_go()."""
    command = ["flock", WORKLOADS, require("go"), "tool", "-n", "pprof"]
    with building():
        return Path(subprocess.check_output(command, text=True, timeout=PATIENCE).strip())


def pprof(*arguments):
    command = [pprof_program(), "-symbolize=none", *map(str, arguments)]
    outcome = subprocess.run(command, capture_output=True, timeout=PATIENCE)
    assert outcome.returncode == 0, outcome.stderr
    return outcome.stdout


def amount(text):
    return int(re.fullmatch(r"([+-]?\d+)(ns|B)?", text)[1])


def our_top(*arguments, unit="ns"):
    """The whole that shares are of, and each function's self and total."""
    heading, _, titles, *rows = report(f"--unit={unit}", *arguments).splitlines()
    rows = [row for row in rows if not row.startswith("Merged by name: ")]
    skip = 2 if "base" in titles else 0
    cells = (row.split(None, skip + 4)[skip:] for row in rows)
    table = {cell[4]: (amount(cell[0]), amount(cell[2])) for cell in cells}
    assert len(table) == len(rows)
    return amount(re.match(r"[^:]*: ([^ ;,]+)", heading)[1]), table


def pprof_top(*arguments, unit="ns"):
    text = pprof("-top", "-nodefraction=0", f"-unit={unit}", *arguments).decode()
    heading, _, rows = re.split(r"( cum%\n)", text)
    table = {}
    for cells in (row.split(None, 5) for row in rows.splitlines()):
        name = re.sub(r" \((partial-)?inline\)$", "", cells[5])
        assert name not in table
        table[name] = amount(cells[0]), amount(cells[3])

    # To pprof, a gap between two functions is a function too. Our tables leave it out.
    table = {name: row for name, row in table.items() if name != "[gap]" or row[0]}
    return int(re.search(r"% of (\d+)\D* total", heading)[1]), table


def signed(value):
    return value - (value >> 63 << 64)


def contents(data):
    """All that an unpacked pprof says, in a form that does not depend on ids or order."""
    top = fields(data)

    def read(item, texts=(), plain=()):
        item = fields(item) if isinstance(item, bytes) else item
        return *(top[6][scalar(item, n)] for n in texts), *(scalar(item, n) for n in plain)

    def by_id(number, describe):
        return {scalar(item, 1): describe(item) for item in map(fields, top[number])}

    def location(item):
        lines = (read(line, plain=(1, 2, 3)) for line in item[4])
        chain = tuple((functions[function], *rest) for function, *rest in lines)
        return chain, mappings.get(scalar(item, 2)), *read(item, plain=(3, 5))

    functions = by_id(5, lambda item: read(item, (2, 3, 4), (5,)))
    mappings = by_id(3, lambda item: read(item, (5, 6), (2, 3, 4, 7, 8, 9, 10)))
    locations = by_id(4, location)
    samples = {}
    for item in map(fields, top[2]):
        labels = sorted((read(label, (1, 2, 4), (3,)) for label in item[3]), key=lambda x: x[0])
        key = tuple(locations[number] for number in numbers(item, 1)), tuple(labels)
        values = list(map(signed, numbers(item, 2)))
        samples[key] = [
            a + b for a, b in zip(values, samples.get(key, [0] * len(values)), strict=True)
        ]
    return {
        "types": [read(item, (1, 2)) for item in top[1] + top[11]],
        "header": read(top, (7, 8, 14, 15), (9, 10, 12)),
        "comments": [top[6][number] for number in numbers(top, 13)],
        "samples": samples,
    }


def random_profile(random, samples=300, **header):
    """With inlining, recursion, bare locations, and missing, repeated and numeric labels."""
    files = [File("/bin/app", "aa11"), File("/lib/libwork.so", "bb22", 0x200000, 0x300000, 0x1000)]
    names = [
        f"{verb}_{noun}" for verb in ("read", "sort", "hash") for noun in ("row", "page", "key")
    ]

    def place(number):
        lines = [
            Line(name, f"{name[:4]}.c", random.randint(1, 4))
            for name in random.sample(names, number % 3)
        ]
        return Place(tuple(lines), files[number % 2], files[number % 2].start + number)

    places = [place(number) for number in range(20)]
    builder = Builder(**{"period": 1000, "time": 10**18, "duration": 10**9} | header)
    seen = set()
    for _ in range(samples):
        stack = random.choices(places, k=random.randint(1, 7))
        labels = {
            "process": random.choice(["nginx", "nginx-worker", "sql"]),
            "zone": random.choice([[], "east", "west", ["west", "east"]]),
            "pid": random.choice([7, 70, 71]),
            "size": random.choice([[], (512, "bytes"), (4096, "bytes"), (3 << 20, "bytes")]),
        }
        count = random.randint(1, 50)

        # pprof scales and rounds each sample as it stands in the file, even if it has a twin.
        if (key := repr((stack, labels))) not in seen:
            builder.add(stack, count, count * 1000, **labels)
        seen.add(key)
    return builder
