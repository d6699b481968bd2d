"""Python functions that follow each other at one address are told apart."""

import subprocess

import pytest

from support.harness import PATIENCE, WORKLOADS
from support.pprof import total
from support.pythons import each_python, python_frames

pytestmark = pytest.mark.names_only


@each_python
def test_functions_that_differ_in_one_place_keep_their_own_name_file_and_line(
    start, target, python
):
    capture = start("--cgroup", target.path)
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    process = target.start(python, "-I", "-B", WORKLOADS / "lookalikes.py", 1, **pipes)
    process.stdout.readline()
    capture.catch_up()
    told = process.communicate(b"\n", PATIENCE)[0].decode().splitlines()
    result = capture.stop()

    rows = {thread: row for thread, *row in map(str.split, told)}
    assert len(rows) == 36 and len({address for address, *_ in rows.values()}) < 18
    for thread, (_, name, file, line) in rows.items():
        samples = [s for s in result.labelled("thread", thread) if "spin" in s.names]
        assert total(samples), thread
        assert {python_frames(s)[-2] for s in samples if s.names.count("spin") == 1} == {
            (name, file, int(line))
        }, thread
