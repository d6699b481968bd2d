"""Live tests load the real BPF program, and aim it at workloads in a cgroup of their own."""

import contextlib
import ctypes
import itertools
import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest

from support.harness import WORKLOADS, Cgroup, Recording, cgroup2_root, compile_workload
from support.scenes import SCENES
from support.tracing import Tracing

CLONE_NEWNS = 0x20000


@pytest.fixture(scope="session", autouse=True)
def private_mounts():
    """Whatever the tests mount is seen by nobody else, and ends with them."""
    if os.geteuid():
        pytest.skip("live tests need root")
    assert ctypes.CDLL(None).unshare(CLONE_NEWNS) == 0
    subprocess.run(["mount", "--make-rprivate", "/"], check=True)


def public_folder():
    """Unlike pytest's own folders, one that other users can reach."""
    path = Path(tempfile.mkdtemp(prefix="stacktap-test-")).resolve()
    path.chmod(0o755)
    yield path
    shutil.rmtree(path)


folder = pytest.fixture(name="folder")(public_folder)


@pytest.fixture
def out(folder):
    (folder / "out").mkdir()
    return folder / "out"


@pytest.fixture(scope="session")
def workload():
    """workload("shapes", "-static") compiles a program once, and returns its path."""
    built = {}

    for top in public_folder():

        def build(source, *flags, name=None, compiler="gcc", top=top):
            key = (source, flags, name, compiler)
            if key not in built:
                output = Path(tempfile.mkdtemp(dir=top)) / (name or source)
                output.parent.chmod(0o755)
                built[key] = compile_workload(source, output, *flags, compiler=compiler)
            return built[key]

        yield build


@pytest.fixture
def twins(workload):
    """Two programs with their code at the same addresses, in alpha_work() and gamma_work()."""
    return [workload("twin", "-no-pie", f"-DNAME={n}_work", name=n) for n in ("alpha", "gamma")]


@pytest.fixture
def cgroup(folder):
    group = Cgroup(cgroup2_root() / folder.name)
    yield group
    group.remove()


@pytest.fixture
def target(cgroup):
    return cgroup.child("target")


@pytest.fixture
def one_cpu():
    """Puts a capture and its workload on one CPU, where neither can run far ahead."""
    allowed = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {ctypes.CDLL(None).sched_getcpu()})
    yield
    os.sched_setaffinity(0, allowed)


@pytest.fixture
def start(cgroup, folder, request):
    """Starts a capture, in `cgroup` itself, and waits until it is sampling."""
    numbers = itertools.count()
    detail = ["--symbols", "names"] if request.node.get_closest_marker("names_only") else []

    def begin(*arguments, **options):
        return Recording(cgroup, folder / f"capture{next(numbers)}", *detail, *arguments, **options)

    return begin


@pytest.fixture
def record(start):
    """Runs a capture to its end."""
    return lambda *arguments, **options: start(*arguments, **options).finish()


@pytest.fixture
def calls(workload):
    """Like every workload, it is this test process's own copy, and so is safe to put probes in."""
    return workload("calls")


@pytest.fixture
def trace(cgroup, folder):
    """Starts a trace, and waits until it is counting."""
    return lambda *arguments, **options: Tracing(cgroup, folder / "trace", *arguments, **options)


@pytest.fixture
def stage(cgroup, folder, workload):
    """stage("agent") makes a scene of support/scenes.py."""
    with contextlib.ExitStack() as stack:

        def make(name):
            (folder / name).mkdir()
            return SCENES[name](cgroup.child(name), folder / name, workload, stack)

        yield make


@pytest.fixture
def record_met(start, target):
    """Records a Python that stacktap has met, however long that takes on a busy machine."""

    def run(python, *arguments, flags=(), env=None):
        capture = start("--cgroup", target.path, *flags)
        work = (
            ["-c", "import time; time.sleep(0.1)"]
            if "off-cpu" in flags
            else [WORKLOADS / "shares.py", 0.1]
        )
        assert target.run(python, "-B", *work, env=env).returncode == 0
        capture.catch_up()
        outcome = target.run(python, *arguments, env=env)
        assert outcome.returncode == 0
        result = capture.stop()
        return result.labelled("pid", target.started[-1].pid), outcome.stdout, result.stderr

    return run
