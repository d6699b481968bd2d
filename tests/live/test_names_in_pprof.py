"""pprof tidies what it takes for C++ names. It must leave those of other languages alone."""

import subprocess

import pytest

from support.harness import PATIENCE, STACKTAP
from support.jit import Jit, line
from support.pythons import DEBIAN
from support.reports import pprof_program

pytestmark = pytest.mark.names_only

SCRIPT = """
import time
busy = lambda: sum(range(10000))
while time.process_time() < 0.5:
    busy()
"""


def words_of_pprof(path):
    command = [pprof_program(), "-top", "-nodefraction=0", path]
    return set(subprocess.check_output(command, text=True, timeout=PATIENCE).split())


def test_module_and_lambda_keep_their_names(cgroup, folder):
    path = folder / "p.pb.gz"
    outcome = cgroup.run(STACKTAP, "record", "-F999", "-o", path, "--", DEBIAN, "-c", SCRIPT)
    assert outcome.returncode == 0, outcome.stderr
    assert {"<module>", "<lambda>"} <= words_of_pprof(path)


def test_jit_code_keeps_its_name(start, target, workload, folder):
    capture = start("--cgroup", target.path, "-o", path := folder / "jit.pb.gz")
    process = Jit(target, workload("tiny_jit"))
    process.map.write_text(line(0, "<script>"))
    process.run(0, 0)
    capture.stop()
    assert "<script>" in words_of_pprof(path)
