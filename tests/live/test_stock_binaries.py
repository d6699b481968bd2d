"""Debian's own programs: stripped, and built without frame pointers."""

import subprocess
from pathlib import Path

import pytest

from support.harness import in_exec_or_exit, reaches_entry
from support.pprof import share, total
from support.stock import COMPILE, PYTHON, SQLITE

pytestmark = pytest.mark.names_only

ENDLESS = {"sqlite3": SQLITE, "python3": PYTHON}


def is_whole(sample):
    return reaches_entry(sample) and not sample.marker


@pytest.mark.parametrize("name", ENDLESS)
def test_stacks_reach_the_entry_and_are_unwound_in_the_kernel(start, one_cpu, cgroup, name):
    """The reader takes the CPU when it has work, so that its speed does not decide the share."""
    program = ENDLESS[name][0]
    assert ".symtab" not in subprocess.check_output(["readelf", "-SW", program], text=True)

    # Waiting for a cold disk is not steady state.
    libraries = subprocess.check_output(["ldd", program], text=True).split()
    for path in [program, *(word for word in libraries if word.startswith("/"))]:
        Path(path).read_bytes()

    target = cgroup.child("target")
    capture = start(
        "--cgroup", target.path, "--max-samples", 12000, "-F", 2999, prefix=["nice", "-n", -20]
    )
    target.start(*ENDLESS[name])
    result = capture.finish()

    assert share(result.labelled("process", name), is_whole) >= 99
    assert result.stats["unwound"]["kernel"] >= 0.99 * 12000
    assert result.lost == 0


def test_short_compiler_runs_are_whole(record, folder):
    result = record("--", "sh", "-ec", f"for i in $(seq 25); do {COMPILE}; done", cwd=folder)
    samples = [s for s in result.labelled("process", "cc1") if not in_exec_or_exit(s)]

    assert len({s.labels["pid"] for s in samples}) == 25 and total(samples) >= 500
    assert share(samples, is_whole) >= 97
    assert share(samples, lambda s: "toplev::main" in s.names) >= 80
