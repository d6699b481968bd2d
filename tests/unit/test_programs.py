"""Runs the cmocka programs, as built plainly and with ASan and UBSan."""

import os
import subprocess
from pathlib import Path

import pytest

from support.harness import BUILD, PATIENCE, compile_workload

NAMES = sorted(source.stem for source in Path(__file__).parent.glob("test_*.c"))

NO_CFI = ["-fno-asynchronous-unwind-tables", "-fno-unwind-tables"]

# The source, compiler and flags of each program that is single-stepped, by the variable that passes
# it on. A library has to come after the source, or else be marked as wanted.
WHOLE_ARCHIVE = "-Wl,--whole-archive,{},--no-whole-archive"
TO_SINGLE_STEP = {
    "PROGRAMS": [
        ("short_life", "gcc", "-Wl,-z,lazy"),
        ("short_life", "gcc", "-static"),
        ("short_life", "gcc", "-fuse-ld=lld", "-Wl,-z,lazy"),
        ("short_life", "gcc", *NO_CFI),
        ("short_life", "gcc", *NO_CFI, "-fno-omit-frame-pointer"),
    ],
    "PROGRAMS_WITH_BARE_LIBRARIES": [
        ("short_life", "musl-gcc"),
        ("libraries", "musl-gcc"),
        ("libraries", "musl-gcc", "-static", "-s", *NO_CFI),
        ("libraries", "gcc", "-DGMP", "-static", WHOLE_ARCHIVE.format("-lgmp")),
        ("libraries", "gcc", "-DJPEG", "-static", WHOLE_ARCHIVE.format("-lturbojpeg")),
    ],
}


@pytest.fixture(scope="module")
def programs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("programs")
    return {
        variable: "\n".join(
            str(compile_workload(source, folder / f"{variable}{number}", *flags, compiler=compiler))
            for number, (source, compiler, *flags) in enumerate(builds)
        )
        for variable, builds in TO_SINGLE_STEP.items()
    }


@pytest.mark.parametrize("build", [BUILD, BUILD / "sanitize"], ids=["plain", "sanitized"])
@pytest.mark.parametrize("name", NAMES)
@pytest.mark.slow
def test_cmocka(name, build, programs):
    environment = os.environ | programs
    command = [build / "tests" / "unit" / name]
    run = subprocess.run(command, capture_output=True, text=True, env=environment, timeout=PATIENCE)
    assert run.returncode == 0 and "[  PASSED  ]" in run.stderr, run.stdout + run.stderr
