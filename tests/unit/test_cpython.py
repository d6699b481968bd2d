"""What stacktap knows about each CPython, against that version's own headers and tools."""

import random
import re
import subprocess

import pytest

from support.harness import BUILD
from support.pythons import PYTHONS, ask, each_python, headers, with_python

TOOL = BUILD / "sanitize/tests/tools/cpython"
NO_FIELD = 0xFFFF


def numbers(*command):
    lines = subprocess.check_output(command, text=True).splitlines()
    return {name: int(value) for name, value in map(str.split, lines)}


def minor_of(python):
    return int(ask(python, "import sys; print(sys.version_info.minor)"))


def fields_of(minor, is_free_threaded):
    """C expressions for where each field is."""
    frame = "PyFrameObject" if minor < 11 else "_PyInterpreterFrame"

    def since(**choices):
        return [value for version, value in choices.items() if int(version[1:]) <= minor][-1]

    fields = {
        "runtime_interpreters": ("_PyRuntimeState", "interpreters.head"),
        "interpreter_next": ("PyInterpreterState", "next"),
        "interpreter_threads": ("PyInterpreterState", since(v9="tstate_head", v11="threads.head")),
        "thread_next": ("PyThreadState", "next"),
        "thread_id": ("PyThreadState", "thread_id"),
        "thread_frame": ("PyThreadState", since(v9="frame", v11="cframe", v13="current_frame")),
        "cframe_frame": ("_PyCFrame", since(v9=None, v11="current_frame", v13=None)),
        "frame_previous": (frame, since(v9="f_back", v11="previous")),
        "frame_code": (frame, since(v9="f_code", v13="f_executable")),
        "frame_position": (frame, since(v9="f_lasti", v11="prev_instr", v13="instr_ptr")),
        "frame_is_entry": (frame, since(v9=None, v11="is_entry", v12=None)),
        "frame_owner": (frame, since(v9=None, v12="owner")),
        "code_name": ("PyCodeObject", since(v9="co_name", v11="co_qualname")),
        "code_file": ("PyCodeObject", "co_filename"),
        "code_first_line": ("PyCodeObject", "co_firstlineno"),
        "code_table": ("PyCodeObject", since(v9="co_lnotab", v10="co_linetable")),
        "code_bytecode": ("PyCodeObject", since(v9=None, v11="co_code_adaptive")),
        "thread_base": ("PyThreadState", since(v9=None, v15="base_frame")),
        "frame_copy": (frame, is_free_threaded and since(v9=None, v14="tlbc_index")),
        "code_copies": ("PyCodeObject", is_free_threaded and since(v9=None, v14="co_tlbc")),
        "object_type": ("PyObject", "ob_type"),
        "object_size": ("PyVarObject", "ob_size"),
        "string_length": ("PyASCIIObject", "length"),
        "string_state": ("PyASCIIObject", "state"),
        "bytes_data": ("PyBytesObject", "ob_sval"),
    }
    return {n: f"offsetof({t}, {f})" if f else NO_FIELD for n, (t, f) in fields.items()} | {
        "string_kind_bit": "__builtin_ctz(*(int *)&(PyASCIIObject){ .state.kind = 1 }.state)",
        "ascii_data": "sizeof(PyASCIIObject)",
        "compact_data": "sizeof(PyCompactUnicodeObject)",
    }


@each_python
def test_every_offset_is_the_one_in_the_headers(python, tmp_path):
    minor = minor_of(python)
    includes = [
        "Python.h",
        "frameobject.h",
        "internal/pycore_runtime.h",
        "internal/pycore_interp.h",
    ]
    includes += ["internal/pycore_frame.h"] * (minor >= 11)
    includes += ["internal/pycore_interpframe_structs.h"] * (minor >= 14)
    fields = fields_of(minor, python.name.endswith("t"))
    lines = [f'printf("{n} %zu\\n", (size_t){value});' for n, value in fields.items()]
    source = "".join(f"#include <{name}>\n" for name in ["stdio.h", "stddef.h", *includes])
    source += "int main(void) {" + "\n".join(lines) + "}"
    compiler = ["gcc", "-D_GNU_SOURCE", "-DPy_BUILD_CORE", "-I", headers(python), "-xc", "-"]
    subprocess.run([*compiler, "-o", tmp_path / "offsets"], input=source, text=True, check=True)

    found = {name: n for name, n in numbers(TOOL, python).items() if not name.startswith("loop")}
    assert found == numbers(tmp_path / "offsets") | {"minor": minor}


@pytest.mark.parametrize("version", [with_python(v, v) for v in PYTHONS if v != "debian"])
def test_the_cold_part_of_the_loop_is_found_without_its_symbol(version, tmp_path):
    symbols = subprocess.check_output(["nm", "-S", PYTHONS[version]], text=True)
    sizes = {
        part: int(size, 16)
        for size, part in re.findall(
            r" (\w+) [tT] _PyEval_EvalFrameDefault\S*?(\.cold)?$", symbols, re.M
        )
    }
    subprocess.run(["strip", "-o", tmp_path / "python", PYTHONS[version]], check=True)
    found = numbers(TOOL, tmp_path / "python")

    assert (found["loop[0].size"], found["loop[1].size"]) == (sizes[""], sizes.get(".cold", 0))


LINES = """
import argparse, dis, random, sys
random.seed(1)
source = open(argparse.__file__).read() + "f(" + "\\n" * 5000 + "g(), " + " " * 300 + "h())"
codes = [compile(source, "", "exec")]
for code in codes:
    codes += [c for c in code.co_consts if isinstance(c, type(code))]
    offsets = range(0, len(code.co_code), 2)
    for offset in [*random.choices(offsets, k=10), *offsets[-8:]]:
        if sys.version_info < (3, 10):
            line = [n for start, n in dis.findlinestarts(code) if start <= offset][-1]
        else:
            (line,) = [n for start, end, n in code.co_lines() if start <= offset < end]
        table = getattr(code, "co_linetable", None) or code.co_lnotab
        position = offset // 2 if sys.version_info[1] == 10 else offset
        print(line or 0, code.co_firstlineno, position, table.hex())
"""


def find_lines(minor, questions):
    command = [TOOL, "-l", str(minor)]
    return subprocess.check_output(command, input="\n".join(questions), text=True).split()


@each_python
def test_lines_are_those_that_python_gives(python):
    cases = [line.split(" ", 1) for line in ask(python, LINES).splitlines()]

    assert len(cases) > 1000
    assert find_lines(minor_of(python), [q for _, q in cases]) == [line for line, _ in cases]


@pytest.mark.parametrize("minor", [9, 10, 11])
def test_any_bytes_will_do_for_a_table(minor):
    chance = random.Random(minor)
    questions = [
        f"{chance.choice([1, 2**31 - 1, -(2**31)])} {chance.choice([0, 9, 99, 2**31 - 1])} "
        + bytes(chance.choices([*range(256), *[0xF7, 0x7F] * 99], k=chance.randrange(40))).hex()
        for _ in range(3000)
    ]

    assert len(find_lines(minor, questions)) == len(questions)
