"""Runs the cmocka programs, as built plainly and with ASan and UBSan."""

import os
import subprocess
from pathlib import Path

import pytest

from support.harness import BUILD, PATIENCE, compile_workload

NAMES = sorted(source.stem for source in Path(__file__).parent.glob("test_*.c"))

TO_SINGLE_STEP = {
    "lazy": ["-Wl,-z,lazy"],
    "static": ["-static"],
    "lld": ["-fuse-ld=lld", "-Wl,-z,lazy"],
}


@pytest.fixture(scope="module")
def programs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("programs")
    return [compile_workload("short_life", folder / n, *f) for n, f in TO_SINGLE_STEP.items()]


@pytest.mark.parametrize("build", [BUILD, BUILD / "sanitize"], ids=["plain", "sanitized"])
@pytest.mark.parametrize("name", NAMES)
def test_cmocka(name, build, programs):
    environment = os.environ | {"PROGRAMS": "\n".join(map(str, programs))}
    command = [build / "tests" / "unit" / name]
    run = subprocess.run(command, capture_output=True, text=True, env=environment, timeout=PATIENCE)
    assert run.returncode == 0 and "[  PASSED  ]" in run.stderr, run.stdout + run.stderr
