"""Tests that change the whole machine. Only tests/vm/ runs them, inside a QEMU guest."""

import contextlib
import os
import re
import socket
import subprocess
import time
from pathlib import Path

import pytest

from support.harness import STACKTAP, WORKLOADS, assert_one_line, let_work, wait_until
from support.kernels import NEWER_THAN_RHEL_9_0, after_mounting, assert_whole, with_changed_types
from support.moved_code import check_moved_program
from support.pprof import share, total
from support.pythons import DEBIAN

pytestmark = pytest.mark.names_only

SECOND_CPU = "/sys/devices/system/cpu/cpu1/online"
SAMPLE_RATE = "/proc/sys/kernel/perf_event_max_sample_rate"
PARANOID = "/proc/sys/kernel/perf_event_paranoid"
SECURITY = "/sys/kernel/security"


@pytest.fixture(autouse=True)
def only_in_a_guest():
    """pytest passes this file over for its name, but would take it if it were told to."""
    if "stacktap_guest=1" not in Path("/proc/cmdline").read_text().split():
        pytest.fail("this would change the machine; make test-vm runs it in a guest", pytrace=False)


@pytest.fixture
def change():
    """change(path, value) writes a setting, which is put back after the test."""
    before = {}

    def write(path, value):
        before.setdefault(path, Path(path).read_text())
        Path(path).write_text(f"{value}\n")

    yield write
    for path, text in before.items():
        Path(path).write_text(text)


def test_frequency_above_the_limit_is_refused(change, cgroup):
    change(SAMPLE_RATE, 500)
    outcome = cgroup.run(STACKTAP, "record", "-F", 501, "-o", "/dev/null", "-d", 0.1)
    assert_one_line(outcome, 1, "perf_event_max_sample_rate", "-F 500")


def test_throttling_is_reported(change, start, target, twins):
    """The kernel lowers its limit by itself when interrupts take too long."""
    capture = start("--cgroup", target.path)
    change(SAMPLE_RATE, 250)
    target.run(twins[1], 0.3)
    capture.catch_up()
    target.run(twins[0], 1)
    result = capture.stop()
    throttles = result.stats["throttled"]

    assert total(result.having("alpha_work")) == pytest.approx(999, rel=0.05)
    assert throttles >= 20 and f"throttled sampling {throttles} times" in result.stderr
    assert any(c.startswith(f"throttled: {throttles} times") for c in result.profile.comments)
    assert result.profile.period == 10**9 // 999


@pytest.mark.parametrize("unwind", ["auto", "snapshot"])
@pytest.mark.parametrize("memory", ["hugetlb", "hugetlb-file"])
def test_program_that_has_moved_to_huge_pages(change, record, target, workload, memory, unwind):
    change("/proc/sys/vm/nr_hugepages", 8)
    check_moved_program(record, target, workload, memory, unwind)


def count_perf_events(pid):
    count = 0
    for link in Path(f"/proc/{pid}/fd").iterdir():
        with contextlib.suppress(FileNotFoundError):
            count += "perf_event" in os.readlink(link)
    return count


def work_until_it_ends(capture, cgroup, target, program, cpu):
    """Only ticks on that CPU can end the capture."""
    worker = cgroup.start("taskset", "-c", cpu, program, 1000)
    wait_until(lambda: Path(f"/proc/{worker.pid}/comm").read_text() == "alpha\n")
    let_work([worker.pid], 0.5)
    (target.path / "cgroup.procs").write_text(str(worker.pid))
    return capture.finish()


@pytest.mark.parametrize("mode", ["cpu", "wall"])
def test_cpu_is_sampled_whenever_it_is_online(change, start, cgroup, target, twins, mode):
    """It is offline at the start, comes online, and then goes away for a moment."""
    change(SECOND_CPU, 0)
    flags = ["--keep-label", "cpu", "--mode", mode, "-F", 49, "--max-samples", 100]
    capture = start("--cgroup", target.path, *flags)
    per_cpu = count_perf_events(capture.process.pid)
    change(SECOND_CPU, 1)
    wait_until(lambda: count_perf_events(capture.process.pid) == 2 * per_cpu)
    change(SECOND_CPU, 0)
    change(SECOND_CPU, 1)
    result = work_until_it_ends(capture, cgroup, target, twins[0], cpu=1)

    assert result.stats["samples"] == 100 and result.values("cpu") == {1}
    assert total(result.having("alpha_work")) >= 10


@pytest.mark.parametrize("flags", [[], ["--cpu", 129]], ids=["all", "chosen"])
def test_cpus_past_the_128th_are_sampled(change, start, cgroup, target, twins, flags):
    """The guest has 130, of which it boots two."""
    change("/sys/devices/system/cpu/cpu129/online", 1)
    flags = [*flags, "--keep-label", "cpu", "-F", 49, "--max-samples", 100]
    capture = start("--cgroup", target.path, *flags)
    result = work_until_it_ends(capture, cgroup, target, twins[0], cpu=129)

    assert result.stats["samples"] == 100 and result.values("cpu") == {129}
    assert total(result.having("alpha_work")) >= 10


def test_kptr_restrict_costs_only_kernel_names(change, record, workload):
    change("/proc/sys/kernel/kptr_restrict", 2)
    result = record("--", workload("shapes"), "syscall", 0.3)
    frames = [frame for frame in result.profile.locations if frame.in_kernel]

    assert_whole(result, "in_syscall")
    assert result.stderr.count("warning") == result.stderr.count("kptr_restrict") == 1
    assert {(frame.name, frame.address) for frame in frames} == {("[kernel]", 0)}


def hash_in_kernel(algorithm):
    """The kernel loads the module of that name."""
    with socket.socket(socket.AF_ALG, socket.SOCK_SEQPACKET) as listener:
        listener.bind(("hash", algorithm))
        with listener.accept()[0] as hasher:
            end = time.thread_time() + 0.2
            while time.thread_time() < end:
                hasher.send(bytes(1 << 18))


@pytest.mark.parametrize("switch", [{}, {"STACKTAP_READ_KALLSYMS": "1"}], ids=["asked", "read"])
def test_modules_are_named_even_if_loaded_meanwhile(start, switch):
    subprocess.run(["modprobe", "-r", "wp512"], check=True)
    subprocess.run(["modprobe", "md4"], check=True)
    capture = start("-p", os.getpid(), "--kernel-only", env=os.environ | switch)
    hash_in_kernel("md4")
    hash_in_kernel("wp512")
    result = capture.stop()

    for module, function in ("md4", "md4_transform"), ("wp512", "wp512_process_buffer"):
        frames = [f for s in result.samples for f in s.frames if function in f.name]
        assert sum(s.count for s in result.samples if function in s.names[-1]) >= 50
        assert {frame.file for frame in frames} == {f"[{module}]"}
    assert share(result.samples, lambda s: "[kernel]" in s.names) <= 5


def test_debians_paranoid_level_is_named_and_its_remedy_works(change, record, cgroup, twins):
    prefix = ["setpriv", "--bounding-set", "-sys_admin"]
    change(PARANOID, 3)
    outcome = cgroup.run(*prefix, STACKTAP, "record", "-o", "/dev/null", "-d", 0.1)
    assert_one_line(outcome, 1, "CAP_SYS_ADMIN", "perf_event_paranoid to 2")

    change(PARANOID, 2)
    assert_whole(record("--", twins[0], 0.3, prefix=prefix), "alpha_work")


def test_with_only_cgroup_v1(record, cgroup, twins):
    """Otherwise, a guest has only v2."""
    prefix = after_mounting("umount /sys/fs/cgroup; mount -t cgroup -o cpuacct none /sys/fs/cgroup")
    assert_whole(record("--", twins[0], 0.3, prefix=prefix), "alpha_work")

    outcome = cgroup.run(*prefix, STACKTAP, "record", "--cgroup", "/sys/fs/cgroup")
    assert_one_line(outcome, 1, "v2 is not mounted", "--pid")


def test_labels_come_from_cgroup_v1_for_a_process_in_the_root_of_v2(record, twins):
    ids = "a" * 64, "b" * 64
    prefix = after_mounting("mount -t cgroup -o cpuacct none /run")
    script = f"""echo 0 > /sys/fs/cgroup/cgroup.procs
        for id in {" ".join(ids)}; do
            mkdir -p /run/docker/$id; echo 0 > /run/docker/$id/cgroup.procs; "$0" 0.2
        done"""
    result = record("--", "sh", "-ec", script, twins[0], prefix=prefix)

    found = {(s.labels["container_id"], s.labels["cgroup"]) for s in result.having("alpha_work")}
    assert found == {(each, f"/docker/{each}") for each in ids}


def test_inode_as_from_linux_6_6_to_6_10(record, twins, folder):
    """Those differ from 6.1 in a member's name. A file with a wrong time would have no tables."""
    prefix = with_changed_types(folder, rename=("i_mtime", "i_ctime", "__i_ctime"))
    result = record("--", twins[0], 1, prefix=prefix)

    assert_whole(result, "alpha_work")
    assert result.stats["unwound"]["kernel"] >= 300


def test_as_rhel_9_0(record, trace, twins, calls, folder):
    """That has no helper for a task's registers, and no cookies to tell one probe from another."""
    prefix = with_changed_types(folder, hide=NEWER_THAN_RHEL_9_0)
    assert_whole(record("--", twins[0], 0.3, prefix=prefix), "alpha_work")

    profile = trace("t_*", "--", calls, "loops", 2, prefix=prefix).finish()
    assert profile.calls() == {"t_outer": 4, "t_outer;t_inner": 8, "t_outer;t_inner;t_leaf": 800}


def test_with_mappings_in_no_known_tree(record, twins, folder):
    """RHEL 9.3 and 9.4 too have maple trees, and no mappings in them."""
    result = record("--", twins[0], 0.3, prefix=with_changed_types(folder, hide=["mm_mt"]))
    assert_whole(result, "alpha_work")


def test_stacks_are_unwound_in_the_kernel(record, twins):
    result = record("--", twins[0], 1)

    assert_whole(result, "alpha_work")
    assert result.stats["unwound"]["kernel"] >= 300


def test_what_needs_bpf_loop_says_so(record, cgroup):
    result = record("--", DEBIAN, "-IB", WORKLOADS / "shares.py", 0.1)
    assert "Python" in result.stderr and "RHEL 9.2" in result.stderr

    outcome = cgroup.run(STACKTAP, "record", "--mode", "wall", "-o", "/dev/null", "-d", 0.1)
    assert_one_line(outcome, 1, "RHEL 9.2", "--mode cpu")
    assert "no interpreters' frames, labels or waits" in cgroup.run(STACKTAP, "doctor").stdout


def lock_down(level):
    """Only this command sees securityfs, which a container would not have either."""
    script = f"mount -t securityfs none {SECURITY}; echo {level} >{SECURITY}/lockdown"
    subprocess.run([*after_mounting(script), "true"], check=True)


def test_lockdown_is_named(cgroup, calls):
    record = [STACKTAP, "record", "-o", "/dev/null", "-d", 0.1]
    trace = [STACKTAP, "trace", "-o", "/dev/null", "t_leaf", "--", calls, "leaps", 1]
    lock_down("integrity")
    assert cgroup.run(*record).returncode == 0

    lock_down("confidentiality")
    for command, status in (record, 1), (trace, 125):
        assert_one_line(cgroup.run(*command), status, "lockdown", "lockdown=integrity")
    outcome = cgroup.run(STACKTAP, "doctor")
    assert outcome.returncode == 1 and re.search(r"(?m)^FAIL +lockdown", outcome.stdout)


def test_that_fails():
    """This and the next are for the tests of the guests themselves."""
    assert Path("/proc/1/comm").read_text() == "a mistake"


def test_that_upsets_the_kernel():
    Path("/dev/kmsg").write_text("<4>WARNING: only a drill\n")
