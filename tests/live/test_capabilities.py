"""A user who is not root, with the documented capabilities as ambient ones or on the file."""

import contextlib
import os
import re
import shutil
import struct
import subprocess
from pathlib import Path

import pytest

from support.agent import Control, read_windows
from support.debug_data import sh
from support.harness import (
    PATIENCE,
    ROOT,
    STACKTAP,
    assert_one_line,
    compile_workload,
    let_work,
    wait_until,
)
from support.library import WITH_ARCHIVE
from support.pprof import Profile, total
from support.tracing import TraceProfile

USER, GROUP, NOBODY = 54321, 54322, 65534
NUMBERS = {
    name: int(number)
    for name, number in re.findall(
        r"#define (CAP_\w+)\s+(\d+)", Path("/usr/include/linux/capability.h").read_text()
    )
}
PARANOID = int(Path("/proc/sys/kernel/perf_event_paranoid").read_text()) > 2

TO_SAMPLE = ["CAP_BPF", "CAP_PERFMON"] + ["CAP_SYS_ADMIN"] * PARANOID
TO_NAME = ["CAP_SYS_PTRACE", "CAP_DAC_READ_SEARCH", "CAP_CHECKPOINT_RESTORE", "CAP_SYSLOG"]
TO_CHANGE_USER = ["CAP_SETUID", "CAP_SETGID", "CAP_KILL"]
FOR_PROBES = ["CAP_SYS_ADMIN", "CAP_LEASE"]
SETS = "CapInh", "CapPrm", "CapEff", "CapAmb"


def setpriv(user, *flags):
    return ["setpriv", f"--reuid={user}", f"--regid={user}", f"--groups={GROUP}", *flags]


class Granted:
    """Runs a copy of stacktap as USER, in a folder of theirs that nobody else can enter."""

    def __init__(self, way, cgroup, home):
        self.way, self.cgroup, self.home = way, cgroup, home
        self.program = shutil.copy(STACKTAP, home)

    def prefix(self, capabilities):
        if self.way == "ambient":
            names = ",".join(f"+{name[4:].lower()}" for name in capabilities)
            return setpriv(USER, f"--inh-caps={names}", f"--ambient-caps={names}")
        high, low = divmod(sum(1 << NUMBERS[name] for name in set(capabilities)), 1 << 32)
        version_2_effective = 0x02000001
        value = struct.pack("<5I", version_2_effective, low, 0, high, 0)
        os.setxattr(self.program, "security.capability", value)
        return setpriv(USER)

    def run(self, capabilities, *arguments, **options):
        command = [*self.prefix(capabilities), self.program, *arguments]
        return self.cgroup.run(*command, cwd=self.home, **options)

    def succeed(self, capabilities, *arguments, **options):
        outcome = self.run(capabilities, *arguments, **options)
        assert outcome.returncode == 0, outcome.stderr
        return outcome

    def read(self, name):
        assert (self.home / name).stat().st_uid == USER
        return (self.home / name).read_bytes()


@pytest.fixture(params=["ambient", "file"])
def granted(request, cgroup, folder):
    """On a mount of its own, since that of /tmp may ignore file capabilities."""
    home = folder / "home"
    home.mkdir()
    sh(f"mount -t tmpfs -o mode=700,uid={USER} tmpfs home", folder)
    yield Granted(request.param, cgroup, home)
    sh("umount -l home", folder)


@pytest.fixture
def stranger(target, folder, workload):
    """Another user's running process, whose program is private and deleted."""
    program = Path(shutil.copy(workload("shapes"), folder))
    os.chown(program, NOBODY, NOBODY)
    program.chmod(0o700)
    process = target.start(*setpriv(NOBODY), program, "syscall", PATIENCE)
    let_work([process.pid], 0.05)
    program.unlink()
    return ["--cgroup", target.path, "--symbols", "names", "-F", 999]


def is_named(samples, name):
    return any(not s.marker and name in s.user and set(s.kernel) - {"[kernel]"} for s in samples)


def status_of(text):
    return {key: rest.split() for key, _, rest in (s.partition(":") for s in text.splitlines())}


def capabilities_of_workers(pid):
    workers = Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
    with contextlib.suppress(FileNotFoundError, ProcessLookupError):
        texts = [Path(f"/proc/{worker}/status").read_text() for worker in workers]
        return {int(status_of(text)["CapPrm"][0], 16) for text in texts}


def test_the_docs_list_the_capabilities_that_are_tested_here():
    listed = set(re.findall(r"CAP_\w+", (ROOT / "docs" / "requirements.md").read_text()))
    assert {*TO_SAMPLE, *TO_NAME, *TO_CHANGE_USER, *FOR_PROBES} <= listed <= set(NUMBERS)


def test_record_names_another_users_deleted_program(granted, stranger):
    flags = [*stranger, "--max-samples", 200, "-o", "out"]
    outcome = granted.succeed(TO_SAMPLE + TO_NAME, "record", *flags)
    assert is_named(Profile(granted.read("out")).samples, "in_syscall")
    assert "CAP_" not in outcome.stderr


@pytest.mark.parametrize("mode", ["off-cpu", "wall"])
def test_the_waiting_modes(granted, mode):
    flags = ["--mode", mode, "--symbols", "names", "-o", "out"]
    outcome = granted.succeed(TO_SAMPLE + TO_NAME, "record", *flags, "--", "sleep", 0.1)
    samples = Profile(granted.read("out")).samples
    assert any(all("nanosleep" in str(part) for part in (s.user, s.kernel)) for s in samples)
    assert "CAP_" not in outcome.stderr


def test_the_agent_writes_windows_obeys_root_and_confines_its_worker(granted, stranger, cgroup):
    sh(f"install -d -o {USER} out", granted.home)
    ctl = Control(granted.home / "run" / "control")
    flags = [*stranger, "--control", ctl.path, "-o", "out/%d", "--ready-fd", 1]
    command = [*granted.prefix(TO_SAMPLE + TO_NAME), granted.program, "agent", *flags]
    agent = cgroup.start(*command, cwd=granted.home, stdout=subprocess.PIPE)
    assert agent.stdout.read(1)
    ctl.wait_for_more("samples", 200)
    wait_until(
        lambda: capabilities_of_workers(agent.pid) == {0, 1 << NUMBERS["CAP_DAC_READ_SEARCH"]}
    )
    ctl("stop")

    assert agent.wait(PATIENCE) == 0
    (window,) = read_windows(granted.home / "out")
    assert is_named(window.samples, "in_syscall")


def test_trace_lets_go_of_a_file_of_roots_that_is_rewritten(granted, cgroup, calls, folder):
    program = shutil.copy(calls, folder)
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    trace = granted.program, "trace", f"{program}:t_leaf", "-o", "out", "--"
    command = [*granted.prefix(TO_SAMPLE + FOR_PROBES), *trace]
    script = f"{program} loops 1; echo; read line"
    process = cgroup.start(*command, "sh", "-c", script, cwd=granted.home, **pipes)
    assert process.stdout.read(1)
    open(program, "ab").close()

    stderr = process.communicate(b"\n", PATIENCE)[1].decode()
    assert process.returncode == 0 and "writing" in stderr, stderr
    assert TraceProfile(granted.read("out")).calls() == {"t_leaf": 400}


def test_marks_and_the_timeline(granted, workload):
    host = workload("plugin_host", f"-I{ROOT}", "-Wl,-u,stacktap_mark", *WITH_ARCHIVE)
    plugin = workload("twin", "-shared", "-fPIC")
    flags = ["-F", 999, "--symbols", "names", "--timeline", "--marks", "marks", "-o", "out"]
    (granted.home / "input").write_text(f"{plugin}\n")
    with open(granted.home / "input") as stdin:
        command = ["record", *flags, "--", host, 0.05]
        granted.succeed(TO_SAMPLE + TO_NAME + FOR_PROBES, *command, stdin=stdin)

    samples = Profile(granted.read("out")).samples
    assert granted.read("marks").count(b"\nloaded,") == 1
    assert total(s for s in samples if "timestamp" in s.labels and "plugin" in s.labels) >= 10


def test_root_with_only_these_hands_the_file_to_the_user_behind_sudo(cgroup, folder):
    names = ",".join(f"+{name[4:].lower()}" for name in [*TO_SAMPLE, *TO_NAME, "CAP_CHOWN"])
    command = ["setpriv", f"--bounding-set=-all,{names}", STACKTAP, "record", "-o", "out", "--"]
    outcome = cgroup.run(*command, "true", cwd=folder, env=os.environ | {"SUDO_UID": str(USER)})
    assert outcome.returncode == 0, outcome.stderr
    assert (folder / "out").stat().st_uid == USER


def test_a_file_that_a_sticky_folder_keeps_is_refused_at_the_start(granted):
    sh(f"mkdir -m 1777 shared && install -o {NOBODY} /dev/null shared/out", granted.home)
    outcome = granted.run(TO_SAMPLE + TO_NAME, "record", "-o", "shared/out", "--", "echo", "ran")
    assert_one_line(outcome, 125, "another user's file")
    assert not outcome.stdout


def test_a_command_run_as_another_user_has_nothing_of_ours(granted, folder):
    everything = TO_SAMPLE + TO_NAME + TO_CHANGE_USER + FOR_PROBES
    script = "cat /proc/self/status; echo fds: $(ls /proc/self/fd)"
    with open(folder / "profile", "w") as output:
        flags = ["-o", f"/dev/fd/{output.fileno()}", "--control", "socket", "--timeline"]
        command = ["record", *flags, "--symbols", "names", "--user", "nobody", "--", "sh", "-c"]
        outcome = granted.succeed(everything, *command, script, pass_fds=[output.fileno()])
    status = status_of(outcome.stdout)

    assert [int(status[name][0], 16) for name in SETS] == [0] * len(SETS)
    assert {*status["Uid"], *status["Gid"], *status["Groups"]} == {str(NOBODY)}
    assert status["fds"] == ["0", "1", "2", "3"], "the last is that of ls"


def test_any_other_command_has_what_its_caller_would_have_given_it(granted, cgroup):
    command = ["grep", "-E", "^(Cap|Uid|Gid|Groups|NoNewPrivs)", "/proc/self/status"]
    direct = cgroup.run(*granted.prefix(TO_SAMPLE + TO_NAME), *command).stdout
    flags = ["--symbols", "names", "-o", "out"]

    assert granted.succeed(TO_SAMPLE + TO_NAME, "record", *flags, "--", *command).stdout == direct
    assert bool(int(status_of(direct)["CapPrm"][0], 16)) == (granted.way == "ambient")


@pytest.mark.parametrize("granted", ["file"], indirect=True)
def test_file_capabilities_do_not_make_their_caller_root(granted):
    outcome = granted.run(TO_SAMPLE + TO_CHANGE_USER, "record", "--user", "root", "--", "id")
    assert_one_line(outcome, 125, "--user root", "sudo")


def test_the_environment_counts_only_if_the_caller_had_the_capabilities(granted):
    variables = {"STACKTAP_DEBUG": "1", "DEBUGINFOD_CACHE_PATH": "cache", "SUDO_UID": str(NOBODY)}
    command = ["record", "--symbols", "names", "-o", "out", "--", "env"]
    outcome = granted.succeed(TO_SAMPLE, *command, env=os.environ | variables)

    assert ("libbpf" in outcome.stderr) == (granted.way == "ambient")
    assert ("DEBUGINFOD_CACHE_PATH" in outcome.stdout) == (granted.way == "ambient")
    assert granted.read("out")


@pytest.mark.parametrize("granted", ["ambient"], indirect=True)
def test_debug_data_cannot_name_a_split_unit_that_its_owner_may_not_read(granted, folder):
    """The broker has CAP_DAC_READ_SEARCH, and so could read root's split unit."""
    compile_workload("twin", folder / "twin.o", "-c", "-g", "-gsplit-dwarf")
    sh(f"gcc -o program twin.o; chown {NOBODY} program; chmod 600 twin.dwo", folder)
    command = ["record", "-F", 999, "-o", "out", "--user-only", "--", folder / "program", 0.1]
    outcome = granted.succeed(TO_SAMPLE + TO_NAME + TO_CHANGE_USER, *command)

    samples = Profile(granted.read("out")).samples
    assert any("alpha_work" in s.names for s in samples) and "debug data" in outcome.stderr
    assert not any("burn" in sample.with_inlined for sample in samples)
