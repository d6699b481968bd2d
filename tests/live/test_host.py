"""Machines and privileges that are not the usual ones, and stacktap doctor."""

import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from support.harness import STACKTAP, assert_one_line, cgroup2_root, reaches_entry
from support.kernels import after_mounting
from support.pprof import total

pytestmark = pytest.mark.names_only

# Debian's own level 3 shuts out everything short of CAP_SYS_ADMIN.
PARANOID = int(Path("/proc/sys/kernel/perf_event_paranoid").read_text()) > 2


def without(*capabilities):
    return ["setpriv", "--bounding-set", ",".join(f"-{name}" for name in capabilities)]


def hiding(path):
    return after_mounting(f"if [ -d {path} ]; then mount -t tmpfs tmpfs {path}; fi")


def assert_works(result):
    samples = result.having("alpha_work")
    assert total(samples) >= 200 and all(map(reaches_entry, samples))


@pytest.fixture
def attempt(cgroup, folder):
    """Runs a capture that ought to be refused."""

    def run(*arguments, prefix=()):
        return cgroup.run(*prefix, STACKTAP, "record", "-d", 0.1, *arguments, cwd=folder)

    return run


@pytest.fixture
def ours(cgroup):
    return ["--cgroup", cgroup.path]


def test_no_privileges(cgroup, folder):
    program = shutil.copy(STACKTAP, folder)
    nobody = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"]
    outcome = cgroup.run(*nobody, program, "record", "-o", "/dev/null")
    assert_one_line(outcome, 1, "CAP_BPF and CAP_PERFMON", "sudo")


@pytest.mark.parametrize(("missing", "present"), [("bpf", "PERFMON"), ("perfmon", "BPF")])
def test_the_one_missing_capability_is_named(attempt, ours, missing, present):
    outcome = attempt(*ours, prefix=without("sys_admin", missing))
    assert_one_line(outcome, 1, f"CAP_{missing.upper()}")
    assert f"CAP_{present}" not in outcome.stderr


def test_without_cap_sys_admin(record, attempt, ours, twins):
    if PARANOID:
        assert_one_line(attempt(*ours, prefix=without("sys_admin")), 1, "perf_event_paranoid")
    else:
        assert_works(record("--", twins[0], 0.3, prefix=without("sys_admin")))


@pytest.mark.parametrize(
    ("missing", "warning"),
    [
        (["bpf", "perfmon"], None),
        (["ipc_lock", "sys_resource"], None),
        (["sys_ptrace"], "CAP_SYS_PTRACE"),
        (["dac_override", "dac_read_search"], "CAP_DAC_READ_SEARCH"),
    ],
    ids=str,
)
def test_works_without_other_capabilities(record, twins, missing, warning):
    result = record("--", twins[0], 0.3, prefix=without(*missing))
    assert_works(result)
    assert re.findall(r"warning: without (\w+)", result.stderr) == ([warning] if warning else [])


def test_hidden_kernel_symbols_cost_only_kernel_names(record, workload, folder):
    zeroed = re.sub(r"(?m)^\w+", "0" * 16, Path("/proc/kallsyms").read_text())
    (folder / "kallsyms").write_text(zeroed)
    prefix = after_mounting(f"mount --bind {folder}/kallsyms /proc/kallsyms")
    result = record("--", workload("shapes"), "syscall", 0.3, prefix=prefix)
    frames = [frame for frame in result.profile.locations if frame.in_kernel]

    assert total(result.having("in_syscall")) >= 200 and result.stderr.count("CAP_SYSLOG") == 1
    assert {(frame.name, frame.address) for frame in frames} == {("[kernel]", 0)}


def test_user_namespace_is_refused(attempt, ours):
    assert_one_line(attempt(*ours, prefix=["unshare", "-Ur"]), 1, "user namespace")


def test_no_btf(attempt, ours):
    assert_one_line(attempt(*ours, prefix=hiding("/sys/kernel/btf")), 1, "CONFIG_DEBUG_INFO_BTF")


def test_no_tracefs(record, twins):
    prefix = hiding("/sys/kernel/tracing") + hiding("/sys/kernel/debug")
    assert_works(record("--", twins[0], 0.3, prefix=prefix))


def test_low_memlock_limit(record, twins):
    """Perf's own allowance is shared by all of a user's captures, so this one has its own user."""
    own_user = ["--ruid", 1_000_000 + os.getpid()]
    prefix = ["prlimit", "--memlock=0", *without("ipc_lock", "sys_resource"), *own_user]
    assert_works(record("--", twins[0], 0.3, prefix=prefix))


def test_frequency_above_the_kernels_limit(attempt, ours, folder):
    setting = "/proc/sys/kernel/perf_event_max_sample_rate"
    (folder / "rate").write_text("500\n")
    prefix = after_mounting(f"mount --bind {folder}/rate {setting}")
    assert_one_line(
        attempt(*ours, "-F", 501, prefix=prefix), 1, "perf_event_max_sample_rate", "500"
    )

    real = int(Path(setting).read_text())
    outcome = attempt(*ours, "-F", real + 1)
    assert outcome.returncode and str(real) in outcome.stderr and outcome.stderr.count("\n") == 1


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (["--cgroup", "no/such/cgroup"], ["no/such/cgroup"]),
        (["--cgroup", "/usr/bin"], ["/usr/bin"]),
        (["--cgroup", "../../../../../usr"], ["usr"]),
        (["--exclude-cgroup", "no/such/cgroup"], ["no/such/cgroup"]),
        (["--systemd-unit", "no-such-unit"], ["no-such-unit"]),
        (["--container", "0123456789abcdef0123"], ["0123456789abcdef0123"]),
        (["-p", 4194304], ["no process 4194304"]),
        (["--tid", 4194304], ["no thread 4194304"]),
        (["--cpu", 8191], ["CPU 8191"]),
        (["--cgroup", "/"] * 65, ["64 cgroups"]),
    ],
    ids=lambda value: str(value[-1]),
)
def test_target_that_cannot_be_resolved_is_an_error(attempt, ours, folder, flags, words):
    assert_one_line(attempt(*flags, "--comm", "nothing"), 1, *words)
    assert not os.listdir(folder)


def v1_mount():
    mounts = (line.split() for line in Path("/proc/self/mounts").read_text().splitlines())
    return next((mount[1] for mount in mounts if mount[2] == "cgroup"), None)


def test_cgroup_v1_path_is_refused(attempt, folder):
    (folder / "v1").mkdir()

    # A named hierarchy has no controllers, and so takes none from the machine.
    source = f"--bind {v1_mount()}" if v1_mount() else "-t cgroup -o none,name=stacktap cgroup"
    prefix = after_mounting(f"mount {source} {folder}/v1")
    assert_one_line(attempt("--cgroup", folder / "v1", prefix=prefix), 1, "cgroup v1")


def test_cgroup_v2_mounted_elsewhere_as_in_a_hybrid_layout(record, attempt, twins, cgroup, folder):
    target = cgroup.child("target")
    target.start(twins[0], 1000)
    (folder / "unified").mkdir()
    hide = "mount -t tmpfs tmpfs /sys/fs/cgroup"
    prefix = after_mounting(f"mount --bind {cgroup2_root()} {folder}/unified; {hide}")

    assert_works(record("--cgroup", target.name, "--max-samples", 300, prefix=prefix))
    outcome = attempt("--cgroup", target.name, prefix=after_mounting(hide))
    assert_one_line(outcome, 1, "v2 is not mounted")


def test_in_its_own_cgroup_namespace(record, twins, cgroup):
    target = cgroup.child("target")
    target.start(twins[0], 1000)
    cgroup.child("other").start(twins[1], 1000)
    remount = "mount -t tmpfs tmpfs /sys/fs/cgroup; mount -t cgroup2 none /sys/fs/cgroup"
    prefix = ["unshare", "-C", *after_mounting(remount)]
    result = record("--cgroup", "/target", "--max-samples", 300, prefix=prefix)

    assert_works(result)
    assert result.values("cgroup") == {target.name}


def test_in_its_own_pid_namespace(record, attempt, twins, cgroup, ours):
    cgroup.start(twins[1], 1000)
    inside = ["unshare", "-pf", "--mount-proc"]
    command = ["--", "sh", "-c", f"echo $$; exec {twins[0]} 0.3"]

    for flags in ([], ours):
        result = record(*flags, *command, prefix=inside)
        assert_works(result)
        assert {s.labels["pid"] for s in result.having("alpha_work")} == {int(result.stdout)}
        assert int(result.stdout) < 10
        assert "gamma" not in result.values("process")
    assert "only the processes of this pid namespace" in result.stderr
    assert_one_line(attempt(*ours, prefix=["unshare", "-pf"]), 1, "/proc", "pid namespace")


def test_in_its_own_time_namespace(record, twins):
    assert_works(record("--", twins[0], 0.3, prefix=["unshare", "-Tf", "--monotonic", "100000"]))


def test_target_in_another_pid_namespace_has_our_pids(record, twins):
    result = record("--", "unshare", "-pf", "--mount-proc", twins[0], 0.3)
    assert_works(result)
    assert {s.labels["pid"] for s in result.having("alpha_work")} != {1}


def doctor(*prefix):
    outcome = subprocess.run([*prefix, STACKTAP, "doctor"], capture_output=True, text=True)
    lines = (re.match(r"(\w+) +(.{15}) (.*)", line) for line in outcome.stdout.splitlines())
    return outcome.returncode, {line[2].strip(): (line[1], line[3]) for line in lines}


def test_doctor_on_a_good_machine():
    status, found = doctor()
    assert status == 0
    assert {found[topic][0] for topic in ("sampler", "BTF", "libc symbols", "cgroups")} == {"ok"}


def test_doctor_names_what_is_missing():
    status, found = doctor(*hiding("/usr/lib/debug"))
    assert status == 0 and found["libc symbols"][0] == "warn"
    assert "libc6-dbg" in found["libc symbols"][1]

    status, found = doctor(*hiding("/sys/kernel/btf"), *without("sys_admin", "bpf"))
    assert status == 1 and found["BTF"][0] == found["privileges"][0] == "FAIL"
    assert "CAP_BPF" in found["privileges"][1]
