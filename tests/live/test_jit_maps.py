"""Finding, trusting and reading perf maps and jitdumps, which the tests write for a tiny JIT."""

import contextlib
import os
import struct
import time
from pathlib import Path

import pytest

from support.agent import Agent, read_windows
from support.harness import wait_until
from support.jit import SLOT_SIZE, Jit, address, callers, line, names
from support.pprof import Profile, total
from support.readers import readers_of

pytestmark = pytest.mark.names_only

USER = 4321


@pytest.fixture
def jit(target, workload):
    return lambda *arguments, **options: Jit(target, workload("tiny_jit"), *arguments, **options)


@pytest.fixture
def capture(start, target):
    return start("--cgroup", target.path)


@pytest.mark.parametrize("memory", ["anonymous", "twice"])
def test_map_names_code_and_leaves_the_rest(capture, jit, memory):
    process = jit(memory)
    process.map.write_bytes(line(0, "a;b <i>\x1b[2J").encode().replace(b"\n", b"\xff\n"))
    process.run(0, 0)
    process.run(1, 1)
    result = capture.stop()
    samples = result.having("leaf_0") + result.having("leaf_1")

    assert names(samples, 0) == {"a;b <i>\x1b[2J\\xff"} and names(samples, 1) == {"[jit]"}
    assert len(set(callers(samples, 0))) == 1
    assert all(sample.names[sample.names.index("run") - 1] == "main" for sample in samples)
    assert not any(sample.marker for sample in samples)
    assert "\x1b" not in result.stderr and "write /tmp/perf-PID.map or a jitdump" in result.stderr


def test_containers_that_are_gone_keep_their_own_names(capture, jit):
    """Both are pid 1, with their code at one address, and a /tmp that ends with them."""
    for leaf, name in enumerate(["first", "second"]):
        process = jit(unshare=["-pf"], prefix=["setpriv", f"--reuid={USER}"])
        process.map.write_text(line(0, name))
        os.chown(process.map, USER, USER)
        process.run(0, leaf)
        capture.catch_up()
        process.end()
        assert process.inner_pid == 1
    result = capture.stop()

    assert names(result.samples, 0) == {"first"} and names(result.samples, 1) == {"second"}
    assert "[jit]" not in result.stderr and "warning" not in result.stderr


def test_map_of_a_later_process_with_the_same_pid_names_nothing(capture, jit, folder):
    (folder / "tmp").mkdir()
    first = jit(tmp=folder / "tmp", unshare=["-pf"])
    first.map.write_text(line(0, "first"))
    first.run(0, 0)
    capture.catch_up()
    first.end()
    second = jit(tmp=folder / "tmp", unshare=["-pf"])

    # The capture looks for ended processes ten times a second, when it is awake.
    for _ in range(3):
        second.run(0, 1, 0.15)
        capture.catch_up()
    second.map.write_text(line(0, "second"))
    result = capture.stop()

    assert names(result.samples, 0) == {"[jit]"} and names(result.samples, 1) == {"second"}


def plant_secret_of_root(path):
    path.chmod(0o600)
    os.chown(path, 0, 0)


def plant_link(path):
    path.rename(path.with_name("names"))
    path.symlink_to("names")


PLANTS = {
    "stale": (lambda path: os.utime(path, (time.time() - 3600,) * 2), "was not running"),
    "other user": (lambda path: os.chown(path, USER + 1, USER), "another user"),
    "secret": (plant_secret_of_root, "another user"),
    "symlink": (plant_link, "is a link"),
    "hard link": (lambda path: os.link(path, path.with_name("names")), "is a link"),
    "fifo": (lambda path: (path.unlink(), os.mkfifo(path)), "no regular file"),
    "huge": (lambda path: os.truncate(path, 5 << 30), "larger than 4 GiB"),
}


@pytest.mark.parametrize("kind", PLANTS)
def test_map_that_is_not_the_process_s_own_names_nothing(capture, jit, kind):
    """The other process shows that the map would have served."""
    plant, reason = PLANTS[kind]
    processes = [jit(prefix=["setpriv", f"--reuid={USER}"]) for _ in range(2)]
    for leaf, process in enumerate(processes):
        process.map.write_text(line(0, "named"))
        os.chown(process.map, USER, USER)
        process.run(0, leaf, 0.06)
    plant(processes[0].map)
    result = capture.stop()
    (warning,) = [text for text in result.stderr.splitlines() if "warning" in text]

    assert names(result.samples, 0) == {"[jit]"} and names(result.samples, 1) == {"named"}
    assert f"perf map of process {processes[0].process.pid}" in warning and reason in warning


def test_huge_map_with_reused_addresses_takes_little_memory(capture, jit, folder):
    (folder / "tmp").mkdir()
    process = jit(tmp=folder / "tmp")
    block = "".join(line(n % 1024, f"early_{n}_{'x' * 60}") for n in range(20000))
    with process.map.open("w") as file:
        file.write(line(0, "first"))
        while file.tell() < 250e6:
            file.write(block)
        file.write(line(0, "last") + line(0, "half written")[:-4])
    process.run(0, 0)
    process.run(1000, 1)
    result = capture.stop()

    assert names(result.samples, 0) == {"last"}
    assert names(result.samples, 1) == {f"early_{18 * 1024 + 1000}_{'x' * 60}"}
    assert result.stats["self"]["peak_rss_bytes"] < 64 << 20
    assert result.stats["self"]["worker_peak_rss_bytes"] < 100 << 20


def test_map_gives_a_reused_address_the_name_that_it_had_then(capture, jit):
    process = jit()
    process.map.write_text(line(0, "replaced long ago") + line(0, "for_0"))
    process.run(0, 0)

    # stacktap looks at the map's size about ten times a second.
    time.sleep(1)
    with process.map.open("a") as file:
        file.write(line(0, "for_1"))
    process.run(0, 1)
    time.sleep(1)
    with process.map.open("a") as file:
        file.write(line(0, "never run"))
    result = capture.stop()

    assert names(result.samples, 0) == {"for_0"} and names(result.samples, 1) == {"for_1"}


@pytest.mark.parametrize("kind", ["map", "jitdump"])
def test_address_that_is_reused_at_once_gets_no_wrong_name(capture, jit, kind):
    process = jit()
    if kind == "jitdump":
        process.start_dump()
    for index in range(60):
        if kind == "jitdump":
            process.load(0, f"for_{index % 2}", index)
        else:
            with process.map.open("a") as file:
                file.write(line(0, f"for_{index % 2}"))

        # Only the last one is sure to run for long enough to be told from the one before.
        process.run(0, index % 2, 0.1 if index == 59 else 0.006)

        # A file's date can be a whole tick of the kernel early.
        time.sleep(0.011 * (kind == "map"))
    samples = capture.stop().samples

    for caller in range(2):
        assert names(samples, caller) - {"[jit]"} <= {f"for_{caller}"}
    assert names(samples, 0) | names(samples, 1) > {"[jit]"}


@pytest.mark.parametrize("unwind", ["auto", "snapshot"])
def test_map_does_not_vouch_for_a_prologue_or_an_epilogue(start, target, jit, unwind):
    capture = start("--cgroup", target.path, "--unwind", unwind)
    process = jit()
    process.map.write_text(line(0, "tiny"))
    process.tell("hammer 2")
    samples = [s for s in capture.stop().samples if s.user[-1:] == ["tiny"]]
    gaps = [s for s in samples if s.user[-2] == "[gap]"]

    assert total(gaps) >= 5
    assert {tuple(s.user[-3:-1]) for s in gaps} == {("call_hammer", "[gap]")}
    assert all(s.user[-2] == "hammer" and not s.marker for s in samples if s not in gaps)


@pytest.mark.parametrize("begun", ["before", "during"])
def test_jitdump_gives_a_reused_address_the_name_that_it_had_then(start, target, jit, begun):
    capture = start("--cgroup", target.path) if begun == "during" else None
    process = jit(unshare=["-pf"])
    process.start_dump()
    process.map.write_text(line(0, "from the map"))
    capture = capture or start("--cgroup", target.path)
    for index in range(6):
        process.load(0, f"for_{index % 2}", index)
        process.run(0, index % 2, 0.04)

        # Samples less than 17 ms apart may share a frame.
        time.sleep(0.02)
    capture.catch_up()
    process.end()
    result = capture.stop()

    assert names(result.samples, 0) == {"for_0"} and names(result.samples, 1) == {"for_1"}


def test_jitdump_gives_lines_to_code_that_has_moved(capture, jit):
    process = jit()
    process.start_dump()
    rows = [(address(0), 7), (address(0) + 2, 8), (address(0) + 32, 9)]
    table = b"".join(struct.pack("=Q2I", *row, 0) + b"tiny.src\0" for row in rows)
    process.log(2, struct.pack("=2Q", address(0), len(rows)) + table)
    process.load(0, "mover", 5)
    process.log(1, struct.pack("=6Q", 0, address(9), address(0), address(9), SLOT_SIZE, 5))
    process.run(9)
    frames = callers(capture.stop().samples)

    assert {tuple(frame.chain) for frame in frames} == {(("mover", "tiny.src", 8),)}


def test_one_worker_names_a_map_for_many_windows(cgroup, target, jit, folder, out):
    process = jit()
    process.map.write_text(line(0, "named"))
    flags = ["--cgroup", target.path, "-F", 999, "--interval", "200ms", "-o", out / "%05d"]
    agent = Agent(cgroup, folder, *flags)
    print("run 0 0 1000", file=process.process.stdin, flush=True)
    wait_until(lambda: len(list(out.glob("[0-9]*"))) >= 2)
    with readers_of(process.map) as readers:
        before = len(list(out.glob("[0-9]*")))
        wait_until(lambda: len(list(out.glob("[0-9]*"))) >= before + 10)
    agent.stop()

    # A window in which a busy machine gives the JIT no sample ends the worker.
    assert 1 <= len(readers) <= 3
    assert names([s for window in read_windows(out)[before:] for s in window.samples]) == {"named"}


def holds_device(pid, device):
    with contextlib.suppress(FileNotFoundError):
        return any(path.stat().st_dev == device for path in Path(f"/proc/{pid}/fd").iterdir())
    return True


def test_agent_follows_a_changing_map_and_then_lets_go(cgroup, target, jit, folder):
    process, out = jit(), folder / "out"
    device = process.tmp.stat().st_dev
    out.mkdir()
    flags = ["--cgroup", target.path, "-F", 999, "--interval", "200ms"]
    agent = Agent(cgroup, folder, *flags, "-o", out / "%05d")

    def windows():
        return [Profile(path.read_bytes()) for path in sorted(out.glob("[0-9]*"))]

    def names_of(slot):
        """Returns once a window that was begun after the run has been written."""
        before = len(windows())
        process.run(slot)
        ended = time.time_ns()
        wait_until(lambda: any(window.time > ended for window in windows()[-1:]))
        return names([sample for window in windows()[before:] for sample in window.samples])

    assert names_of(0) == {"[jit]"}
    process.map.write_text(line(0, "first") + line(1, "second"))
    assert names_of(0) == {"first"}
    with process.map.open("a") as file:
        file.write(line(0, "appended"))
    assert names_of(0) == {"appended"} and names_of(1) == {"second"}
    process.map.write_text(line(1, "written anew, and longer than it was before" * 2))
    assert names_of(0) == {"[jit]"}
    process.start_dump()
    process.load(0, "dumped", 1)
    assert names_of(0) == {"dumped"}
    wait_until(lambda: not holds_device(agent.process.pid, device))
    agent.stop()
    assert not agent.stderr
