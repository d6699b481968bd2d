"""Runs the cmocka programs, as built plainly and with ASan and UBSan."""

import os
import subprocess
from pathlib import Path

import pytest

from support.harness import BUILD, PATIENCE, compile_workload

NAMES = sorted(source.stem for source in Path(__file__).parent.glob("test_*.c"))

NO_CFI = ["-fno-asynchronous-unwind-tables", "-fno-unwind-tables"]

# The flags of each program that is single-stepped, by the variable that passes it on.
TO_SINGLE_STEP = {
    "PROGRAMS": [["-Wl,-z,lazy"], ["-static"], ["-fuse-ld=lld", "-Wl,-z,lazy"]],
    "PROGRAMS_WITHOUT_CFI": [NO_CFI, [*NO_CFI, "-fno-omit-frame-pointer"]],
}


@pytest.fixture(scope="module")
def programs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("programs")
    return {
        variable: "\n".join(
            str(compile_workload("short_life", folder / f"{variable}{number}", *flags))
            for number, flags in enumerate(builds)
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
