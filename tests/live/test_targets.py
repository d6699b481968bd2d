"""Choosing what to profile."""

import os
import secrets
import signal
import subprocess
from pathlib import Path

import pytest

from support.harness import STACKTAP, assert_one_line, gather, let_work, wait_until
from support.pprof import share, total

pytestmark = pytest.mark.names_only

ENOUGH = ["--max-samples", 400]


@pytest.fixture
def running(twins, cgroup):
    """alpha in cgroup a, and gamma in cgroup g."""
    return [cgroup.child(twin.name[0]).start(twin, 1000) for twin in twins]


@pytest.fixture
def record_work(start):
    """Records until each of some threads has worked for a while, whoever else gets the CPUs."""

    def run(tids, *arguments):
        capture = start(*arguments)
        let_work(tids, 0.2)
        return capture.stop()

    return run


@pytest.mark.alone
def test_whole_machine_has_our_workloads(record_work, running):
    """The ring is large, for the first snapshots of whatever else the machine is running."""
    result = record_work([process.pid for process in running], "--ring-size", "128M")

    for process, name in zip(running, ("alpha_work", "gamma_work"), strict=True):
        samples = result.labelled("pid", process.pid)
        assert total(samples) >= 100 and share(samples, lambda s, n=name: n in s.names) >= 99


def test_cgroup_takes_all_below_it_and_no_sibling(start, twins, cgroup):
    target, sibling = cgroup.child("t"), cgroup.child("t2")
    early = target.child("a")
    sibling.start(twins[1], 1000)
    capture = start("--cgroup", target.path)
    early.run(twins[0], 0.3)
    late = target.child("b")
    late.run(twins[0], 0.3)
    late.remove()
    result = capture.stop()

    assert result.values("cgroup") == {early.name, late.name}
    assert min(total(result.labelled("cgroup", c.name)) for c in (early, late)) >= 200


def test_cgroup_from_the_root_of_the_hierarchy(record, running, cgroup):
    for path in (f"{cgroup.name}/a", f"{cgroup.name[1:]}/a/"):
        assert record("--cgroup", path, *ENOUGH).values("process") == {"alpha"}


def test_values_of_one_flag_are_alternatives(record_work, running, cgroup):
    a, g = (cgroup.path / name for name in "ag")
    pids = [process.pid for process in running]
    listed = ",".join(map(str, pids))
    for flags in (["--cgroup", a, "--cgroup", g], ["-p", listed], ["--tid", listed]):
        assert record_work(pids, *flags).values("process") == {"alpha", "gamma"}


def test_different_flags_must_all_hold(record, running, cgroup):
    assert record("--cgroup", cgroup.path, "--comm", "gamma", *ENOUGH).values("pid") == {
        running[1].pid
    }
    assert not record("--cgroup", cgroup.path / "a", "-p", running[1].pid, "-d", 0.3).samples


def test_exclusions(record, running, cgroup):
    ours = ["--cgroup", cgroup.path, "--exclude-comm", STACKTAP.name, *ENOUGH]
    assert record(*ours, "--exclude-comm", "alpha").values("process") == {"gamma"}
    assert record(*ours, "--exclude-cgroup", cgroup.path / "g").values("process") == {"alpha"}


def test_no_samples_gives_a_warning_and_a_valid_profile(record, cgroup):
    result = record("--cgroup", cgroup.child("empty").path, "-d", "200ms")
    assert not result.samples and "warning: no samples" in result.stderr


def test_systemd_unit(record, twins, cgroup):
    name = f"{cgroup.path.name}-web"
    unit = cgroup.child("system.slice").child(f"{name}.service")
    unit.child("worker").start(twins[0], 1000)
    cgroup.child(f"{name}2.service").start(twins[1], 1000)

    for spelling in (name, f"{name}.service"):
        result = record("--systemd-unit", spelling, *ENOUGH)
        assert result.values("process") == {"alpha"}
        assert result.values("systemd_unit") == {f"{name}.service"}
    assert not record(
        "--systemd-unit", name, "--cgroup", cgroup.child("other").path, "-d", 0.3
    ).samples


@pytest.mark.parametrize("form", ["{}", "docker-{}.scope", "libpod-{}.scope"])
def test_container(record, twins, cgroup, form):
    common = secrets.token_hex(6)
    wanted, other = (common + digit + secrets.token_hex(26)[1:] for digit in "01")
    cgroup.child(form.format(wanted)).start(twins[0], 1000)
    cgroup.child(form.format(other)).start(twins[1], 1000)
    cgroup.child(f"libpod-conmon-{wanted}.scope").start(twins[1], 1000)

    result = record("--container", wanted[:13], *ENOUGH)
    assert result.values("process") == {"alpha"} and result.values("container_id") == {wanted}
    assert_one_line(cgroup.run(STACKTAP, "record", "--container", common), 1, "more than one")


def thread_named(pid, name):
    tasks = Path(f"/proc/{pid}/task").iterdir()
    return next((int(t.name) for t in tasks if (t / "comm").read_text() == f"{name}\n"), None)


def test_pid_takes_all_threads_and_tid_one(record, record_work, workload, cgroup):
    process = cgroup.start(workload("threads"), 1000)
    left = wait_until(lambda: thread_named(process.pid, "left"))
    right = wait_until(lambda: thread_named(process.pid, "right"))

    assert record_work([left, right], "-p", process.pid).values("thread") == {"left", "right"}
    result = record("--tid", left, *ENOUGH)
    assert (result.values("tid"), result.values("pid")) == ({left}, {process.pid})
    assert (result.values("thread"), result.values("process")) == ({"left"}, {"threads"})
    assert_one_line(cgroup.run(STACKTAP, "record", "-p", left), 1, "thread", "--tid")


@pytest.mark.parametrize("flag", ["-p", "--tid"])
def test_capture_ends_with_its_process(start, running, flag):
    capture = start(flag, running[0].pid)
    running[0].kill()
    running[0].wait()
    assert capture.finish().values("pid") <= {running[0].pid}


def test_comm_matches_a_long_name_and_a_later_process(start, workload, cgroup):
    name = f"{secrets.token_hex(6)}-is-a-long-name"
    program = workload("twin", name=name)
    capture = start("--comm", name)
    cgroup.run(program, 0.3)
    assert capture.stop().values("process") == {name[:15]}


def test_cpu(record, running, cgroup):
    cpus = sorted(os.sched_getaffinity(0))
    for process, cpu in zip(running, (cpus[0], cpus[-1]), strict=True):
        os.sched_setaffinity(process.pid, {cpu})
    result = record("--cgroup", cgroup.path, "--cpu", cpus[-1], "--keep-label", "cpu", *ENOUGH)

    assert result.values("cpu") == {cpus[-1]} and "gamma" in result.values("process")


def test_command_takes_its_descendants_even_orphans(record, twins, running, folder):
    orphan = f"(setsid sh -c '{twins[0]} 0.3; echo > {folder}/done' &)"
    os.mkfifo(folder / "done")
    result = record("--", "sh", "-c", f"{orphan}; cat {folder}/done")

    assert total(result.having("alpha_work")) >= 200
    assert not result.values("pid") & {process.pid for process in running}


def test_command_leaves_out_children_from_before_the_exec(record, twins):
    result = record("--", twins[0], 0.3, prefix=["sh", "-c", f'{twins[1]} 1000 & exec "$@"', "-"])
    assert result.having("alpha_work") and "gamma" not in result.values("process")


@pytest.mark.alone
def test_command_is_only_a_timer_under_another_target(start, running, twins):
    gamma = running[1].pid

    def timed(*target):
        capture = start(*target, "--", "sh", "-c", f"{twins[0]} 0.1; cat", stdin=subprocess.PIPE)
        let_work([gamma], 0.1)
        capture.process.stdin.close()
        return capture.finish()

    assert timed("-p", gamma).values("process") == {"gamma"}
    assert timed("-a").labelled("pid", gamma)


def test_several_captures_at_once(start, running, cgroup):
    captures = [start("--cgroup", cgroup.path / "ag"[i % 2], "-F", 500 + i) for i in range(4)]
    let_work([process.pid for process in running], 0.5)
    for i, capture in enumerate(captures):
        result = capture.stop(signal.SIGTERM)
        name = ("alpha", "gamma")[i % 2]
        assert result.values("process") == {name} and result.profile.period == 10**9 // (500 + i)
        assert (
            share(result.samples, lambda s, n=name: f"{n}_work" in s.names and not s.marker) >= 99
        )


@pytest.mark.alone
def test_kernel_thread_is_kept_without_a_user_stack(record, workload):
    command = [workload("kernel_work"), "threads", 0.1]
    samples = gather(lambda: record("-a", "--", *command).having("cleanup_net"), 10)

    assert all(not s.user and "exe" not in s.labels for s in samples)


def in_softirq(sample):
    """A frame-pointer walk from a prologue misses the caller, so the caller's caller counts too."""
    return any("softirq" in name or "irq_exit" in name for name in sample.kernel)


@pytest.mark.alone
def test_idle_loop_is_left_out_and_its_softirq_work_kept(start, record, workload, cgroup):
    """How an idle CPU divides its time is up to the machine, so this looks until it has seen both.

    The capture with --idle lies within the other, which must therefore have met the loop too.
    """
    sender, receiver = sorted(os.sched_getaffinity(0))[:2]
    idle_task = ["--cpu", receiver, "--comm", f"swapper/{receiver}"]
    mask = f"{1 << receiver:x}"
    cgroup.start("taskset", "-c", sender, workload("kernel_work"), "softirq", 1000, mask)
    kept, loop = [], []

    def seen_both():
        capture = start(*idle_task)
        with_idle = record(*idle_task, "--idle", "-d", 0.5)
        kept.extend(capture.stop().samples)
        loop.extend(s for s in with_idle.having("do_idle") if not in_softirq(s))
        return total(loop) >= 50 and total(s for s in kept if "net_rx_action" in s.names) >= 20

    wait_until(seen_both)
    assert [s.names for s in kept if not in_softirq(s)] == []
