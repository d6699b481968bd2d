"""Totals under strain, against the scheduler's own count in cpu.stat."""

import os
import signal

import pytest

from support.harness import let_work, on_one_cpu, task_status, wait_until
from support.pprof import total
from support.waiting import seconds, start_waiting

pytestmark = pytest.mark.names_only

# One context switch in ten goes unseen. Some kernels do the same to one in some thousands.
every_switch_or_not = pytest.mark.parametrize(
    "environment", [{}, {"STACKTAP_SKIP_SWITCHES": "10"}], ids=["as_it_is", "skipping"]
)


def cpu_stat(cgroup):
    name, microseconds = (cgroup.path / "cpu.stat").read_text().split()[:2]
    assert name == "usage_usec"
    return int(microseconds) / 1e6


@pytest.fixture
def record_dozers(start, target, workload):
    """Returns the samples of threads that each sleep five times for 200 ms, and their CPU time."""

    def run(mode, threads, environment=(), is_stopped=False, sizes=()):
        pod = target.child("a path as long as that of a Kubernetes container".ljust(200, "."))
        process = start_waiting(pod, workload("waits"), "dozers", threads)
        flags = ["--mode", mode, "-F", 99, "--cgroup", target.path, *sizes]
        capture = start(*flags, env=os.environ | dict(environment))
        if is_stopped:
            capture.process.send_signal(signal.SIGSTOP)
            wait_until(lambda: task_status(capture.process.pid)[0] == "T")
        before = cpu_stat(target)
        os.write(process.stdin.fileno(), b"\n")
        assert b"done" in process.stdout.readline()
        capture.process.send_signal(signal.SIGCONT)
        result = capture.stop()
        assert not result.lost and not result.stats["nanoseconds"]["lost"]
        dozers = [s for s in result.samples if s.labels.get("tid") != process.pid]
        return result, dozers, cpu_stat(target) - before

    return run


@every_switch_or_not
def test_sleep_is_never_booked_as_running(record_dozers, environment):
    result, dozers, used = record_dozers("wall", 500, environment)

    assert seconds(result.labelled("state", "running")) == pytest.approx(used, rel=0.1)
    assert seconds(s for s in dozers if s.labels["state"] == "sleeping") >= 0.99 * 500


@every_switch_or_not
def test_off_cpu_has_every_sleep(record_dozers, environment):
    result, dozers, _ = record_dozers("off-cpu", 500, environment)

    assert 0.99 * 500 <= seconds(dozers) <= 500 * result.profile.duration / 1e9
    if environment:
        # A wait whose end went unseen has no stack, and must not get the next one's.
        assert total(s for s in dozers if s.names == ["[incomplete]"]) >= 0.05 * 2500


@pytest.mark.parametrize("is_stopped", [False, True], ids=["running", "given_no_cpu"])
@pytest.mark.slow
def test_no_wait_of_5000_threads_is_lost(record_dozers, is_stopped):
    _, dozers, _ = record_dozers("wall", 5000, is_stopped=is_stopped)

    assert len({sample.labels["tid"] for sample in dozers}) == 5000
    assert seconds(s for s in dozers if s.labels["state"] == "sleeping") >= 0.99 * 5000


@pytest.mark.parametrize("sizes", [["--map-entries", 2048], ["--ring-size", "1M"]], ids=str)
@pytest.mark.slow
def test_process_keeps_its_total_with_more_threads_than_there_is_room_for(record_dozers, sizes):
    result, dozers, _ = record_dozers("wall", 3000, is_stopped=True, sizes=sizes)
    rare = result.having("[rare stacks]")

    assert seconds(s for s in dozers if s.labels["state"] == "sleeping") >= 0.99 * 3000
    assert seconds(rare) > 1000 and len({sample.labels["pid"] for sample in result.samples}) == 1
    assert not [sample for sample in rare if {"tid", "thread"} & set(sample.labels)]


@pytest.mark.parametrize("sizes", [["--map-entries", 2048], ["--ring-size", "1M"]], ids=str)
@pytest.mark.slow
def test_program_keeps_its_total_with_more_processes_than_there_is_room_for(
    start, target, twins, sizes
):
    pod = target.child("a path as long as that of a Kubernetes container".ljust(200, "."))
    capture = start("--mode", "wall", "--cgroup", target.path, *sizes)
    capture.process.send_signal(signal.SIGSTOP)
    wait_until(lambda: task_status(capture.process.pid)[0] == "T")
    pod.run("sh", "-c", f"for i in $(seq 1000); do {twins[0]} 0.001; done")
    pod.run(twins[1], 0.3)
    capture.process.send_signal(signal.SIGCONT)
    result = capture.stop()
    running = result.labelled("state", "running")
    last = [sample for sample in running if sample.labels.get("exe") == str(twins[1])]

    assert not result.lost and not result.stats["nanoseconds"]["lost"]
    assert seconds(running) == pytest.approx(cpu_stat(target), rel=0.1)
    assert seconds(last) == pytest.approx(0.3, rel=0.1)
    assert {("pid" in s.labels, s.labels["cgroup"]) for s in last} == {(False, pod.name)}


def test_periods_that_a_fast_clock_skips_are_counted(start, target, twins):
    with open("/proc/sys/kernel/perf_event_max_sample_rate") as limit:
        frequency = min(int(limit.read()) // 2, 50000)
    process = target.start(twins[0], 600)
    let_work([process.pid], 0.02)
    process.send_signal(signal.SIGSTOP)
    wait_until(lambda: task_status(process.pid)[0] == "T")
    capture = start("-F", frequency, "--cgroup", target.path, *on_one_cpu(target.path))
    before = cpu_stat(target)
    process.send_signal(signal.SIGCONT)
    let_work([process.pid], 0.3)
    process.kill()
    process.wait()

    assert seconds(capture.stop().samples) == pytest.approx(cpu_stat(target) - before, rel=0.05)
