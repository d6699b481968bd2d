"""Too few descriptors, no room on the disk, nowhere to print, no patience, and a crowd."""

import contextlib
import os
import resource
import select
import shutil
import signal
import socket
import subprocess
import time
from collections import Counter
from functools import partial

import pytest

from support.agent import Agent, read_windows
from support.debug_data import split
from support.faults import NO_DESCRIPTORS, confirmed, judge_shortage, sample
from support.harness import PATIENCE, STACKTAP, assert_one_line, cpu_seconds, wait_until
from support.pprof import Profile, total
from support.receiver import Receiver
from support.scenes import SCENES
from support.serving import Server
from support.tracing import TraceProfile


def limit_descriptors(process, spare=0):
    """Leaves it those that it has, and `spare` more."""
    used = set(map(int, os.listdir(f"/proc/{process.pid}/fd")))
    unused = sorted(set(range(len(used) + spare + 1)) - used)[spare]
    resource.prlimit(process.pid, resource.RLIMIT_NOFILE, (unused, unused))


@pytest.mark.parametrize("name", SCENES)
def test_too_few_descriptors(stage, name):
    scene = stage(name)
    clean = scene.run()

    def verdict(clean, **how):
        return judge_shortage(scene.run(**how), clean, NO_DESCRIPTORS)

    hard = [f"{limit}:{limit}" for limit in sample(range(5, 90), 3, name)]
    ways = [{"prefix": ["prlimit", f"--nofile={limits}"]} for limits in ("4:4", "8:", *hard)]
    ways.append({"meanwhile": limit_descriptors})
    kinds = Counter(confirmed(partial(verdict, **how), scene.run, clean) for how in ways)
    print(f"limits on descriptors: {dict(kinds)}")
    assert kinds["clear error"]


def test_agent_recovers_when_descriptors_return(stage, cgroup, folder):
    scene = stage("cpu")
    flags = ["-F", 999, "--user-only", "--tid", scene.target.pid, "--interval", "200ms"]
    agent = Agent(cgroup, folder, *flags, "-o", scene.out / "%05d")
    limits = resource.prlimit(agent.process.pid, resource.RLIMIT_NOFILE)
    resource.prlimit(agent.process.pid, resource.RLIMIT_NOFILE, (10, limits[1]))
    wait_until(lambda: scene.work() or "windows are lost" in agent.stderr)

    # Long enough for each of its regular looks at the machine.
    goal = cpu_seconds(scene.target.pid) + 0.7
    wait_until(lambda: scene.work() or cpu_seconds(scene.target.pid) >= goal)
    resource.prlimit(agent.process.pid, resource.RLIMIT_NOFILE, limits)

    def has_whole_stacks():
        assert agent.process.poll() is None, agent.stderr
        scene.work()
        samples = (sample for window in read_windows(scene.out) for sample in window.samples)
        return any(sample.user[-3:] == ["main", "s_round", "s_work"] for sample in samples)

    wait_until(has_whole_stacks)
    lost = agent.ctl.status()["windows_lost"]
    agent.stop()
    assert lost and int(max(os.listdir(scene.out))) == len(read_windows(scene.out)) + lost
    assert "Too many open files" in agent.stderr


def test_clients_are_turned_away_rather_than_kept_waiting(cgroup, target, folder):
    server = Server(cgroup, folder, "--cgroup", target.path)
    limits = resource.prlimit(server.process.pid, resource.RLIMIT_NOFILE)
    highest = max(map(int, os.listdir(f"/proc/{server.process.pid}/fd")))
    resource.prlimit(server.process.pid, resource.RLIMIT_NOFILE, (highest + 1, limits[1]))

    # Silent clients take the gaps between its descriptors, and the first without one is told.
    with contextlib.ExitStack() as stack:
        clients = [stack.enter_context(server.connect()) for _ in range(10)]
        answer = wait_until(lambda: select.select(clients, [], [], 0)[0])[0].recv(4096)
        assert answer.startswith(b"HTTP/1.1 503") and b"ulimit -n" in answer
        assert_one_line(server.ctl.attempt("status"), 1, "ulimit -n")
    resource.prlimit(server.process.pid, resource.RLIMIT_NOFILE, limits)
    assert server.ctl.status() and server.get("/healthz").status == 200


def test_resuming_needs_no_free_descriptor(cgroup, target, folder):
    """The one that is left goes to the request."""
    agent = Agent(cgroup, folder, "--cgroup", target.path, "--interval", "1h", "-o", "%05d")
    wait_until(lambda: agent.ctl.status()["collecting"])
    agent.ctl("pause")
    limit_descriptors(agent.process, spare=1)
    agent.ctl("resume")
    assert agent.ctl.status()["collecting"]


def test_counters_do_not_touch_the_spool(stage, cgroup, folder):
    """So its disk cannot hold up the loop. A request's own descriptor is all that they get here."""
    scene = stage("cpu")
    with Receiver() as down:
        flags = ["-F", 999, "--user-only", "-p", scene.target.pid, "-o", scene.out / "%05d"]
        flags += ["--interval", "100ms", "--push", down.url, "--spool", "spool"]
        agent = Agent(cgroup, folder, *flags, prefix=["env", "no_proxy=*"])
        wait_until(lambda: scene.work() or agent.ctl.status()["pyroscope_samples_waiting"])
        agent.ctl("pause")
        taken = agent.ctl.status()["samples"]
        wait_until(lambda: agent.ctl.status()["pyroscope_samples_waiting"] == taken)
        limit_descriptors(agent.process, spare=1)
        wait_until(lambda: agent.ctl.status()["pyroscope_samples_waiting"] == taken)


@pytest.mark.parametrize("name", ["cpu", "timeline", "trace", "agent"])
def test_disk_fills_under_every_kind_of_output(stage, request, name):
    scene = stage(name)
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=1m", "tmpfs", scene.out], check=True)
    request.addfinalizer(lambda: subprocess.run(["umount", "--lazy", scene.out], check=True))
    with open(os.open(scene.out, os.O_TMPFILE | os.O_WRONLY), "wb", buffering=0) as filler:
        outcome = scene.run(
            meanwhile=lambda _: filler.write(bytes(shutil.disk_usage(scene.out).free))
        )

    assert outcome.status in (1, 125) and not scene.new_files()
    assert outcome.errors and all("No space left" in line for line in outcome.errors)
    if name == "agent":
        assert outcome.stderr.count("(unwritten): cannot write to the spool: No space left") == 2
        assert {path.name for path in scene.out.glob("spool/*/*")} == {"lock"}


@pytest.mark.parametrize("name", ["cpu", "trace", "ctl"])
def test_file_size_limit(stage, name):
    scene = stage(name)
    outcome = scene.run(prefix=["prlimit", "--fsize=150"])
    assert outcome.status == 1 and "File too large" in outcome.errors[0]
    assert "p.pb.gz" not in scene.new_files()


@pytest.fixture(params=["closed", "unread"])
def run_without(request, cgroup, folder):
    """Runs stacktap with those of its streams closed, or leading into a pipe that nobody reads."""
    reader, writer = os.pipe()
    os.close(reader)

    def run(streams, *arguments):
        if request.param == "unread":
            pipes = {("stdout", "stderr")[fd - 1]: writer for fd in streams if fd}
            return cgroup.run(STACKTAP, *arguments, cwd=folder, **pipes)
        script = 'exec "$@" ' + " ".join(f"{fd}>&-" for fd in streams)
        return cgroup.run("sh", "-c", script, "sh", STACKTAP, *arguments, cwd=folder)

    yield run
    os.close(writer)


def test_files_need_no_streams(run_without, workload, folder, target):
    sampling = ["-F", 999, "--user-only", "--symbols", "names"]
    busy = target.start(workload("twin"), 1000)
    sampling += ["-p", busy.pid]
    for command in (
        ["record", *sampling, "--max-samples", 20, "-o", "record"],
        ["agent", *sampling, "--control", "socket", "-d", "100ms", "--count", 1, "-o", "agent%d"],
        ["report", "record", "-o", "report"],
    ):
        assert run_without([0, 1, 2], *command).returncode == 0, command
    assert Profile((folder / "agent1").read_bytes())
    for name in ("record", "report"):
        assert total(Profile((folder / name).read_bytes()).samples) == 20


def test_trace_saves_its_file_before_it_fails_to_print(run_without, calls, folder):
    done = run_without([1], "trace", "-o", "p", "t_outer", "--", calls, "loops", 1)
    assert done.returncode == 125 and "cannot write the table" in done.stderr
    assert TraceProfile((folder / "p").read_bytes()).calls() == {"t_outer": 4}


def test_answer_that_cannot_be_printed_is_a_failure(run_without, stage):
    """Like any filter, these two end in silence when their reader has gone."""
    scene = stage("ctl")
    scene.run()
    for command in (
        ["ctl", "--control", scene.control.path, "status"],
        ["ctl", "--control", scene.control.path, "snapshot", "-o", "-"],
        ["report", scene.out / "p.pb.gz"],
    ):
        done = run_without([1], *command)
        is_told = done.returncode == 1 and "Bad file descriptor" in done.stderr
        assert is_told or done.returncode == -signal.SIGPIPE, done


def test_further_interrupt_cuts_naming_short(start, target, workload, folder):
    program, _ = split(workload("twin", "-static"), folder)
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.settimeout(PATIENCE)
        url = f"http://127.0.0.1:{server.getsockname()[1]}"
        flags = ["--user-only", "--debuginfod", url, "--debuginfod-timeout", "1h"]
        prefix = ["env", "no_proxy=*", f"DEBUGINFOD_CACHE_PATH={folder}/cache"]
        busy = target.start(program, 1000)
        capture = start("-p", busy.pid, "--max-samples", 100, *flags, prefix=prefix)
        with server.accept()[0]:
            busy.kill()
            began = time.monotonic()
            wait_until(
                lambda: (
                    capture.process.send_signal(signal.SIGINT) or capture.process.poll() is not None
                )
            )
            assert time.monotonic() - began >= 1, "signals in quick succession are one request"
    result = capture.finish()

    assert "naming was interrupted" in result.stderr and total(result.samples) == 100
    assert total(s for s in result.samples if s.names[-1].startswith("program+0x")) >= 50


def test_twenty_captures_at_once(start, target, twins):
    flags = ["--cgroup", target.path, "--user-only", "--symbols", "names"]
    captures = [start(*flags, wait=False) for _ in range(20)]
    for capture in captures:
        assert select.select([capture.ready], [], [], PATIENCE)[0]
    target.run(twins[0], 0.6)
    target.run(twins[1], 0.3)
    for capture in captures:
        capture.process.send_signal(signal.SIGINT)
    for result in [capture.finish() for capture in captures]:
        assert not result.lost
        assert total(result.having("alpha_work")) == pytest.approx(600, rel=0.33)
        assert total(result.having("gamma_work")) == pytest.approx(300, rel=0.33)
