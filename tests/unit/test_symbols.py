"""Names from symbol tables and relocations, against what binutils reads in them."""

import ctypes
import os
import re

import pytest

from support.harness import BUILD
from support.llvm import our_frames, output_of

TOOL = BUILD / "sanitize" / "tests" / "tools" / "symbolize"
IN_ACCESS = 1


def addresses_by_name(program):
    rows = re.findall(r"(?m)^(\w+) \w (\S+)$", output_of("nm", program))
    return {name: int(address, 16) for address, name in rows}


def names_at(program, addresses):
    status, frames = our_frames(TOOL, program, addresses)
    assert status == 0
    return [frames[address][-1].name if address in frames else None for address in addresses]


@pytest.mark.parametrize("count", [2, 3])
def test_each_stub_of_a_static_program_has_its_own_name(count, tmp_path):
    """On x86-64, an even number of these 8-byte stubs looks like half as many of the usual 16."""
    lines = ["static void real(void) {}"]
    for i in range(count):
        lines += [f"static void *resolver_of_f{i}(void) {{ return real; }}"]
        lines += [f'void f{i}(void) __attribute__((ifunc("resolver_of_f{i}")));']
    lines += [f"void _start(void) {{ {' '.join(f'f{i}();' for i in range(count))} }}"]
    (tmp_path / "stubs.c").write_text("\n".join(lines))
    flags = ["-static", "-nostdlib", "-fcf-protection=none"]
    output_of("gcc", *flags, "-o", "program", "stubs.c", cwd=tmp_path)

    code = output_of("objdump", "--disassemble=_start", tmp_path / "program")
    stubs = [int(target, 16) for target in re.findall(r"\t(?:call|bl)\s+(\w+) ", code)]
    assert names_at(tmp_path / "program", stubs) == [f"f{i}@plt" for i in range(count)]


def test_stub_whose_symbol_has_an_empty_name_gets_none(tmp_path):
    (tmp_path / "call.c").write_text("int getpid(void); int main(void) { return getpid(); }")
    output_of("gcc", "-s", "-o", "program", "call.c", cwd=tmp_path)
    program = tmp_path / "program"
    stub = int(re.search(r"(\w+) <getpid@plt>:", output_of("objdump", "-d", program))[1], 16)
    assert names_at(program, [stub]) == ["getpid@plt"]

    program.write_bytes(program.read_bytes().replace(b"getpid", b"\0etpid"))
    assert names_at(program, [stub]) == [None]


def test_function_with_thousands_of_aliases_costs_no_other_its_name(tmp_path):
    """A linker that folds identical code leaves as many on an empty function."""
    folded = [f"folded{i}" for i in range(6000)]
    lines = [f'{name}: .type {name}, "function"; .size {name}, 4' for name in folded]
    lines += [".zero 4", '.globl _start; _start: .type _start, "function"; .size _start, 4']
    (tmp_path / "folded.s").write_text("\n".join([*lines, ".zero 4\n"]))
    output_of("gcc", "-static", "-nostdlib", "-o", "program", "folded.s", cwd=tmp_path)

    known = addresses_by_name(tmp_path / "program")
    first, second = names_at(tmp_path / "program", [known["folded0"], known["_start"]])
    assert first in folded and second == "_start"


def test_file_that_claims_to_be_empty_is_not_read():
    """Reading some of those in /proc empties them. This one takes no harm."""
    path, libc = f"/proc/{os.getpid()}/limits", ctypes.CDLL(None)
    with open(libc.inotify_init1(os.O_NONBLOCK), "rb", buffering=0) as events:
        assert libc.inotify_add_watch(events.fileno(), path.encode(), IN_ACCESS) > 0
        assert our_frames(TOOL, path, []) == (1, {})
        assert not events.read()
