"""What the fuzzer has found. Each input is built here, and goes once through its target."""

import struct
import subprocess

import pytest
from fuzzing import QUICK_FUZZER
from program_seeds import INLINING, LIBRARY, made

from support.harness import PATIENCE
from support.pprof_build import Builder
from support.reports import report


@pytest.fixture
def survives(tmp_path):
    def run(target, content):
        (tmp_path / "input").write_bytes(content)
        command = [QUICK_FUZZER, f"--target={target}", "-timeout=0", "input"]
        outcome = subprocess.run(command, cwd=tmp_path, capture_output=True, timeout=PATIENCE)
        log = outcome.stderr.decode(errors="backslashreplace")
        assert outcome.returncode == 0 and "Executed input" in log, log[-6000:]

    return run


def test_empty_perf_map(survives):
    survives("jit", b"")


def test_range_list_at_an_offset_that_wraps(survives, tmp_path):
    script = f"""clang -gdwarf-5 -gdwarf64 -ffunction-sections {LIBRARY} {INLINING}/*.c -o out
        objcopy --dump-section .debug_rnglists=out-ranges out copy"""
    program, ranges = made(tmp_path, script)
    (count,) = struct.unpack_from("<I", ranges, 16)
    damaged = ranges[:20] + struct.pack("<q", -(1 << 47)) * count + ranges[20 + 8 * count :]
    assert count and ranges in program
    survives("dwarf", program.replace(ranges, damaged))


def test_rust_symbol_with_an_empty_identifier(survives):
    survives("folded", b"_RNvC0app4main 1\n")


def test_name_that_is_a_byte_order_mark_keeps_its_samples(tmp_path):
    profile = Builder("samples/count").add(["\ufeff"], 3).write(tmp_path / "profile")
    written = tmp_path / "written.folded"
    report("-o", written, profile)
    assert report("--format", "folded", written) == "\\xef\\xbb\\xbf 3\n"
