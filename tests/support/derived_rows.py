"""Hides the unwind data of a library, and compares the rows that are then derived with it."""

import re
import subprocess
from bisect import bisect
from collections import Counter

CALLS = ("call", "bl\t", "blr")

# The padding after a jump or a return never runs, and compilers give it whatever row came last.
DEAD_PADDING = r"(:\t(?:ret|repz ret|jmp|notrack jmp|b\t|br\t).*\n)(?:.*(?:nop|xchg +%ax,%ax).*\n)+"


def hide_unwind_data(path, copy):
    image = bytearray(path.read_bytes())
    sections = subprocess.check_output(["readelf", "-SW", path], text=True)
    places = re.findall(r"\.eh_frame\w* +\w+ +\w+ (\w+) (\w+)", sections)
    assert len(places) == 2
    for offset, size in ((int(offset, 16), int(size, 16)) for offset, size in places):
        image[offset : offset + size] = bytes(size)
    copy.write_bytes(image)
    return copy


def contradicts_itself(program):
    """Unwind data that was written by hand may have one register saved in two places."""
    places = set(re.findall(r"DW_CFA_offset: (r\d+).*(cfa.*)", program))
    return len(places) > len(dict(places)) and "DW_CFA_def_cfa_expression" in program


def described_instructions(path, objdump):
    """The text of each instruction, by its address, in the functions that have unwind data."""
    frames = subprocess.check_output(["readelf", "-wN", "--debug-dump=frames", path], text=True)
    ranges = sorted(
        (int(start, 16), int(end, 16))
        for start, end, program in re.findall(r"(?s)pc=(\w+)\.\.(\w+)(.*?)\n\n", frames + "\n")
        if not contradicts_itself(program)
    )
    starts = [start for start, _ in ranges]
    listing = subprocess.check_output([objdump, "-dw", "--no-show-raw-insn", path], text=True)
    listing = re.sub(DEAD_PADDING, r"\1", listing)
    found = ((int(at, 16), text) for at, text in re.findall(r"(?m)^ +(\w+):\t(.*)", listing))
    return {
        at: text for at, text in found if at >= starts[0] and at < ranges[bisect(starts, at) - 1][1]
    }


def verdicts(tool, path, folder, objdump):
    """What tools/derived_rows.c says of each instruction, by its address."""
    instructions = described_instructions(path, objdump)
    questions = "".join(
        f"{at:x} {'c' if text.startswith(CALLS) else '-'}\n" for at, text in instructions.items()
    )
    bare = hide_unwind_data(path, folder / "bare")
    answers = subprocess.check_output([tool, path, bare], input=questions, text=True)
    return {int(at, 16): verdict for at, verdict in map(str.split, answers.splitlines())}


def shares(by_address):
    counts = Counter(by_address.values())
    return Counter({verdict: 100 * count / len(by_address) for verdict, count in counts.items()})
