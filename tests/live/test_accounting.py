"""Samples against the workload's own clock, and what becomes of those that do not fit."""

import json
import math
import os
import signal
import time
from pathlib import Path

import pytest

from support.harness import on_one_cpu
from support.pprof import share, total

pytestmark = pytest.mark.names_only


def seconds(samples):
    return sum(sample.nanoseconds for sample in samples) / 1e9


def test_known_shares_and_cpu_total(record, workload):
    result = record("--", workload("shares"), 5)
    spent = json.loads(result.stdout)

    for name, own in spent.items():
        measured = share(result.samples, lambda s, name=name: name in s.names)
        assert measured == pytest.approx(100 * own / sum(spent.values()), abs=2.5)
    assert seconds(result.samples) == pytest.approx(sum(spent.values()), rel=0.05)


def test_unwinding_snapshots_on_the_targets_cpu_is_not_the_targets_time(record, workload, one_cpu):
    result = record("--unwind", "snapshot", "-F", 4999, "--", workload("shares"), 3)

    assert seconds(result.samples) == pytest.approx(
        sum(json.loads(result.stdout).values()), rel=0.03
    )


@pytest.mark.slow
def test_two_threads_agree_with_getrusage(record, workload):
    result = record("--", workload("threads"), 10)

    assert seconds(result.samples) == pytest.approx(float(result.stdout), rel=0.05)
    for name in ("left", "right"):
        assert seconds(result.labelled("thread", name)) == pytest.approx(10, rel=0.05)


@pytest.mark.slow
def test_1_ms_in_every_10_agrees_with_getrusage(record, workload):
    result = record("--", workload("threads"), 10, 0.1)
    own = float(result.stdout)

    # Each burst catches a whole number of ticks, so allow for three standard deviations too.
    assert seconds(result.samples) == pytest.approx(own, abs=0.05 * own + 3 * math.sqrt(own / 999))


@pytest.fixture
def mazes(workload, cgroup):
    """Two processes whose samples nearly all differ, in a cgroup whose path this gives."""
    target = cgroup.child("target")
    for name in ("alpha", "gamma"):
        target.start(workload("maze", f"-DNAME={name}", name=name), 1000)
    return target.path


def assert_none_under_the_wrong_process(result):
    for sample in result.samples:
        owners = {name.split("_")[0] for name in sample.user if name.endswith(("_left", "_right"))}
        assert owners <= {sample.labels.get("process")}


@pytest.mark.slow
def test_20000_distinct_stacks_lose_nothing(record, mazes):
    result = record("--cgroup", mazes, "-F", 1999, "--max-samples", 22000)

    assert len({tuple(s.user) for s in result.samples}) >= 20000
    assert result.lost == 0 and share(result.samples, lambda s: not s.marker) >= 99.9
    assert_none_under_the_wrong_process(result)


@pytest.mark.alone
@pytest.mark.slow
def test_a_million_distinct_stacks_add_up(record, mazes):
    rate = min(20000, int(Path("/proc/sys/kernel/perf_event_max_sample_rate").read_text()))
    limits = ["--max-samples", 1100000, "--max-stacks", 30000]
    result = record("--cgroup", mazes, "-F", rate, *limits, *on_one_cpu(mazes))

    assert result.stats["samples"] == 1100000 and 22500 <= len(result.samples) <= 30000 + 3
    assert result.stats["stacks"]["rare"] + result.lost >= 1000000
    assert result.stats["self"]["peak_rss_bytes"] < 96 << 20
    assert_none_under_the_wrong_process(result)


@pytest.mark.parametrize(
    ("flags", "reason"),
    [
        (["--map-entries", 4], "map_full"),
        (["--ring-size", "4K"], None),
        (["--map-entries", 1, "--ring-size", "8K", "--max-stacks", 1], "map_full"),
    ],
)
def test_tiny_maps_add_up_through_lost(record, one_cpu, mazes, flags, reason):
    """On one CPU the two get equal shares, so a map that holds only one loses half."""
    result = record("--cgroup", mazes, "--max-samples", 2000, "--label", "run=1", *flags)

    assert total(result.samples) == 2000 and result.values("run") == {"1"}
    assert_none_under_the_wrong_process(result)
    if reason:
        assert result.stats["lost"][reason] > 500 and "[lost]" in result.stderr
        assert f"lost: {result.lost} of 2000 samples" in result.profile.comments
    else:
        incomplete = result.stats["stacks"]["incomplete"]
        assert 500 < incomplete <= result.stats["snapshots_refused"] <= incomplete + result.lost
        assert "--ring-size" in result.stderr


def test_a_stalled_reader_loses_nothing_silently(start, workload, cgroup):
    """With the ring full, an id must not count as sent, or its samples would have no frames."""
    target = cgroup.child("target")
    capture = start("--cgroup", target.path, "--ring-size", "256K")
    for _ in range(3):
        target.run(workload("maze"), 0.1)
        capture.catch_up()
    capture.process.send_signal(signal.SIGSTOP)
    target.run(workload("maze"), 3)
    capture.process.send_signal(signal.SIGCONT)
    capture.catch_up()
    target.run(workload("maze"), 1)
    result = capture.stop()

    assert result.stats["lost"]["ring_full"] > 1000
    assert seconds(result.samples) == pytest.approx(4.3, rel=0.1)


def test_max_stacks_keeps_counting_the_stacks_that_it_has(start, workload, cgroup):
    """Snapshots enter the profile in their order, so the maze fills it between the two runs."""
    target = cgroup.child("target")
    flags = ["--unwind", "snapshot", "--user-only", "--drop-label", "pid,tid"]
    capture = start("--cgroup", target.path, "--max-stacks", 150, *flags)
    for program, length in (("twin", 0.2), ("maze", 0.4), ("twin", 0.6)):
        target.run(workload(program), length)
        capture.catch_up()
    result = capture.stop()

    assert len(result.samples) <= 150 + 4 and total(result.having("alpha_work")) >= 500


def test_every_online_cpu_is_sampled(record, workload):
    cpus = sorted(os.sched_getaffinity(0))
    script = " ".join(f"taskset -c {cpu} {workload('twin')} 0.3 &" for cpu in cpus) + " wait"
    result = record("--keep-label", "cpu", "--", "sh", "-c", script)

    for cpu in cpus:
        assert total(result.labelled("cpu", cpu)) >= 200


def test_period_is_the_real_one(start, workload, cgroup):
    target = cgroup.child("target")
    captures = {rate: start("--cgroup", target.path, "-F", rate) for rate in (7, 99, 1500)}
    before = time.monotonic()
    target.run("nice", "-n", -20, workload("twin"), 2)
    displaced = max(0, 1 - 2 / (time.monotonic() - before))

    for rate, capture in captures.items():
        result = capture.stop()

        # If it has had to share its CPU after all, each tick found it there only by chance.
        room = 6 + 5 * math.sqrt(2 * rate * displaced)
        assert result.profile.period == 10**9 // rate
        assert seconds(result.samples) == pytest.approx(2, abs=0.1 + room / rate)
