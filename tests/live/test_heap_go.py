"""--mode heap on Go programs, whose own buckets are read from their memory."""

import signal
from collections import Counter

import pytest
from pytest import approx

from support.agent import Agent, read_windows
from support.golang import LATEST, build_go
from support.heaps import (
    BLOCK,
    GO_TYPES,
    MB,
    Allocator,
    allocated,
    in_use,
    labels_in_use,
    of,
    one_line,
    top_of_use,
)
from support.reports import pprof_top

pytestmark = pytest.mark.names_only

LARGE = 8 << 20
LEAK = ["runtime.goexit", "runtime.main", "main.main", "main.leak", "main.newBlock"]

builds = [("newest", "plain"), ("newest", "pie"), ("1.19", "plain"), (LATEST, "plain")]
each_build = pytest.mark.parametrize("version, variant", builds)


def leaky(version="newest", variant="plain"):
    return build_go(version, variant, source="leaky")


def test_leak_in_a_running_program_is_the_top_of_what_is_in_use(start, target):
    program = Allocator(target, leaky(), BLOCK, 200 * MB, 50)
    capture = start("--mode", "heap", "--pid", program.pid)
    program.work()
    result = capture.stop()

    assert result.profile.sample_types == GO_TYPES
    assert top_of_use(result.samples) == LEAK[-1]
    assert in_use(result.having("main.leak")) == approx(200 * MB, rel=0.15)
    assert max(result.samples, key=lambda sample: sample.in_use[1]).names == LEAK
    assert labels_in_use(result.samples, "state") == {None}
    assert result.values("heap_source") == {"go"} and result.stats["whole_percent"] == 100
    assert "The source for leaky is Go's own heap profile." in result.stderr


@each_build
@pytest.mark.parametrize("detail", ["names", "full"])
def test_it_agrees_with_the_programs_own_profile(record, target, folder, version, variant, detail):
    program = Allocator(target, leaky(version, variant), 1000, 30 * MB, 5, folder / "own")
    program.work()
    samples = record("--mode", "heap", "-p", program.pid, "-d", "10ms", "--symbols", detail).samples

    for name, measure in ("alloc_space", allocated), ("inuse_space", in_use):
        _, own = pprof_top(f"-sample_index={name}", folder / "own", unit="B")
        for function in "main.newBlock", "main.churn", "main.leak":
            expected = own.get(function, [0])[0]
            assert measure(of(samples, function)) == approx(expected, rel=0.001), (name, function)
    assert {tuple(sample.with_inlined) for sample in of(samples, LEAK[-1])} == {tuple(LEAK)}


def test_command_has_what_it_had_at_its_exit(record, folder):
    with one_line(folder) as line:
        result = record("--mode", "heap", "--", leaky(), LARGE, 10 * LARGE, 2, stdin=line)

    assert in_use(of(result.samples, LEAK[-1])) == approx(10 * LARGE, rel=0.01)
    assert allocated(of(result.samples, "main.churn")) == approx(20 * LARGE, rel=0.01)
    assert labels_in_use(result.samples, "state") == {"exited"}


@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGTERM])
def test_program_that_is_killed_has_what_it_had_then(start, target, how):
    program = Allocator(target, leaky(), LARGE, 10 * LARGE, 0)
    capture = start("--mode", "heap", "--pid", program.pid)
    program.work()
    program.process.send_signal(how)
    samples = of(capture.finish().samples, LEAK[-1])

    # What the collector allocates inside that call counts too, and has been freed.
    assert [in_use(samples), allocated(samples)] == approx([10 * LARGE] * 2, rel=0.01)
    assert labels_in_use(samples, "state") == {"exited"}


def test_windows_have_only_their_own_allocations(cgroup, target, folder, out):
    program = Allocator(target, leaky(), LARGE, 10 * LARGE, 2)
    program.work()
    flags = ["--mode", "heap", "--cgroup", target.path, "--interval", "200ms", "-o", out / "%05d"]
    agent = Agent(cgroup, folder, *flags)
    late = Allocator(target, leaky("1.19"), LARGE, 3 * LARGE, 0)
    for each in program, late:
        each.work()
    agent.ctl.wait_for_more("windows_written", 4)
    agent.stop()
    windows = [of(window.samples, LEAK[-1]) for window in read_windows(out)]

    assert sum(map(allocated, windows)) == approx(13 * LARGE, rel=0.01)
    assert in_use(windows[-1]) == approx(23 * LARGE, rel=0.01) and not allocated(windows[-1])


def test_listing_that_is_larger_than_the_ring(record, target, folder):
    """Every allocation is a sample, and each size has its bucket."""
    environment = {"GODEBUG": "memprofilerate=1"}
    program = Allocator(target, leaky(), 100, 100_000, 1, folder / "own", env=environment)
    program.work()

    def sums(*flags):
        result = record("--mode", "heap", "--pid", program.pid, "-d", "10ms", *flags)
        assert "could not be read" not in result.stderr
        return Counter({name: in_use(of(result.samples, name)) for name in [LEAK[-1], "main.leak"]})

    assert sums("--ring-size", "16K") == sums()
    assert sums()[LEAK[-1]] == 1000 * 112


def test_program_without_a_heap_profile_is_told_what_to_import(record, target):
    process = target.start(build_go("newest", "plain"), 1000, "leaf")
    result = record("--mode", "heap", "--pid", process.pid, "-d", "200ms")

    assert "chain keeps no heap profile" in result.stderr and "pprof" in result.stderr
