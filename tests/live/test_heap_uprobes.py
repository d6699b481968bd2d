"""--mode heap -p on a process with no source of its own, which gets probes on its allocator."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest

from support.harness import WORKLOADS, let_work, wait_until
from support.heaps import (
    JEMALLOC,
    WAYS,
    Allocator,
    allocated,
    in_use,
    labels_in_use,
    objects_in_use,
    of,
)
from support.pprof import total

pytestmark = pytest.mark.names_only

# A virtual machine that is emulated, or shares its CPU, makes each probe slow.
GENEROUS = ["--max-slowdown", 100]


@pytest.fixture(params=["bulk", "single"])
def links(request):
    return os.environ | ({"STACKTAP_SINGLE_UPROBES": "1"} if request.param == "single" else {})


def has_breakpoints(pid):
    """Whether any code in the process differs from its file's."""
    with open(f"/proc/{pid}/mem", "rb", buffering=0) as memory:
        for line in Path(f"/proc/{pid}/maps").read_text().splitlines():
            addresses, access, offset, *_, path = line.split()
            if access != "r-xp" or not path.startswith("/"):
                continue
            start, end = (int(address, 16) for address in addresses.split("-"))
            original = Path(path).read_bytes()[int(offset, 16) :][: end - start]
            if os.pread(memory.fileno(), len(original), start) != original:
                return True
    return False


def test_daemons_leak_is_found(start, target, workload):
    """It makes at most 1,000 allocations a second."""
    daemon = Allocator(target, workload("leaky"), "serve", 100, 2000)
    other = Allocator(target, workload("leaky"), "serve", 100, 1)
    capture = start("--mode", "heap", "--pid", daemon.pid)
    assert has_breakpoints(daemon.pid) and not has_breakpoints(other.pid)
    daemon.work()
    result = capture.stop()

    assert in_use(result.samples) == in_use(of(result.samples, "leak")) == 200 * 100
    assert objects_in_use(result.samples) == 200 and total(of(result.samples, "churn")) == 1800
    assert result.stats["whole_percent"] == 100 and "warning" not in result.stderr
    assert "The source for leaky is uprobes on the allocator." in result.stderr
    wait_until(lambda: not has_breakpoints(daemon.pid))


def test_busy_process_is_left_running(start, target, workload, links):
    """It makes tens of millions of allocations a second."""
    program = Allocator(target, workload("leaky"), "frenzy", 100)
    program.begin()
    result = start("--mode", "heap", "--pid", program.pid, env=links).finish(1)

    assert f"process {program.pid} allocates too often" in result.stderr
    assert "restart it with libstacktap-heap.so in LD_PRELOAD" in result.stderr
    assert total(result.samples) < 100_000 and objects_in_use(result.samples) <= 1
    assert labels_in_use(result.samples, "state") <= {"detached"}
    wait_until(lambda: not has_breakpoints(program.pid))
    let_work([program.pid], 0.05)


@pytest.mark.parametrize("size", [104, 8 << 20])
@pytest.mark.parametrize("kind", ["glibc", "static", "jemalloc", "musl"])
def test_each_way_to_allocate_counts_once(start, target, workload, kind, size):
    flags = {"static": ["-static"]}.get(kind, [])
    leaky = workload("leaky", *flags, compiler="musl-gcc" if kind == "musl" else "gcc")
    environment = {"LD_PRELOAD": JEMALLOC} if kind == "jemalloc" else {}
    program = Allocator(target, leaky, "ways", size, 5, env=environment)
    capture = start("--mode", "heap", "--pid", program.pid, *GENEROUS)
    program.work()
    result = capture.stop()

    assert objects_in_use(result.samples) == 5 * len(WAYS)
    for way in WAYS:
        # musl's aligned_alloc() asks malloc() for more than it needs.
        padding = 4096 * (kind == "musl" and "align" in way)
        assert 5 * size <= in_use(result.having(f"by_{way}")) <= 5 * (size + padding), way


def test_probes_can_be_set_one_by_one_as_on_older_kernels(start, target, workload):
    program = Allocator(target, workload("leaky"), "serve", 100, 20)
    environment = os.environ | {"STACKTAP_SINGLE_UPROBES": "1"}
    capture = start("--mode", "heap", "--pid", program.pid, *GENEROUS, env=environment)
    program.work()
    samples = capture.stop().samples

    assert in_use(of(samples, "leak")) == 200 and allocated(of(samples, "churn")) == 1800


@pytest.mark.parametrize("allocator", ["", JEMALLOC], ids=["glibc", "jemalloc"])
def test_new_is_seen_and_can_still_throw(start, target, folder, allocator):
    plugin = folder / "news.so"
    command = ["g++", "-O2", "-std=c++17", "-shared", "-fPIC", "-o", plugin, WORKLOADS / "news.cc"]
    subprocess.run(command, check=True)
    script = f"""import ctypes; plugin = ctypes.CDLL('{plugin}'); print('ready', flush=True)
input(); plugin.use_every_new(); input()"""
    python = shutil.which("python3", path="/usr/bin")
    program = Allocator(target, python, "-c", script, env={"LD_PRELOAD": allocator})
    capture = start("--mode", "heap", "--pid", program.pid, *GENEROUS)

    assert program.work() == b"caught\n"
    result = capture.stop()
    for form in "new", "array_new", "nothrow_new", "aligned_new":
        assert in_use(result.having(f"by_{form}")) == 40 * (8 << 20), form


def test_process_without_an_allocator_is_named(start, target, workload, folder):
    stripped = shutil.copy(workload("leaky", "-static", "-s"), folder)
    program = Allocator(target, stripped, "serve", 100, 1)

    result = start("--mode", "heap", "--pid", program.pid).stop()
    assert f"process {program.pid} has no malloc() that can be probed" in result.stderr
