"""How close the BPF programs come to the kernel's hard limits.

workloads/load_spy.c notes each program as stacktap hands it to the kernel, as the kernel keeps it,
and what the verifier said of it. The verifier reports the instructions that it went through and
each function's stack, but nothing about chains of calls. Those are added up here, by the rules of
check_max_stack_depth() in Linux 6.1: every call counts, even one that the options rule out.
"""

import json
import re
import struct
from dataclasses import dataclass

from support.bpf_object import CALL, LOAD_WIDE
from support.harness import ROOT

LIMITS = {
    "instructions": 1_000_000,
    "stack": 512,
    "calls": 8,
    "tail call": 256,  # the stack of the callers of a function that makes one
    "per-CPU value": 32_768,
}
BUDGETS = {name: limit * 3 // 4 for name, limit in LIMITS.items()}

OWN_SOURCE = r"/(\w+)\.bpf\.c\b"
OBJECTS = {path.name.removesuffix(".bpf.c") for path in ROOT.glob("[bt]*/**/*.bpf.c")}

FRAME_ROUNDING = 32
PSEUDO_CALL, PSEUDO_FUNC, TAIL_CALL = 1, 4, 12
PER_CPU_MAP_TYPES = {5, 6, 10, 21}

# After its checks, the verifier inlines bpf_loop(), and adds room for three registers to the stack
# that it reports. An inlined loop begins with `if r1 <= BPF_MAX_LOOPS goto +2`.
INLINED_LOOP, LOOP_REGISTERS = struct.pack("2Bhi", 0xB5, 1, 2, 1 << 23).hex(), 24


@dataclass
class Function:
    name: str
    stack: int
    callees: set  # by their first instructions
    has_tail_call: bool


def read_function(name, start, code, stack):
    function = Function(name, -(-max(stack, 1) // FRAME_ROUNDING) * FRAME_ROUNDING, set(), False)
    for after, (opcode, registers, value) in enumerate(
        struct.iter_unpack("2B2xi", code), start + 1
    ):
        if (opcode, registers >> 4) in ((CALL, PSEUDO_CALL), (LOAD_WIDE, PSEUDO_FUNC)):
            function.callees.add(after + value)
        elif (opcode, registers, value) == (CALL, 0, TAIL_CALL):
            function.has_tail_call = True
    return function


def stack_depths(log):
    """Older verifiers print them as `stack depth 8+0+24`, and newer ones on a line each."""
    in_one_line = re.search(r"stack depth ([\d+]+)", log)
    words = in_one_line[1].split("+") if in_one_line else re.findall(r"(?m)^subprog .* (\d+)$", log)
    return map(int, words)


def program_name(sources, function):
    """OBJECT:FUNCTION, since every runtime's object has programs of the same names.

    `sources` has the paths of the files that hold its code. A runtime's may all be in headers.
    """
    steps = [name for name in re.findall(r"/(\w+)_step\.h", sources) if name in OBJECTS]
    return f"{[*re.findall(OWN_SOURCE, sources), *steps][0]}:{function}"


def stack_of(chain):
    return sum(function.stack for function in chain)


class Program:
    """`figures` has a value for each limit, and `chains` the calls that give rise to it."""

    def __init__(self, note):
        log = bytes.fromhex(note["log"]).decode()
        stacks = {
            name: depth - LOOP_REGISTERS * (INLINED_LOOP in code)
            for (name, _, code), depth in zip(note["kept"], stack_depths(log), strict=True)
        }
        self.functions = {
            start: read_function(name, start, bytes.fromhex(code), stacks.get(name, 0))
            for name, start, code in note["given"]
        }
        self.name = program_name(note["sources"], self.functions[0].name)
        self.milliseconds = note["milliseconds"]

        chains = list(self._chains([self.functions[0]]))
        to_tail_calls = [chain for chain in chains if chain[-1].has_tail_call]
        self.chains = {
            "stack": max(chains, key=stack_of),
            "calls": max(chains, key=len),
            "tail call": max(to_tail_calls, key=lambda chain: stack_of(chain[:-1]), default=[]),
        }
        self.figures = {
            "instructions": int(re.search(r"processed (\d+) insns", log)[1]),
            "stack": stack_of(self.chains["stack"]),
            "calls": len(self.chains["calls"]),
            "tail call": stack_of(self.chains["tail call"][:-1]),
        }

    def _chains(self, chain):
        yield chain
        for start in sorted(chain[-1].callees):
            yield from self._chains([*chain, self.functions[start]])


class Loads:
    """What load_spy.c has noted. `folders` has the folder of each run, by the name of the run."""

    def __init__(self, folders):
        self.programs, self.values = [], {}
        for run, folder in folders.items():
            notes = [json.loads(path.read_text()) for path in folder.iterdir()]
            self.programs += [(Program(note), run) for note in notes if "log" in note]
            for note in notes:
                if note.get("type") in PER_CPU_MAP_TYPES:
                    name = note["map"]  # which two objects may both use
                    self.values[name] = max(note["value_size"], self.values.get(name, 0))
        self.programs.sort(key=lambda pair: pair[0].name)

    def table(self):
        def row(name, run, figures, time=""):
            cells = "".join(f"{figures[limit]:>13}" for limit in list(LIMITS)[:-1])
            return f"{name:28}{run:8}{cells}{time:>13}".rstrip()

        largest, value = max(self.values, key=self.values.get), "per-CPU value"
        return "\n".join(
            [
                row("program", "run", {limit: limit for limit in LIMITS}, "load time"),
                *(
                    row(p.name, run, p.figures, f"{p.milliseconds:.0f} ms")
                    for p, run in self.programs
                ),
                row("budget", "", BUDGETS),
                row("kernel's limit", "", LIMITS),
                f"\nThe largest {value} has {self.values[largest]} bytes, in the map {largest}.",
                f"Its budget is {BUDGETS[value]}, and the kernel's limit is {LIMITS[value]}.",
            ]
        )

    def excesses(self):
        """A line for each figure that is over its budget, with the calls that cause it."""
        found = [
            f"map {name}: per-CPU value {size} > {BUDGETS['per-CPU value']}"
            for name, size in self.values.items()
            if size > BUDGETS["per-CPU value"]
        ]
        for program, run in self.programs:
            for limit, figure in program.figures.items():
                calls = " > ".join(f"{f.name} ({f.stack})" for f in program.chains.get(limit, []))
                if figure > BUDGETS[limit]:
                    line = f"{program.name} in {run}: {limit} {figure} > {BUDGETS[limit]}  {calls}"
                    found.append(line.rstrip())
        return found
