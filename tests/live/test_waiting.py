"""`record --mode off-cpu` and `--mode wall`, against the clocks of the threads that wait."""

import contextlib
import math
import os
import subprocess
from pathlib import Path

import pytest

from support.harness import BUILD, PATIENCE, STACKTAP, assert_one_line, let_work, reaches_entry
from support.pprof import total
from support.waiting import measurements, of_thread, seconds, start_waiting, threads_of

pytestmark = pytest.mark.names_only

MIN_BLOCK = 0.0005

# Enough for one round that the workload's clock has wrong to be within 5%.
ROUNDS = 25


@pytest.fixture
def waits(workload):
    return workload("waits")


def assert_within(found, expected, room=0):
    least, most = expected
    assert 0.95 * least - room <= found <= 1.05 * most + room


def widest_gap(sampled_time):
    """The most that one sample can stand for, when gaps widen by --min-block every 128 samples."""
    return 2 * MIN_BLOCK * min(16, 1 + math.sqrt(sampled_time / (64 * MIN_BLOCK)))


def in_state(samples, *states):
    return [sample for sample in samples if sample.labels["state"] in states]


def whole_capture(result):
    return pytest.approx(result.profile.duration / 1e9, abs=1e-6)


def with_every_switch(capture):
    """Calls `capture` for a result and an output, and again if the kernel left out a switch.

    The wait that such a switch ends has no frames, so stacks cannot be counted exactly. Under load,
    that happens in about one run of 50. The last run is returned whatever it holds.
    """
    for _ in range(4):
        result, output = capture()
        if not any(sample.names == ["[incomplete]"] for sample in result.samples):
            break
    return result, output


def assert_three_ways(result, output):
    found = measurements(output)
    fewest, most = found.pop((0, "sleeps"))
    sleeps = [s for s in result.having("in_sleep") if "nanosleep" in " ".join(s.kernel)]
    assert fewest <= total(sleeps) <= most
    assert result.profile.sample_types == ["switches/count", "off_cpu/nanoseconds"]
    assert result.values("state") == {None} and not result.lost
    in_kernel = {"in_sleep": "nanosleep", "in_lock": "futex", "in_pipe": "pipe"}
    for (tid, name), expected in found.items():
        samples = of_thread(result.having(name), tid)
        assert_within(seconds(samples), expected)
        assert all(reaches_entry(s) and not s.marker and "timed" in s.user for s in samples)
        word = in_kernel.pop(name)
        assert_within(seconds(s for s in samples if word in " ".join(s.kernel)), expected)
    assert not in_kernel


@pytest.mark.parametrize("flags", [[], ["--unwind", "snapshot"]], ids=["auto", "snapshot"])
def test_sleeps_locks_and_pipes_take_as_long_as_the_workload_says(record, waits, flags):
    def capture():
        result = record("--mode", "off-cpu", *flags, "--", waits, "three_ways", ROUNDS)
        return result, result.stdout

    assert_three_ways(*with_every_switch(capture))


def test_without_a_tracepoint_at_the_end_of_a_switch(start, target, waits):
    def capture():
        environment = os.environ | {"STACKTAP_DOORBELLS": "1"}
        recording = start("--mode", "off-cpu", "--cgroup", target.path, env=environment)
        tracepoints = ""
        for path in Path(f"/proc/{recording.process.pid}/fdinfo").iterdir():
            with contextlib.suppress(FileNotFoundError):
                tracepoints += path.read_text()
        output = target.run(waits, "three_ways", ROUNDS).stdout

        assert "sched_switch" in tracepoints and "sched_exit_tp" not in tracepoints
        return recording.stop(), output

    assert_three_ways(*with_every_switch(capture))


def test_rare_long_waits_are_exact_among_many_short_ones(record, waits):
    result = record("--mode", "wall", "--", waits, "mixed", 40000)

    found = {what: (tid, pair) for (tid, what), pair in measurements(result.stdout).items()}
    tid, slow = found["in_slow_pipe"]
    waiting = in_state(result.having("in_slow_pipe"), "sleeping", "runnable")
    assert_within(seconds(waiting), slow, widest_gap(math.inf))
    life = found["life"][1][0], result.profile.duration / 1e9
    assert_within(seconds(of_thread(result.samples, tid)), life)


def test_short_waits_are_sampled_without_bias(record, waits):
    naps = 4000
    result = record("--mode", "off-cpu", "--", waits, "naps", naps)

    # Gaps are on average half of the widest, and the room is for 4.5 standard deviations.
    gap, found = widest_gap(seconds(result.samples)) / 2, measurements(result.stdout)
    for name, shortest in ("in_short_nap", 60e-6), ("in_long_nap", 300e-6):
        (expected,) = (pair for (_, what), pair in found.items() if what == name)
        samples = result.having(name)
        assert_within(seconds(samples), expected, 4.5 * math.sqrt(gap * expected[1]))
        assert abs(total(samples) - naps) <= 4.5 * math.sqrt(naps * gap / shortest)


def test_time_below_min_block_is_kept(record, waits):
    result = record("--mode", "off-cpu", "--min-block", "1h", "--", waits, "naps", 500)

    unsampled = result.having("[unsampled]")
    assert {(*sample.names, sample.count) for sample in unsampled} == {("[unsampled]", 0)}
    assert total(result.samples) <= 32

    # It also holds any wait to print or to exit, which the workload cannot time.
    naps = [*unsampled, *result.having("in_short_nap"), *result.having("in_long_nap")]
    least = sum(least for least, _ in measurements(result.stdout).values())
    assert 0.95 * least <= seconds(naps) <= result.profile.duration / 1e9


def test_wall_time_adds_up_to_each_threads_life(record, waits):
    result = record("--mode", "wall", "-F", 99, "--", waits, "lives", 20)

    assert result.profile.sample_types == ["samples/count", "wall/nanoseconds"]
    assert result.values("state") - {"io"} == {"running", "runnable", "sleeping"}
    found = measurements(result.stdout)
    lives = {tid: life for (tid, what), life in found.items() if what == "life"}
    assert len(lives) == 3
    for tid, life in lives.items():
        assert_within(seconds(of_thread(result.samples, tid)), life)

    ((worker, cpu),) = ((tid, pair[0]) for (tid, what), pair in found.items() if what == "cpu")
    samples = of_thread(result.samples, worker)
    assert seconds(in_state(samples, "running")) >= 0.95 * cpu
    assert seconds(in_state(of_thread(result.having("in_sleep"), worker), "sleeping")) >= 0.95 * 0.4
    assert in_state(result.having("in_work"), "running")
    assert seconds(in_state(result.having("in_work"), "sleeping")) < 0.02


def test_waiting_for_a_cpu_is_runnable_and_not_blocked(start, target, twins, one_cpu):
    wall = start("--mode", "wall", "--cgroup", target.path)
    off_cpu = start("--mode", "off-cpu", "--cgroup", target.path)
    processes = [target.start(twin, PATIENCE) for twin in twins]
    let_work([process.pid for process in processes], 0.3)
    for process in processes:
        process.kill()
    result = wall.stop()

    assert seconds(off_cpu.stop().having("alpha_work")) < 0.05
    work = result.having("alpha_work") + result.having("gamma_work")
    assert seconds(in_state(work, "sleeping", "io")) < 0.05
    assert seconds(in_state(work, "running")) >= 0.5
    assert seconds(in_state(work, "runnable")) >= 0.2


def test_waiting_for_a_disk_is_io(record, waits):
    result = record("--mode", "wall", "--", waits, "disk", 20, cwd=BUILD)

    # A file system in memory writes no blocks.
    ((blocks, _),) = measurements(result.stdout).values()
    assert bool(in_state(result.having("in_disk"), "io")) == bool(blocks)


@pytest.mark.parametrize("mode", ["off-cpu", "wall"])
def test_threads_that_never_wake_get_the_whole_capture(record, target, waits, mode):
    process = start_waiting(target, waits, "sleepers", 200)
    result = record("--mode", mode, "--cgroup", target.path, "-d", "200ms")

    assert sorted(sample.labels["tid"] for sample in result.samples) == threads_of(process)
    for sample in result.samples:
        assert seconds([sample]) == whole_capture(result)
        assert "in_stdin" in sample.user and not sample.marker and "pipe" in " ".join(sample.kernel)
        assert sample.labels.get("state") == {"wall": "sleeping"}.get(mode)
        assert sample.labels["exe"] == str(waits) and sample.labels["cgroup"] == target.name
    assert reaches_entry(*of_thread(result.samples, process.pid))


@pytest.mark.parametrize("limit", ["--max-stacks=2", "--map-entries=1", "--ring-size=4K"])
def test_time_that_finds_no_room_is_lost_openly(record, target, waits, limit):
    start_waiting(target, waits, "sleepers", 40)
    flags = [] if "stacks" in limit else ["--kernel-only"]
    flags += ["--drop-label", "exe"]
    process = start_waiting(target, waits, "company", 0)
    result = record("--mode", "wall", "--cgroup", target.path, limit, *flags, "-d", "300ms")

    assert result.lost or "ring" in limit or result.having("[rare stacks]")
    threads = 40 + len(threads_of(process))
    assert seconds(result.samples) == pytest.approx(threads * result.profile.duration / 1e9, 0.01)


def test_every_kind_of_target(start, target, workload, waits):
    inner, outer = target.child("a").child("b"), target.child("c")
    first = start_waiting(inner, waits, "sleepers", 2)
    second = start_waiting(outer, workload("waits", name="other"), "company", 0)
    ones, others = threads_of(first), threads_of(second)
    cpu, elsewhere = sorted(os.sched_getaffinity(0))[:2]
    for tid in others[1:]:
        os.sched_setaffinity(tid, {cpu})

    def threads(*flags):
        result = start("--mode", "wall", "--cgroup", target.path, "-d", "50ms", *flags).finish()
        return sorted(result.values("tid"))

    assert threads("-p", first.pid) == ones
    assert threads("--tid", f"{ones[1]},{others[2]}") == sorted([ones[1], others[2]])
    assert threads("--comm", "other") == others
    assert threads("--exclude-comm", "other") == ones
    assert threads("--exclude-cgroup", inner.path.parent) == others
    assert set(threads("--cpu", cpu)) >= set(others[1:])
    assert not set(threads("--cpu", elsewhere, "--comm", "other")) & set(others[1:])


def test_in_a_pid_namespace(record, waits):
    inside = ["unshare", "-pf", "--mount-proc"]
    result = record("--mode", "wall", "-F", 1, "--", waits, "lives", 5, prefix=inside)

    found = measurements(result.stdout)
    assert len(found) == 4
    for (tid, what), expected in found.items():
        samples = of_thread(result.samples, tid)
        if what == "life":
            assert_within(seconds(samples), expected)
        else:
            assert seconds(in_state(samples, "running")) >= 0.95 * expected[0]


def test_max_samples_is_exact(record, target, waits):
    start_waiting(target, waits, "company", 0)
    result = record("--mode", "off-cpu", "--cgroup", target.path, "--max-samples", 5000)

    assert total(result.samples) == 5000


def test_folded_lines_carry_nanoseconds(record, target, waits, folder):
    start_waiting(target, waits, "sleepers", 1)
    flags = ["--cgroup", target.path, "-d", "100ms", "-o", folder / "out.folded"]
    result = record("--mode", "off-cpu", "--label", "state=mine", *flags)

    (line,) = (folder / "out.folded").read_text().splitlines()
    assert "in_stdin" in line and int(line.split()[-1]) / 1e9 == whole_capture(result)
    assert result.values("state") == {"mine"}
    assert result.stats["nanoseconds"] == {"total": int(line.split()[-1]), "lost": 0}


def test_cpu_mode_leaves_the_state_label_to_the_user(record, twins):
    result = record("--label", "state=mine", "--", twins[0], 0.05)

    assert result.values("state") == {"mine"}


@pytest.mark.parametrize(
    ("flags", "word"),
    [
        ("--mode wall --label state=x", "'state'"),
        ("--mode off-cpu --idle", "--idle"),
        ("--mode wall --timeline", "--mode cpu"),
        ("--min-block 1ms", "--mode"),
    ],
)
def test_flags_that_make_no_sense_in_a_mode(target, flags, word):
    command = [STACKTAP, "record", "--cgroup", target.path, "-d", "1ms", *flags.split()]
    assert_one_line(subprocess.run(command, capture_output=True, text=True), 2, word)
