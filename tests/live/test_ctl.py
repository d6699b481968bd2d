"""Steering an agent, or a record, through its control socket."""

import contextlib
import os
import random
import shutil
import signal
import socket
import subprocess

import pytest

from support.agent import Agent, Control, read_windows
from support.harness import PATIENCE, STACKTAP, assert_one_line, let_work, wait_until
from support.pprof import Profile, total


@pytest.fixture
def agent(cgroup, folder, target):
    (folder / "out").mkdir()
    arguments = ["--cgroup", target.path, "-o", "out/%05d", "--interval", "1h", "-F", 999]
    return lambda *more: Agent(cgroup, folder, *arguments, *more)


@pytest.fixture(params=["agent", "record"])
def steered(request, agent, start, folder, target):
    """A control socket, the path of the profile, and a function that waits for the end."""
    if request.param == "agent":
        running = agent("--label", "phase=cold")
        path = folder / "out" / "00001"
        return running.ctl, path, running.finish
    ctl = Control(folder / "control")
    recording = start("--cgroup", target.path, "--control", ctl.path, "--label", "phase=cold")
    return ctl, recording.folder / "profile", recording.finish


def test_a_whole_session(steered, target, twins):
    ctl, path, finish = steered
    assert ctl.status().items() >= {"collecting": True, "has_data": False, "samples": 0}.items()
    alpha = target.start(twins[0], 100000)
    ctl.wait_for_more("samples", 50)

    ctl("pause")
    paused = ctl.status()
    let_work([alpha.pid], 0.1)
    assert paused.items() >= {"collecting": False, "paused": True, "has_data": True}.items()
    assert all(ctl.status()[key] == paused[key] for key in ("samples", "sampled_seconds"))
    for _ in range(2):
        assert total(ctl.snapshot().samples) == paused["samples"]

    ctl("clear")
    assert not ctl.status()["has_data"] and not ctl.snapshot().samples
    alpha.kill()
    alpha.wait()
    target.start(twins[1], 100000)

    counts, before = {}, paused["samples"]
    for phase in ("warm up", None):
        ctl("label", f"phase={phase or ''}")
        ctl("resume")
        ctl.wait_for_more("samples", 50)
        ctl("pause")
        counts[phase] = ctl.status()["samples"] - before
        before += counts[phase]

    ctl("stop")
    samples = Profile(path.read_bytes()).samples
    finish()
    assert total(samples) == sum(counts.values())
    for phase, count in counts.items():
        assert total(s for s in samples if s.labels.get("phase") == phase) == count
    functions = {name for sample in samples for name in sample.names}
    assert "gamma_work" in functions and "alpha_work" not in functions
    assert not ctl.path.exists()


def test_snapshots_while_sampling_take_nothing_away(agent, target, twins, folder):
    running = agent()
    target.start(twins[0], 100000)
    counts = []
    for _ in range(3):
        running.ctl.wait_for_more("samples", 20)
        counts.append(total(running.ctl.snapshot().samples))
    folded = running.ctl("snapshot", "--format", "folded", "-o", "-")
    running.ctl("pause")
    taken = running.ctl.status()["samples"]
    running.stop()

    assert counts == sorted(set(counts)) and ";alpha_work" in folded
    assert [total(window.samples) for window in read_windows(folder / "out")] == [taken]


def test_a_pause_lasts_across_windows_and_writes_no_empty_ones(agent, folder):
    running = agent("--interval", "100ms", "--keep-for", "1h")
    running.ctl("pause")
    wait_until(lambda: os.listdir(folder / "out"))

    # Pruning goes on at the end of each slot, which shows that slots are passing.
    def slot_passes():
        (folder / "out" / "00000").touch()
        os.utime(folder / "out" / "00000", (0, 0))
        wait_until(lambda: not (folder / "out" / "00000").exists())

    sampled = running.ctl.status()["sampled_seconds"]
    for _ in range(3):
        slot_passes()
    assert running.ctl.status()["sampled_seconds"] == sampled
    running.ctl("resume")
    running.ctl.wait_for_more("windows_written", 2)
    running.stop()
    assert all(window.duration > 1 for window in read_windows(folder / "out"))


def test_record_can_be_stopped_during_its_delay(start, folder, target):
    ctl = Control(folder / "control")
    recording = start("--cgroup", target.path, "--control", ctl.path, "--delay", "1h", wait=False)
    wait_until(lambda: ctl.attempt("status").returncode == 0)

    assert not ctl.status()["collecting"]
    assert_one_line(ctl.attempt("snapshot", "-o", folder / "early"), 1, "nothing")
    ctl("stop")
    assert not recording.finish().samples and not (folder / "early").exists()


def test_other_users_are_refused_whatever_the_mode(agent, folder):
    running = agent()
    program = shutil.copy(STACKTAP, folder)
    command = [program, "ctl", "--control", running.ctl.path, "stop"]

    def as_nobody():
        options = {"user": 65534, "group": 65534, "extra_groups": [], "timeout": PATIENCE}
        return subprocess.run(command, capture_output=True, text=True, **options)

    assert running.ctl.path.stat().st_mode & 0o777 == 0o600
    assert_one_line(as_nobody(), 1, "Permission denied", "sudo")
    running.ctl.path.parent.chmod(0o755)
    running.ctl.path.chmod(0o666)
    assert_one_line(as_nobody(), 1, "only root")
    assert running.ctl.status()["collecting"]


def test_a_socket_in_use_is_left_alone_and_a_stale_one_replaced(agent, cgroup, folder, target):
    def second(path):
        arguments = ["--cgroup", target.path, "-o", folder / "out" / "%d", "--control", path]
        return cgroup.run(STACKTAP, "agent", *arguments)

    first = agent()
    assert_one_line(second(first.ctl.path), 1, "in use", "--control")
    assert first.ctl.status()["pid"] == first.process.pid

    (folder / "file").write_text("mine")
    assert_one_line(second(folder / "file"), 1, "no socket")
    assert (folder / "file").read_text() == "mine" and not os.listdir(folder / "out")

    first.process.kill()
    first.finish(-signal.SIGKILL)
    assert_one_line(first.ctl.attempt("status"), 1, "nothing listens")
    third = agent()
    assert third.ctl.status()["pid"] == third.process.pid


@pytest.fixture
def connect():
    with contextlib.ExitStack() as stack:

        def connect(ctl, data=b""):
            client = stack.enter_context(socket.socket(socket.AF_UNIX))
            client.connect(str(ctl.path))
            client.settimeout(PATIENCE)
            client.sendall(data)
            return client

        yield connect


def test_silly_clients_get_an_answer_and_block_nobody(agent, connect):
    ctl = agent().ctl
    for _ in range(40):
        connect(ctl, b"sta")
    for request in (b"\n", b"\xff\0\n", b"x" * 4096, b"label pid=1\n", b"label x\n", b"stop it\n"):
        assert connect(ctl, request).recv(100).startswith(b"error "), request
    for request in (b"", b"status\n", b"snapshot\n"):
        connect(ctl, request).close()

    slow = connect(ctl, b"sta")
    assert ctl.status()["collecting"]
    slow.sendall(b"tus\n")
    assert slow.recv(100).startswith(b"ok\npid: ")


def test_clients_that_do_not_read_their_snapshots_block_nobody(agent, connect, target, twins):
    with socket.socket(socket.AF_UNIX) as probe:
        buffer_size = probe.getsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF)
    noise = (random.Random(n).randbytes(50000).hex() for n in range(buffer_size // 50000 + 3))
    running = agent(*(f"--label=key{n}={value}" for n, value in enumerate(noise)))
    target.start(twins[0], 100000)
    running.ctl.wait_for_more("samples", 1)

    clients = [connect(running.ctl, b"snapshot\n") for _ in range(4)]
    assert [client.recv(3) for client in clients] == [b"ok\n"] * 4
    running.ctl.wait_for_more("samples", 100)
    assert_one_line(running.ctl.attempt("snapshot", "-o", "/dev/null"), 1, "too many snapshots")
    clients[0].close()
    wait_until(lambda: running.ctl.attempt("snapshot", "-o", "/dev/null").returncode == 0)
    running.stop()


def test_labels_have_a_limit(agent):
    ctl = agent(*(f"--label=key{n}=old" for n in range(64))).ctl

    assert_one_line(ctl.attempt("label", "more=1"), 1, "too many labels")
    ctl("label", "key0=new")
    ctl("label", "key1=")
    ctl("label", "more=1")
