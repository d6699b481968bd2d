"""The agent's windows, and their files."""

import calendar
import itertools
import os
import random
import re
import signal
import socket
import subprocess
import time

import pytest

from support.agent import INDEX, Agent, read_windows
from support.harness import ROOT, STACKTAP, assert_one_line, let_work, task_status, wait_until
from support.pprof import Profile, total

QUICK = ["--interval", "100ms"]


@pytest.fixture
def busy(target, workload):
    return target.start(workload("twin", "-g", "-DNAME=alpha_work"), 100000)


@pytest.fixture
def agent(cgroup, folder, target, out):
    def begin(*arguments, pattern="%05d"):
        return Agent(cgroup, folder, "--cgroup", target.path, "-o", out / pattern, *arguments)

    return begin


def names(folder):
    return sorted(os.listdir(folder))


def numbered(first, last):
    return [f"{number:05}" for number in range(first, last + 1)]


def samples_of(windows):
    return [sample for window in windows for sample in window.samples]


@pytest.mark.slow
def test_sixty_windows_add_up_to_the_cpu_time(agent, target, workload, out):
    program = workload("twin", "-g", "-DNAME=alpha_work")
    running = agent("--interval", "1s", "-F", 999)
    burner = target.start(program, 100000)
    wait_until(lambda: (out / "00060").exists())
    burner.kill()
    _, _, usage = os.wait4(burner.pid, 0)
    running.ctl("pause")
    status = running.ctl.status()
    running.stop()

    windows = read_windows(out)
    sampled = sum(sample.nanoseconds for sample in samples_of(windows)) / 1e9
    print(f"sampled {sampled:.3f}s of {usage.ru_utime + usage.ru_stime:.3f}s")
    assert sampled == pytest.approx(usage.ru_utime + usage.ru_stime, rel=0.03)
    assert total(samples_of(windows)) == status["samples"]
    assert names(out) == numbered(1, len(windows))
    for window, following in itertools.pairwise(windows):
        assert following.time == pytest.approx(window.time + window.duration, abs=0.5e9)


def test_defaults_and_sigterm_writes_the_open_window(agent, busy, out):
    before = time.time()
    running = agent("--interval", "1h", pattern="{host}-{time}-100%%.pb.gz")
    running.ctl.wait_for_more("samples", 5)
    assert not names(out)
    running.stop()

    ((name,), (window,)) = names(out), read_windows(out)
    stamp = re.fullmatch(rf"{re.escape(socket.gethostname())}-(\w+)-100%\.pb\.gz", name)[1]
    assert (
        int(before)
        <= calendar.timegm(time.strptime(stamp, "%Y%m%dT%H%M%SZ"))
        == window.time // 10**9
    )
    assert window.period == 10**9 // 19 and total(window.samples) >= 5
    assert all({"pid", "tid"}.isdisjoint(s.labels) and s.labels["process"] for s in window.samples)
    frames = [frame for frame in window.locations if frame.name == "alpha_work"]
    assert frames and all(frame.chain == [("alpha_work", "", 0)] for frame in frames)
    assert (out / name).stat().st_mode & 0o777 == 0o600
    assert not running.stderr and not running.ctl.path.exists()


def test_a_duty_cycle_stops_the_clocks_between_windows(agent, busy, out):
    running = agent("--interval", "1h", "--duration", "300ms", "-F", 999)
    wait_until(lambda: running.ctl.status()["windows_written"])
    resting = running.ctl.status()
    let_work([busy.pid], 0.1)

    assert not resting["collecting"] and not resting["paused"]
    assert running.ctl.status() == resting
    assert total(running.ctl.snapshot().samples) == resting["samples"]
    running.stop()
    assert [total(window.samples) for window in read_windows(out)] == [resting["samples"]]


def test_count_ends_a_duty_cycle(agent, out):
    agent("--interval", "300ms", "--duration", "150ms", "--count", 3).finish()

    assert names(out) == numbered(1, 3)


def test_slots_missed_while_stopped_are_skipped(agent, busy, out):
    running = agent(*QUICK)
    running.process.send_signal(signal.SIGSTOP)
    wait_until(lambda: task_status(running.process.pid)[0] == "T")
    time.sleep(1)  # the overrun itself
    running.process.send_signal(signal.SIGCONT)
    wait_until(lambda: running.ctl.status()["windows_skipped"] >= 8)
    running.stop()

    windows = read_windows(out)
    assert max(window.duration for window in windows) >= 1e9
    assert len(windows) <= (time.time_ns() - windows[0].time) / 1e8 - 8 + 3


def test_it_ends_with_the_processes_that_it_was_given(agent, busy):
    running = agent(*QUICK, "-p", busy.pid)
    running.ctl.wait_for_more("windows_written", 1)
    busy.kill()
    busy.wait()
    running.finish()


def test_a_restart_counts_on_and_prunes_only_its_own(agent, out):
    others = {"00002.bak": b"a copy", "3": b"no padding", "notes": b"mine"}
    for name, content in others.items():
        (out / name).write_bytes(content)
    agent(*QUICK, "--count", 3).finish()
    third = (out / "00003").read_bytes()
    agent(*QUICK, "--count", 2, "--keep", 3).finish()

    assert names(out) == sorted([*numbered(3, 5), *others])
    assert {name: (out / name).read_bytes() for name in others} == others
    assert (out / "00003").read_bytes() == third


@pytest.mark.parametrize(
    "limit", [("--keep-for", "1d"), ("--max-size", "100K")], ids=["age", "size"]
)
def test_age_and_size_limits(agent, out, limit):
    for name, hours in ("00001", 25), ("00002", 20):
        (out / name).write_bytes(bytes(60000))
        os.utime(out / name, (0, time.time() - hours * 3600))
    agent(*QUICK, "--count", 1, *limit).finish()

    assert names(out) == numbered(2, 3)


def test_a_time_that_is_taken_is_not_overwritten(agent, out):
    now = int(time.time())
    taken = [time.strftime("%Y%m%dT%H%M%SZ", time.gmtime(now + n)) for n in range(700)]
    for name in taken:
        (out / name).touch()
    agent(pattern="{time}").stop()

    index, *old, new = names(out)
    assert index == INDEX
    assert old == taken and not any((out / name).read_bytes() for name in old)
    assert Profile((out / new).read_bytes()).time >= now * 1e9


def test_kill_9_leaves_only_whole_files(agent, target, workload, out):
    """Windows of many stacks, so that a good part of the time goes to writing them."""
    target.start(workload("maze", "-DNAME=alpha", name="alpha"), 1000)
    moments, seen = random.Random(5), {}
    for _ in range(6):
        running = agent(*QUICK, "-F", 4999)
        wait_until((out / f"{len(seen) + 1:05}").exists)
        time.sleep(moments.uniform(0, 0.15))
        running.process.kill()
        running.finish(-signal.SIGKILL)

        assert all((out / name).read_bytes() == content for name, content in seen.items())
        seen = {name: (out / name).read_bytes() for name in names(out)}

    assert list(seen) == numbered(1, len(seen))
    assert any([Profile(content).samples for content in seen.values()])


def fill(disk):
    with pytest.raises(OSError, match="No space"):
        (disk / "filler").write_bytes(bytes(8 << 20))


@pytest.fixture
def small_disk(out):
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=4m", "tmpfs", out], check=True)
    yield out
    subprocess.run(["umount", "--lazy", out], check=True)


def test_a_full_disk_loses_only_its_own_windows(agent, busy, small_disk):
    running = agent("--interval", "200ms")
    running.ctl.wait_for_more("windows_written", 1)
    fill(small_disk)
    running.ctl.wait_for_more("windows_lost", 3)
    (small_disk / "filler").unlink()
    running.ctl.wait_for_more("windows_written", 2)
    lost = int(running.ctl.status()["windows_lost"])
    running.stop()

    assert int(names(small_disk)[-1]) == len(read_windows(small_disk)) + lost
    complaint, recovery = running.stderr.splitlines()
    assert str(small_disk) in complaint and "No space left" in complaint
    assert recovery.endswith(f"again. Windows lost meanwhile: {lost}.")


def test_it_starts_on_a_full_disk_and_fails_if_the_last_window_is_lost(agent, small_disk):
    fill(small_disk)
    running = agent()
    assert_one_line(running.ctl.attempt("stop"), 1, "failure")
    running.finish(1)

    assert "No space left" in running.stderr and names(small_disk) == ["filler"]


def test_pruning_makes_room_on_a_full_disk(agent, small_disk):
    (small_disk / "00001").write_bytes(bytes(100000))
    (small_disk / "00002").touch()
    fill(small_disk)
    agent(*QUICK, "--count", 1, "--max-size", "50K").finish()

    assert names(small_disk) == [*numbered(2, 3), "filler"]


def test_a_stuck_disk_does_not_stall_sampling(agent, busy, cgroup, out):
    running = agent(*QUICK, "-F", 999)
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    server = cgroup.start(
        "/usr/bin/python3", ROOT / "tests/support/fuse.py", out, STACKTAP, **pipes
    )
    assert server.stdout.readline() == b"mounted\n"
    try:
        os.write(server.stdin.fileno(), b"stalled\n")
        assert server.stdout.readline() == b"stalled\n"
        wait_until(lambda: "does not answer" in running.stderr)
        running.ctl.wait_for_more("samples", 100)
    finally:
        server.kill()
        subprocess.run(["umount", "--lazy", "--no-canonicalize", out], check=True)

    def caught_up():
        now = running.ctl.status()
        return now["windows_finished"] == now["windows_written"] + now["windows_lost"] and now

    running.ctl("pause")
    status = wait_until(caught_up)
    running.ctl("resume")
    running.stop()
    assert status["windows_lost"] and not status["samples_lost"]
    assert int(names(out)[-1]) == len(read_windows(out)) + status["windows_lost"]


def test_flags_win_over_the_config_file(cgroup, folder, target, busy, out):
    (folder / "conf").write_bytes(
        "\ufeff# Saved on Windows\r\n\r\n"
        f'output = "{out}/# %d"  # quoted\r\n'
        f"\tcgroup\t=\t{target.path}\r\n"
        "frequency\u00a0= 5\r\nkeep-label=pid\r\nuser-only = Yes\r\n"
        "label = from=file\r\nlabel = also=file".encode()
    )
    running = Agent(cgroup, folder, "--config", "conf", "-F", 500, "--label", "from=flag")
    running.ctl.wait_for_more("samples", 5)
    running.stop()

    window = Profile((out / "# 1").read_bytes())
    assert window.period == 10**9 // 500 and not any(sample.kernel for sample in window.samples)
    labels = {(s.labels["from"], s.labels.get("also"), s.labels["pid"]) for s in window.samples}
    assert labels == {("flag", None, busy.pid)}
