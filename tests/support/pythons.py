"""The interpreters to test: Debian's, and those that install-deps.sh gets from conda-forge."""

import json
import subprocess
from pathlib import Path

import pytest

from support.harness import BUILD, WORKLOADS
from support.runtimes import version_marks

DEBIAN = Path("/usr/bin/python3").resolve()
PYTHONS = {"debian": DEBIAN}
VERSIONS = [f"3.{n}" for n in range(9, 16)] + ["3.13t", "3.14t"]  # t is for free-threaded
PYTHONS |= {version: BUILD / f"python/{version}/bin/python{version}" for version in VERSIONS}
IN_CI = {"debian", "3.14"}


def with_python(version, value, name=None):
    """A case for parametrize() that needs that version."""
    marks = version_marks(PYTHONS[version], version in IN_CI)
    return pytest.param(value, id=name or version, marks=marks)


each_python = pytest.mark.parametrize("python", [with_python(*pair) for pair in PYTHONS.items()])


def ask(python, script, *arguments):
    return subprocess.check_output([python, "-I", "-B", "-c", script, *arguments], text=True)


def headers(python):
    return ask(python, "import sysconfig; print(sysconfig.get_path('include'))").strip()


def python_frames(sample):
    """Function, file and line of each, outermost first."""
    return [f.chain[0] for f in sample.frames if not f.mapping and f.chain[0][1]]


def start_sleepers(target, python, count):
    """Returns the traceback of each of that many sleeping threads, by its tid."""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    process = target.start(python, "-IB", WORKLOADS / "sleepers.py", count, **pipes)
    told = json.loads(process.stdout.readline())
    return {int(tid): [tuple(frame) for frame in stack] for tid, stack in told.items()}
