"""When a capture starts and stops, the command that it runs, and what it leaves behind."""

import os
import pwd
import re
import select
import signal
import subprocess
import time
from pathlib import Path

import pytest

from support.harness import STACKTAP, assert_one_line, wait_until
from support.pprof import Profile, total

pytestmark = pytest.mark.names_only


@pytest.fixture
def busy(twins, cgroup):
    return ["-p", cgroup.start(twins[0], 1000).pid]


def test_duration(record, busy):
    before = time.time_ns()
    profile = record(*busy, "-d", "1s200ms").profile
    assert before <= profile.time <= profile.time + 1.2e9 <= profile.time + profile.duration
    assert profile.time + profile.duration <= time.time_ns()


@pytest.mark.parametrize("limit", [1, 777])
def test_max_samples_is_exact(record, workload, cgroup, limit):
    process = cgroup.start(workload("threads"), 1000)
    assert total(record("-p", process.pid, "--max-samples", limit, "-d", "1h").samples) == limit


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_signal_writes_the_profile_and_exits_0(start, twins, cgroup, how):
    target = cgroup.child("target")
    capture = start("--cgroup", target.path)
    target.run(twins[0], 0.3)
    assert total(capture.stop(how).having("alpha_work")) >= 200


def test_delay_comes_before_sampling_and_the_ready_signal(start, twins, folder):
    os.mkfifo(folder / "go")
    before = time.time_ns()
    script = f"echo early; cat {folder}/go; {twins[1]} 0.3"
    capture = start("--delay", "1s", "--", "sh", "-c", script)
    assert time.time_ns() - before >= 1e9
    wait_until(lambda: (capture.folder / "stdout").read_text() == "early\n")
    (folder / "go").write_text("")
    result = capture.finish()

    assert result.profile.time - before >= 1e9 and total(result.having("gamma_work")) >= 200


def bpf_ids(pid):
    """The programs and maps that a process holds, as (kind, id)."""
    found = set()
    for info in Path(f"/proc/{pid}/fdinfo").iterdir():
        try:
            found |= set(re.findall(r"^(prog|map)_id:\s+(\d+)", info.read_text(), re.M))
        except FileNotFoundError:
            continue
    return found


def test_stopping_during_the_delay_gives_an_empty_profile(start, busy):
    capture = start(*busy, "--delay", "1h", wait=False)
    wait_until(lambda: bpf_ids(capture.process.pid))
    assert not select.select([capture.ready], [], [], 0.3)[0]
    assert not capture.stop().samples


def test_ready_fd_is_closed_and_not_inherited(start):
    capture = start("--delay", "100ms", "--", "cat", stdin=subprocess.PIPE)
    assert os.read(capture.ready, 1) == b""
    capture.process.stdin.close()
    capture.finish()


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGKILL])
def test_nothing_stays_in_the_kernel(start, how):
    """Not even while the command lives on."""
    capture = start("--", "cat", stdin=subprocess.PIPE)
    held = bpf_ids(capture.process.pid)

    def loaded():
        commands = (["bpftool", kind, "show", "id", number] for kind, number in held)
        return sum(not subprocess.run(c, capture_output=True).returncode for c in commands)

    assert {kind for kind, _ in held} == {"prog", "map"} and loaded() == len(held)
    capture.process.send_signal(how)
    wait_until(lambda: not loaded())


@pytest.mark.parametrize(("script", "status"), [("exit 0", 0), ("exit 7", 7), ("kill $$", 143)])
def test_exit_status_is_the_commands(start, script, status):
    start("--", "sh", "-c", script).finish(status)


def test_exit_status_survives_an_ignored_sigchld(start):
    start("--", "sh", "-c", "exit 7", prefix=["env", "--ignore-signal=CHLD"]).finish(7)


@pytest.mark.parametrize("ending", ["duration", "signal"])
def test_profile_is_written_while_the_command_goes_on(start, ending):
    flags = ["-d", "200ms"] if ending == "duration" else []
    capture = start(*flags, "--", "sh", "-c", "cat; exit 3", stdin=subprocess.PIPE)
    if ending == "signal":
        capture.process.terminate()
    wait_until(lambda: "Waiting for sh" in (capture.folder / "stderr").read_text())

    assert Profile((capture.folder / "profile").read_bytes()) and capture.process.poll() is None
    capture.process.stdin.close()
    capture.finish(3)


def test_command_that_cannot_run_harms_no_file(cgroup, folder):
    output = folder / "old"
    output.write_text("precious")
    record = [STACKTAP, "record", "-o", output]

    assert_one_line(cgroup.run(*record, "--", folder / "absent"), 127, "absent")
    assert_one_line(cgroup.run(*record, "--", output), 126, "Permission denied")
    assert_one_line(cgroup.run(*record, "--cgroup", "absent", "--", "true"), 125, "absent")
    assert_one_line(cgroup.run(*record, "--user", "no such", "--", "true"), 125, "no such")
    assert output.read_text() == "precious" and os.listdir(folder) == ["old"]


def test_command_runs_as_the_user_with_no_capabilities(record):
    nobody = pwd.getpwnam("nobody")
    status = record("--user", "nobody", "--", "cat", "/proc/self/status").stdout
    fields = dict(line.partition(":")[::2] for line in status.splitlines())

    assert fields["Uid"].split() == [str(nobody.pw_uid)] * 4
    assert fields["Gid"].split() == [str(nobody.pw_gid)] * 4 and "0" not in fields["Groups"].split()
    assert int(fields["CapPrm"], 16) == 0


def test_command_inherits_nothing_of_ours(record, cgroup):
    limit = ["prlimit", "--nofile=1000:2000"]
    for command in (
        ["grep", "-E", "Sig(Blk|Ign)", "/proc/self/status"],
        ["grep", "open files", "/proc/self/limits"],
        ["ls", "/proc/self/fd"],
    ):
        assert record("--", *command, prefix=limit).stdout == cgroup.run(*limit, *command).stdout
