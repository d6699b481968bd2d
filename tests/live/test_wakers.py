"""--wakers: each wait has the stack that ended it."""

import subprocess
from pathlib import Path

import pytest

from support.harness import STACKTAP, wait_until
from support.jdks import debians_jdk
from support.pprof import nanoseconds
from support.pythons import DEBIAN

pytestmark = pytest.mark.names_only


def waker_of(sample):
    """Its name and its frames, or nothing."""
    names = sample.names
    return names[names.index("[woken by]") + 1 :] if "[woken by]" in names else []


def waits_in(result, function):
    return [
        s for s in result.having(function) if s.names.count(function) > waker_of(s).count(function)
    ]


def share_ended_by(waits, name, function):
    ended = [s for s in waits if waker_of(s)[:1] == [name] and function in waker_of(s)]
    return 100 * nanoseconds(ended) / nanoseconds(waits)


@pytest.mark.parametrize(
    "mode, unwind", [("off-cpu", "auto"), ("off-cpu", "snapshot"), ("wall", "auto")]
)
def test_waiting_for_a_lock_is_charged_to_its_holder(record, workload, mode, unwind):
    result = record("--mode", mode, "--unwind", unwind, "--wakers", "--", workload("contended"), 50)
    waits = waits_in(result, "want_lock")

    assert nanoseconds(waits) > 0.5e9
    assert share_ended_by(waits, "holder", "hold_for_long") >= 90
    assert not [s for s in result.samples if "sleep_innocently" in waker_of(s)]
    assert "waits that holder ended, in hold_for_long." in result.stderr

    waker = waker_of(max(waits, key=lambda sample: sample.nanoseconds))
    assert "start_thread" in waker and "futex" in waker[-1], waker


def test_timer_is_not_blamed_on_the_task_that_it_interrupts(record, workload, one_cpu):
    script = '"$0" 1000 & "$1" 30; kill $!'
    flags = ["--mode", "off-cpu", "--wakers"]
    result = record(*flags, "--", "sh", "-c", script, workload("twin"), workload("contended"))

    assert (
        share_ended_by(waits_in(result, "sleep_innocently"), "[interrupt]", "hrtimer_wakeup") >= 90
    )
    assert not result.having("alpha_work")


def test_waker_outside_the_target_has_its_interpreters_frames(start, target, cgroup):
    script = """import sys, time
def feed():
    time.sleep(0.02)
    print(flush=True)
sys.stdin.readline()
for _ in range(100): feed()"""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    writer = cgroup.child("other").start(DEBIAN, "-c", script, **pipes)
    reader = target.start("cat", stdin=writer.stdout, stdout=subprocess.DEVNULL)
    capture = start("--mode", "off-cpu", "--wakers", "--pid", reader.pid)
    writer.stdin.write(b"\n")
    writer.stdin.flush()
    result = capture.finish()

    assert result.values("pid") == {reader.pid}
    assert share_ended_by(result.samples, DEBIAN.name, "feed") >= 50


@debians_jdk
def test_java_lock_is_charged_to_its_holder(record, jdk):
    result = record("--mode", "off-cpu", "--wakers", "--user-only", "--", *jdk.java("Contended"))

    assert share_ended_by(waits_in(result, "Contended.want"), "holder", "Contended.hold") >= 90


def test_wait_that_has_not_ended_has_no_waker(record, target):
    process = target.start("sleep", 1000)
    wait_until(lambda: "nanosleep" in Path(f"/proc/{process.pid}/wchan").read_text())
    result = record("--mode", "off-cpu", "--wakers", "--pid", process.pid, "-d", "200ms")

    assert nanoseconds(result.samples) >= 0.2e9 and not result.having("[woken by]")


def test_top_shows_wakers(cgroup, target, workload):
    target.start(workload("contended"), 10000)
    flags = ["--mode", "off-cpu", "--wakers", "--cgroup", target.path, "-d", "1s", "-n", 0]

    assert "[woken by]" in cgroup.run(STACKTAP, "top", *flags).stdout
