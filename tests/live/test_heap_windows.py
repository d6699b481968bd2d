"""Heap profiles over time: what was allocated adds up, and what is in use does not."""

import os
import shutil

import pytest
from pytest import approx

from support.agent import Agent, read_windows
from support.heaps import GO_TYPES, PRELOAD, Allocator, allocated, in_use, labels_in_use, of
from support.receiver import Receiver
from support.reports import folded, our_top, pprof, pprof_top
from support.terminal import Terminal

pytestmark = pytest.mark.names_only

LARGE = 8 << 20
PRELOADED = os.environ | {"LD_PRELOAD": str(PRELOAD)}


@pytest.fixture
def leaky(target, workload):
    """For each request it leaks 10 blocks, and frees 20."""
    return Allocator(target, workload("leaky"), "leak", LARGE, 10 * LARGE, 2, env=PRELOADED)


@pytest.fixture
def agent(cgroup, folder, target):
    def begin(*flags, interval="1h", **options):
        own = ["--mode", "heap", "--cgroup", target.path, "--interval", interval]
        return Agent(cgroup, folder, *own, *flags, **options)

    return begin


def blocks(amount):
    return round(amount / LARGE)


def test_snapshots_have_what_is_in_use_at_their_end(agent, target, workload, out):
    """For each request, the program frees the block of the last one."""
    program = Allocator(target, workload("leaky"), "swap", 10 * LARGE, env=PRELOADED)
    running = agent("-o", out / "%05d")

    for requests in 1, 2, 3:
        program.work()
        samples = running.ctl.snapshot().samples
        assert (blocks(allocated(samples)), blocks(in_use(samples))) == (10 * requests, 10)
    program.end()
    for _ in range(2):
        samples = running.ctl.snapshot().samples
        assert blocks(in_use(samples)) == 10 and labels_in_use(samples, "state") == {"exited"}


def test_frees_during_a_pause_are_seen(agent, target, workload, out):
    program = Allocator(target, workload("leaky"), "swap", 10 * LARGE, env=PRELOADED)
    running = agent("-o", out / "%05d")
    program.work()
    running.ctl("pause")
    program.work()
    running.ctl("resume")
    running.ctl.wait_for_more("sampled_seconds", 0.01)
    samples = running.ctl.snapshot().samples

    assert (blocks(allocated(samples)), blocks(in_use(samples))) == (10, 0)


def test_every_window_has_the_old_blocks_with_their_names(agent, target, workload, out, folder):
    program = shutil.copy(workload("leaky"), folder)
    leaky = Allocator(target, program, "leak", LARGE, 10 * LARGE, 2, env=PRELOADED)
    os.unlink(program)
    running = agent("-o", out / "%05d", interval="200ms")
    for _ in range(2):
        leaky.work()
        running.ctl.wait_for_more("windows_written", 3)
    running.stop()
    windows = read_windows(out)

    assert sum(blocks(allocated(window.samples)) for window in windows) == 60
    assert blocks(in_use(of(windows[-1].samples, "leak"))) == 20
    assert not allocated(windows[-1].samples)
    assert all(not s.marker and "main" in s.names for s in windows[-1].samples)

    whole, table = our_top(out, unit="B")
    assert blocks(whole) == blocks(table["leak"][0]) == 20
    assert blocks(our_top(out, "--sample-type", "alloc_space", unit="B")[0]) == 60


def test_process_that_has_ended_is_in_one_window(agent, leaky, out):
    running = agent("-o", out / "%05d", interval="200ms")
    leaky.work()
    leaky.end()
    running.ctl.wait_for_more("windows_written", 4)
    running.stop()
    exited = [[s for s in w.samples if "state" in s.labels] for w in read_windows(out)]

    assert [blocks(in_use(samples)) for samples in exited if samples] == [10]
    assert not in_use(read_windows(out)[-1].samples)


def test_pprof_and_the_views_show_memory(start, leaky, folder):
    path = folder / "heap.pb.gz"
    capture = start("--mode", "heap", "--pid", leaky.pid, "-o", path)
    leaky.work()
    assert "80MB is still in use" in capture.stop().stderr

    assert b"Type: inuse_space" in pprof("-top", path) and b" 80MB " in pprof("-top", path)
    assert our_top(path, unit="B") == pprof_top(path, unit="B")
    assert [(stack[-9:], blocks(n)) for stack, n in folded(path).items()] == [("main;leak", 10)]


def test_servers_get_every_type(agent, leaky):
    with Receiver().open() as pyroscope, Receiver().open() as otlp:
        servers = ["--push", pyroscope.url, "--otlp", otlp.url, "--spool", "spool"]
        running = agent(*servers, prefix=["env", "no_proxy=*"])
        leaky.work()
        running.stop()

    for server in pyroscope, otlp:
        (upload,) = server.stored()
        assert upload.service == "leaky" and list(upload.totals) == GO_TYPES
        assert list(upload.totals.values()) == approx([30, 30 * LARGE, 10, 10 * LARGE], rel=0.05)


def test_top_shows_bytes(cgroup, folder, leaky):
    terminal = Terminal(cgroup, folder, "--mode", "heap", "--pid", leaky.pid)
    terminal.wait_for(r"\binuse_space\b")
    for megabytes in 80, 160:
        leaky.work()
        terminal.wait_for(rf" {megabytes}(\.\d+)?MB  [| ]+leak$")
