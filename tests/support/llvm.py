"""Comparing the frames from tests/tools/symbolize.c with llvm-symbolizer's."""

import json
import platform
import random
import re
import subprocess
from bisect import bisect
from collections import defaultdict
from itertools import accumulate
from pathlib import Path
from typing import NamedTuple

from support.harness import PATIENCE, WORKLOADS
from support.runtimes import require

LIBC = Path(f"/usr/lib/{platform.machine()}-linux-gnu/libc.so.6")


class Frame(NamedTuple):
    name: str
    file: str
    line: int
    start_line: int


def output_of(*command, **options):
    options = {"stdout": subprocess.PIPE, "text": True, "timeout": PATIENCE} | options
    return subprocess.run(command, check=True, **options).stdout


def build_cxx(folder):
    program = folder / "templates"
    output_of("g++", "-std=c++17", "-O2", "-g", "-o", program, WORKLOADS / "templates.cc")
    return program


def build_rust(folder):
    program = folder / "iterators"
    output_of(
        require("rustc"), "--edition=2021", "-O", "-g", "-o", program, WORKLOADS / "iterators.rs"
    )
    return program


# Each takes a folder, and returns the path of a program or a library.
SUBJECTS = {"libc": lambda _: LIBC, "c++": build_cxx, "rust": build_rust}


def with_symbols(path):
    """The separate debug file, if one is installed."""
    found = re.search(r"Build ID: (\w\w)(\w+)", output_of("readelf", "-n", path))
    debug = found and Path(f"/usr/lib/debug/.build-id/{found[1]}/{found[2]}.debug")
    return debug if debug and debug.exists() else path


class Code:
    """The functions in a file's symbol table."""

    def __init__(self, path):
        self._starts = defaultdict(set)
        self._sizes = {}
        table = output_of("readelf", "-sW", with_symbols(path), stderr=subprocess.DEVNULL)
        pattern = r": (\w+) +(\w+) (?:FUNC|IFUNC) .* \d+ ([^@\s]+)"
        for start, size, name in re.findall(pattern, table):
            self._starts[name].add(int(start, 16))
            self._sizes[int(start, 16)] = int(size, 0) or self._sizes.get(int(start, 16), 0)

    @property
    def addresses(self):
        return sorted(
            {a for start, size in self._sizes.items() for a in range(start, start + size)}
        )

    def sample(self, count=10_000, seed=1):
        """Distinct addresses, with the same chance for each byte of each function."""
        starts = list(self._sizes)
        before = [0, *accumulate(self._sizes.values())]
        picks = random.Random(seed).sample(range(before[-1]), count)
        places = ((bisect(before, pick) - 1, pick) for pick in picks)
        return sorted({starts[i] + pick - before[i] for i, pick in places})

    def are_aliases(self, *names):
        first, second = (self._starts[name.partition("@")[0]] for name in names)
        return bool(first & second)

    def agree(self, ours, theirs):
        if ours == theirs:
            return True
        return (
            len(ours) == len(theirs)
            and ours[:-1] == theirs[:-1]
            and ours[-1][1:] == theirs[-1][1:]
            and self.are_aliases(ours[-1].name, theirs[-1].name)
        )

    def differences(self, ours, theirs):
        """Takes two sets of frames by address, of which the second has every address."""
        pairs = ((hex(a), ours.get(a, []), frames) for a, frames in theirs.items())
        return [pair for pair in pairs if not self.agree(*pair[1:])]


def as_input(addresses):
    return "".join(f"{address:#x}\n" for address in addresses)


def llvm_command(path):
    return ["llvm-symbolizer", "--inlines", "--no-demangle", f"--obj={path}"]


def llvm_frame(entry):
    # LLVM 14 joins a relative build folder to DWARF 5's copy of it: ./malloc/./malloc/arena.c.
    file = re.sub(r"^(\..*/)\1(?=[^/]+$)", r"\1", entry["FileName"])
    frame = Frame(entry["FunctionName"], file, entry["Line"], entry["StartLine"])
    # Without a line, LLVM falls back on the bare file name in the symbol table.
    return frame if frame.line or "/" in frame.file else frame._replace(file="")


def llvm_frames(path, addresses):
    # Given a stripped file, LLVM finds its DWARF but not its symbols, such as "fclose.cold".
    command = llvm_command(with_symbols(path))
    text = output_of(*command, "--output-style=JSON", input=as_input(addresses))
    answers = map(json.loads, text.splitlines())
    return {int(a["Address"], 16): [llvm_frame(entry) for entry in a["Symbol"]] for a in answers}


def our_frames(tool, path, addresses):
    """Returns the tool's exit status, and the frames by address."""
    command = [tool, path]
    text = as_input(addresses).encode()
    run = subprocess.run(command, input=text, capture_output=True, timeout=PATIENCE)
    assert b"Sanitizer" not in run.stderr and b"runtime error" not in run.stderr, run.stderr
    frames = defaultdict(list)
    output = run.stdout.decode(errors="replace")
    # Damaged data can put any byte in a name.
    rows = re.findall(r"(?ms)^([0-9a-f]+)\t(.*?)\t(.*?)\t(\d+)\t(\d+)$", output)
    for address, name, file, line, start_line in rows:
        frames[int(address, 16)].append(Frame(name, file, int(line), int(start_line)))
    return run.returncode, dict(frames)
