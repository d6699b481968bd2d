"""Samples against the workload's own clock, and what becomes of those that do not fit."""

import json
import math
import os
import signal
import time

import pytest

from support.pprof import share, total


def seconds(samples):
    return sum(sample.nanoseconds for sample in samples) / 1e9


def test_known_shares_and_cpu_total(record, workload):
    result = record("--", workload("shares"), 5)
    spent = json.loads(result.stdout)

    for name, own in spent.items():
        measured = share(result.samples, lambda s, name=name: name in s.names)
        assert measured == pytest.approx(100 * own / sum(spent.values()), abs=2.5)
    assert seconds(result.samples) == pytest.approx(sum(spent.values()), rel=0.05)


def test_two_threads_agree_with_getrusage(record, workload):
    result = record("--", workload("threads"), 10)

    assert seconds(result.samples) == pytest.approx(float(result.stdout), rel=0.05)
    for name in ("left", "right"):
        assert seconds(result.labelled("thread", name)) == pytest.approx(10, rel=0.05)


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


def test_20000_distinct_stacks_lose_nothing(record, mazes):
    result = record("--cgroup", mazes, "--max-samples", 22000)

    assert len({tuple(s.user) for s in result.samples}) >= 20000
    assert result.lost == 0 and share(result.samples, lambda s: not s.marker) >= 99.9
    assert_none_under_the_wrong_process(result)


def test_a_million_distinct_stacks_add_up(record, mazes):
    result = record("--cgroup", mazes, "-F", 20000, "--max-samples", 1100000, "--max-stacks", 30000)

    assert result.stats["samples"] == 1100000 and len(result.samples) == 30000 + 1
    assert result.lost >= 1000000
    assert result.stats["self"]["peak_rss_bytes"] < 96 << 20
    assert_none_under_the_wrong_process(result)


@pytest.mark.parametrize(
    ("flags", "reason"),
    [
        (["--map-entries", 4], "map_full"),
        (["--ring-size", "4K"], None),
        (["--max-stacks", 10], "max_stacks"),
        (["--map-entries", 1, "--ring-size", "4K", "--max-stacks", 1], "map_full"),
    ],
)
def test_tiny_maps_add_up_through_lost(record, mazes, flags, reason):
    result = record("--cgroup", mazes, "--max-samples", 2000, "--label", "run=1", *flags)

    assert total(result.samples) == 2000 and result.values("run") == {"1"}
    assert_none_under_the_wrong_process(result)
    if reason:
        assert result.stats["lost"][reason] > 500 and "[lost]" in result.stderr
        assert f"lost: {result.lost} of 2000 samples" in result.profile.comments
    else:
        assert result.stats["snapshots_refused"] == result.stats["stacks"]["incomplete"] > 500
        assert "--ring-size" in result.stderr


def test_a_stalled_reader_loses_nothing_silently(start, workload, cgroup):
    """With the ring full, an id must not count as sent, or its samples would have no frames."""
    target = cgroup.child("target")
    capture = start("--cgroup", target.path, "--ring-size", "256K")
    target.run(workload("maze"), 0.3)
    capture.process.send_signal(signal.SIGSTOP)
    target.run(workload("maze"), 3)
    capture.process.send_signal(signal.SIGCONT)
    time.sleep(0.2)
    target.run(workload("maze"), 1)
    result = capture.stop()

    assert result.stats["lost"]["ring_full"] > 1000
    assert seconds(result.samples) == pytest.approx(4.3, rel=0.1)


def test_max_stacks_keeps_counting_the_stacks_that_it_has(record, workload, cgroup):
    process = cgroup.start(workload("twin"), 1000)
    result = record("-p", process.pid, "--kernel-only", "--max-stacks", 5, "--max-samples", 1000)

    assert total(result.having("[user]")) >= 500 and len(result.samples) <= 5 + 1


def test_every_online_cpu_is_sampled(record, workload):
    cpus = sorted(os.sched_getaffinity(0))
    script = " ".join(f"taskset -c {cpu} {workload('twin')} 0.3 &" for cpu in cpus) + " wait"
    result = record("--keep-label", "cpu", "--", "sh", "-c", script)

    for cpu in cpus:
        assert total(result.labelled("cpu", cpu)) >= 200


@pytest.mark.parametrize("frequency", [7, 99, 1500])
def test_period_is_the_real_one(record, workload, frequency):
    result = record("-F", frequency, "--", workload("twin"), 2)

    assert result.profile.period == 10**9 // frequency
    assert seconds(result.samples) == pytest.approx(2, abs=0.1 + 6 / frequency)
