"""The spool is bounded, private and whole, and outlives the agent."""

import fcntl
import os
import random
import resource
import signal
import struct
import subprocess
import time
import zlib

import pytest

from support.harness import BUILD, PATIENCE, assert_one_line, wait_until
from support.pushing import NO_PROXY, Window, driver_command, is_alive, window_of

MIB = 2**20


def leave_in_spool(push, closed, *windows, protocol="pyroscope"):
    pusher = push(closed, protocol=protocol)
    for window in windows:
        pusher.spool_up(window)
    pusher.finish()
    return pusher.entries()


def bulky_window(service, size):
    """Random names, which gzip leaves at about `size` bytes."""
    chance = random.Random(service)
    stack = [chance.randbytes(size // 16).hex() for _ in range(14)]
    return Window().sample(stack, 1, process=service)


def test_what_is_left_is_sent_in_order_after_a_restart(push, closed, server, protocol):
    windows = window_of(a=1, b=2), window_of(c=4)
    assert len(leave_in_spool(push, closed, *windows, protocol=protocol)) == 3
    pusher = push(server, protocol=protocol)
    assert pusher.settle(7)["sent"] == 7 and not pusher.entries()
    assert [(upload.service, upload.total, upload.time) for upload in server.taken] == [
        ("a", 1, windows[0].time),
        ("b", 2, windows[0].time),
        ("c", 4, windows[1].time),
    ]


def test_entries_are_private_and_in_the_documented_format(push, closed):
    before = time.time_ns()
    (entry,) = leave_in_spool(push, closed, window_of(a=5))
    added, samples = map(int, entry.stem.split("-"))
    assert before <= added <= time.time_ns() and samples == 5
    data = entry.read_bytes()
    assert struct.unpack("<8sII", data[:16]) == (b"stspool1", len(data) - 16, zlib.crc32(data[16:]))
    modes = [path.stat().st_mode & 0o777 for path in (entry, entry.parent, entry.parent.parent)]
    assert modes == [0o600, 0o700, 0o700]


def test_damaged_entries_are_counted_and_other_files_are_left(push, closed, server):
    damage = [
        lambda data: b"",
        lambda data: data[:-1],
        lambda data: data[:40] + bytes([data[40] ^ 1]) + data[41:],
        lambda data: b"stspool2" + data[8:],
        lambda data: data[:8] + b"\xff" * 4 + data[12:],
        lambda data: bytes(len(data)),
    ]
    entries = leave_in_spool(push, closed, window_of(**{f"s{n}": 2**n for n in range(7)}))
    for entry, spoil in zip(entries, damage, strict=False):
        entry.write_bytes(spoil(entry.read_bytes()))
    others = [entries[0].parent / name for name in ("notes", "1-1.request.bak", "01-1.request")]
    for path in others:
        path.write_text("mine")
    os.mkfifo(entries[0].parent / "2-1.request")
    (entries[0].parent / "3-1.request").symlink_to(others[0])

    counters = push(server).finish()
    assert (counters["sent"], counters["dropped"], counters["waiting"]) == (64, {"corrupt": 63}, 0)
    assert len(server.requests) == 1 and all(path.read_text() == "mine" for path in others)


def backdate(entry, seconds):
    added, rest = entry.name.split("-")
    entry.rename(entry.with_name(f"{int(added) - seconds * 10**9}-{rest}"))


def test_entries_expire_by_their_age(push, closed, server):
    entries = leave_in_spool(push, closed, window_of(old=1, recent=2, future=4))
    for entry, seconds in zip(entries, [3601, 1800, -86400], strict=True):
        backdate(entry, seconds)
    assert push(server).finish()["dropped"] == {"expired": 1}
    assert server.totals() == {"recent": 2, "future": 4}


def test_entries_expire_while_the_sender_is_waiting(push, closed):
    pusher = push(closed, "--backoff", "1d", "--spool-age", "20m")
    pusher.spool_up(window_of(a=1))
    pusher.wait(lambda counters: counters["failed"])
    backdate(*pusher.entries(), 1201)
    pusher.spool_up(window_of(b=2))
    counters = pusher.counters()
    assert (counters["dropped"], counters["waiting"]) == ({"expired": 1}, 2)


def test_a_full_spool_drops_the_oldest(push, closed):
    pusher = push(closed, "--spool-size", "2M", build=BUILD)
    for service in "abcde":
        pusher.spool_up(bulky_window(service, 600_000))
        assert sum(entry.stat().st_size for entry in pusher.entries()) <= 2 * MIB
    closed.open()
    assert pusher.finish()["dropped"] == {"spool_full": 2} and set(closed.totals()) == {*"cde"}
    assert "--spool-size" in pusher.log


def test_small_entries_count_as_whole_blocks(push, closed):
    pusher = push(closed, "--spool-size", "2M")
    pusher.submit(window_of(**{f"s{n}": 1 for n in range(520)}))
    counters = pusher.finish()
    assert (counters["waiting"], counters["bytes"]) == (512, 2 * MIB)
    assert counters["dropped"] == {"spool_full": 8}


def test_a_failed_write_loses_only_that_request(push, server):
    large = bulky_window("large", 600_000).sample(["f"], 2, process="small")
    pusher = push(server)
    resource.prlimit(pusher.process.pid, resource.RLIMIT_FSIZE, (100_000, 100_000))
    pusher.submit(large)
    counters = pusher.finish()
    assert (counters["sent"], counters["dropped"]) == (2, {"unwritten": 1})
    assert "cannot write to the spool: File too large" in pusher.log
    assert os.listdir(pusher.spool) == ["lock"]


def test_a_stalled_spool_holds_up_no_window(push, server, stack):
    pusher = push(server)
    turn = os.open(pusher.spool, os.O_RDONLY)
    stack.callback(os.close, turn)
    fcntl.flock(turn, fcntl.LOCK_EX)
    for _ in range(10):
        counters = pusher.submit(window_of(a=1))
    assert (counters["waiting"], counters["dropped"]) == (8, {"unwritten": 2})

    victim = wait_until(lambda: pusher.children("stacktap-pack"))[0]
    os.kill(victim, signal.SIGKILL)
    fcntl.flock(turn, fcntl.LOCK_UN)
    counters = pusher.finish()
    assert (counters["sent"], counters["dropped"]) == (7, {"unwritten": 3})


def test_killing_the_agent_at_random_moments_leaves_only_whole_entries(push, closed, server):
    chance, window = random.Random(0), window_of(**{f"s{n}": 1 for n in range(60)})
    for _ in range(5):
        pusher = push(closed)
        enough = len(pusher.entries()) + chance.randrange(1, 20)
        pusher.submit(window)
        children = pusher.children()
        deadline = time.monotonic() + PATIENCE
        while len(pusher.entries()) < enough:
            assert time.monotonic() < deadline
        pusher.process.kill()
        pusher.process.wait(PATIENCE)
        wait_until(lambda children=children: not any(map(is_alive, children)))
    left = len(pusher.entries())
    counters = push(server).finish()
    assert (counters["sent"], counters["dropped"], len(server.taken)) == (left, {}, left)


def start_up(folder, url):
    command = driver_command(folder, "--push", url)
    return subprocess.run(command, input="", capture_output=True, text=True, env=NO_PROXY)


def test_a_second_agent_is_turned_away(push, server, tmp_path):
    first = push(server)
    assert_one_line(start_up(tmp_path, server.url), 1, "another agent", "--spool")
    first.submit(window_of(a=1))
    assert first.finish()["sent"] == 1 and start_up(tmp_path, server.url).returncode == 0


@pytest.mark.parametrize(
    ("prepare", "words"),
    [
        (lambda path: (path.mkdir(), path.chmod(0o750)), "open to other users"),
        (lambda path: path.symlink_to(path.parent), "cannot open the spool"),
        (lambda path: path.touch(), "cannot open the spool"),
    ],
    ids=["shared", "link", "file"],
)
def test_an_unfit_folder_is_refused(closed, tmp_path, prepare, words):
    (tmp_path / "spool").mkdir()
    prepare(tmp_path / "spool" / "pyroscope")
    assert_one_line(start_up(tmp_path, closed.url), 1, words)
