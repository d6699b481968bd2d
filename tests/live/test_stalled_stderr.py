"""A reader of stderr that has stopped reading stops nothing else."""

import contextlib
import fcntl
import os
import select
import signal
import socket
import subprocess
import termios
import time

import pytest

from support.agent import Control
from support.harness import PATIENCE, STACKTAP, let_work, wait_until
from support.pprof import Profile, total
from support.receiver import Receiver

CONTROL_L = b"\f"


class Stalled:
    """`writer` blocks, and takes nothing until resume()."""

    def __init__(self, kind):
        if kind == "terminal":
            self.reader, self.writer = os.openpty()
            termios.tcflow(self.writer, termios.TCOOFF)
            return
        ends = os.pipe() if kind == "pipe" else [end.detach() for end in socket.socketpair()]
        self.reader, self.writer = ends
        os.set_blocking(self.writer, False)
        with contextlib.suppress(BlockingIOError):
            while True:
                os.write(self.writer, bytes(4096))
        os.set_blocking(self.writer, True)

    def resume(self):
        if os.isatty(self.writer):
            termios.tcflow(self.writer, termios.TCOON)

    def read_until(self, words):
        text = b""
        while words not in text:
            assert select.select([self.reader], [], [], PATIENCE)[0], text
            text += os.read(self.reader, 2**20).replace(b"\0", b"")
        return text


@pytest.fixture
def stall():
    with contextlib.ExitStack() as stack:

        def make(kind="pipe"):
            stalled = Stalled(kind)
            stack.callback(os.close, stalled.reader)
            stack.callback(os.close, stalled.writer)
            return stalled

        yield make


@pytest.fixture
def launch(cgroup, target, folder):
    """Starts a command, and waits until it is sampling."""

    def start(command, *flags, **streams):
        ready, write_end = os.pipe()
        aim = [] if command == "trace" else ["--cgroup", target.path]
        words = [STACKTAP, command, *aim, "--ready-fd", write_end, *flags]
        env = os.environ | {"TERM": "xterm", "no_proxy": "*"}
        process = cgroup.start(*words, cwd=folder, env=env, pass_fds=[write_end], **streams)
        os.close(write_end)
        with open(ready, "rb") as pipe:
            assert select.select([pipe], [], [], PATIENCE)[0] and pipe.read() == b"\n"
        return process

    return start


@pytest.mark.parametrize("kind", ["pipe", "socket", "terminal"])
def test_the_agent_drops_messages_and_goes_on(launch, stall, folder, kind):
    stalled, ctl, out = stall(kind), Control(folder / "control"), folder / "out"
    out.mkdir()
    flags = ["--control", ctl.path, "--interval", "100ms", "-o", "out/%d", "--listen", 0]
    launch("agent", *flags, stderr=stalled.writer)
    assert ctl.status()["messages_dropped"] >= 1, "the address that it listens on"

    out.rename(folder / "away")
    ctl.wait_for_more("windows_lost", 1)
    (folder / "away").rename(out)
    ctl.wait_for_more("windows_written", 2)
    dropped = int(ctl.status()["messages_dropped"])
    assert dropped >= 3 and not fcntl.fcntl(stalled.writer, fcntl.F_GETFL) & os.O_NONBLOCK

    stalled.resume()
    while select.select([stalled.reader], [], [], 0)[0]:
        os.read(stalled.reader, 2**20)
    out.rename(folder / "away")
    assert b"messages dropped: %d" % dropped in stalled.read_until(b"cannot write to out/")


@pytest.mark.parametrize("status", [0, 1])
def test_the_agent_obeys_sigterm_even_with_an_error_to_tell(launch, stall, folder, status):
    (folder / "out").mkdir()
    flags = ["--control", "control", "-o", "out/%d", "--listen", 0]
    agent = launch("agent", *flags, stderr=stall().writer)
    if status:
        (folder / "out").rename(folder / "away")
    agent.send_signal(signal.SIGTERM)
    assert agent.wait(PATIENCE) == status


def test_a_sender_goes_on_and_its_messages_are_counted(launch, stall, target, folder, twins):
    target.start(twins[0], 100000)
    ctl = Control(folder / "control")
    with Receiver() as server:
        flags = ["--control", ctl.path, "--interval", "100ms", "--spool", "spool", "-F", 999]
        agent = launch("agent", *flags, "--push", server.url, stderr=stall().writer)
        wait_until(lambda: ctl.status()["messages_dropped"])
        server.open()
        ctl.wait_for_more("pyroscope_samples_sent", 1)
        ctl("stop")
    assert agent.wait(PATIENCE) == 0


@pytest.mark.parametrize("kind", ["pipe", "terminal"])
def test_record_samples_on_and_obeys_sigterm(launch, stall, target, folder, twins, kind):
    busy, ctl = target.start(twins[0], 100000), Control(folder / "control")
    flags = ["--control", ctl.path, "--symbols", "names", "-o", "profile"]
    record = launch("record", *flags, stderr=stall(kind).writer)
    ctl.wait_for_more("samples", 10)
    busy.kill()
    record.send_signal(signal.SIGTERM)
    assert record.wait(PATIENCE) == 0
    assert total(Profile((folder / "profile").read_bytes()).samples) >= 10


def test_records_summary_waits_for_a_slow_reader(launch, stall, folder):
    stalled = stall()
    record = launch("record", "-d", "100ms", "-o", "profile", stderr=stalled.writer)
    wait_until((folder / "profile").exists)
    time.sleep(0.2)
    text = stalled.read_until(b"Wrote profile")
    assert b"0 samples in" in text and b"dropped" not in text and record.wait(PATIENCE) == 0


def test_top_obeys_sigterm_on_a_stopped_terminal(launch, stall, target, twins):
    busy, terminal = target.start(twins[0], 100000), stall("terminal")
    modes = termios.tcgetattr(terminal.writer)
    terminal.resume()
    streams = dict.fromkeys(["stdin", "stdout", "stderr"], terminal.writer)
    top = launch("top", "--interval", "100ms", **streams)
    terminal.read_until(b"stacktap top")
    termios.tcflow(terminal.writer, termios.TCOOFF)
    let_work([busy.pid], 0.5)
    top.send_signal(signal.SIGTERM)
    assert top.wait(PATIENCE) == 0 and termios.tcgetattr(terminal.writer) == modes


def test_top_outlasts_a_terminal_that_fills_in_the_middle_of_a_redraw(launch, stall, folder):
    terminal = stall("terminal")
    terminal.resume()
    termios.tcsetwinsize(terminal.writer, (50, 200))
    streams = dict.fromkeys(["stdin", "stdout", "stderr"], terminal.writer)
    top = launch("top", "--interval", "100ms", "-o", "p", **streams)

    def redraw_until_full():
        os.write(terminal.reader, CONTROL_L)
        return not select.select([], [terminal.writer], [], 0)[1]

    wait_until(redraw_until_full)
    top.send_signal(signal.SIGTERM)
    assert top.wait(PATIENCE) == 0 and (folder / "p").exists()


def test_trace_obeys_sigterm_on_a_stopped_terminal(launch, stall, target, twins):
    busy = target.start(twins[0], 100000)
    streams = {"stdout": subprocess.DEVNULL, "stderr": stall("terminal").writer}
    trace = launch("trace", "main", "-p", busy.pid, **streams)
    trace.send_signal(signal.SIGTERM)
    assert trace.wait(PATIENCE) == 0


@pytest.mark.parametrize(
    ("command", "words"),
    [
        ("report missing", b"missing"),
        ("record -- ./missing", b"cannot run ./missing"),
        ("agent --control control -o missing/%d", b"cannot write to missing/"),
    ],
)
def test_a_final_error_waits_for_a_slow_reader(cgroup, folder, stall, command, words):
    stalled = stall()
    process = cgroup.start(STACKTAP, *command.split(), cwd=folder, stderr=stalled.writer)

    def is_waiting():
        with open(f"/proc/{process.pid}/stat") as stat:
            before = stat.read()
        time.sleep(1)
        with open(f"/proc/{process.pid}/stat") as stat:
            return stat.read() == before

    wait_until(is_waiting)
    assert process.poll() is None
    assert stalled.read_until(b"\n").count(words) == 1 and process.wait(PATIENCE) != 0
