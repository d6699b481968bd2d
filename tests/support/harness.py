"""Building workloads, and running stacktap on them."""

import contextlib
import functools
import hashlib
import json
import os
import select
import shutil
import signal
import struct
import subprocess
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

from support.pprof import Profile, nanoseconds, total

ROOT = Path(__file__).resolve().parents[2]
BUILD = ROOT / "build"
STACKTAP = Path(os.environ.get("STACKTAP", BUILD / "stacktap"))
TOY_STACKTAP = BUILD / "tests" / "toy" / "stacktap"  # it also has the runtime of tests/toy/
WORKLOADS = ROOT / "tests" / "workloads"

# For one wait or one build. A test's own limit, in pytest.ini, normally ends a broken wait first.
PATIENCE = 600


@contextlib.contextmanager
def building():
    """Stops the test's clock, since any test may be the first to need a large build."""
    left, _ = signal.setitimer(signal.ITIMER_REAL, 0)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, left)


def build_once(kind, sources, build):
    """The folder in which `build` has compiled `sources`, in this run or in an earlier one."""
    digest = hashlib.sha256(b"".join(path.read_bytes() for path in sources)).hexdigest()
    folder = BUILD / "tests" / kind / digest[:16]
    if not folder.exists():
        folder.parent.mkdir(parents=True, exist_ok=True)
        partial = Path(tempfile.mkdtemp(dir=folder.parent))
        partial.chmod(0o755)
        with building():
            build(partial)
        try:
            partial.rename(folder)
        except OSError:
            shutil.rmtree(partial)
    return folder


def compile_workload(source, output, *flags, compiler="gcc"):
    command = [compiler, "-D_GNU_SOURCE", "-O2", "-fomit-frame-pointer", "-pthread", *flags]
    subprocess.run([*command, "-o", output, WORKLOADS / f"{source}.c"], check=True)
    return output


def wait_until(condition):
    deadline = time.monotonic() + PATIENCE
    while not (result := condition()):
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.01)
    return result


def on_one_cpu(cgroup_path):
    """Moves a cgroup's threads to one CPU, and gives the flags that sample only there.

    In a virtual machine, a very fast clock leaves its CPU little time outside interrupts. With one
    on every CPU, the machine could seem dead.
    """
    cpu = max(os.sched_getaffinity(0))
    for thread in (Path(cgroup_path) / "cgroup.threads").read_text().split():
        os.sched_setaffinity(int(thread), {cpu})
    return ["--cpu", cpu]


def gather(take, at_least):
    """Joins the samples from calls of take(), for code whose share depends on the processor."""
    samples = []
    for _ in range(100):
        samples += take()
        if total(samples) >= at_least:
            return samples
    raise AssertionError(f"only {total(samples)} of {at_least} samples were found")


def task_status(tid):
    """The fields of a thread's stat file, from its state on."""
    return Path(f"/proc/{tid}/task/{tid}/stat").read_text().rpartition(")")[2].split()


def cpu_seconds(tid):
    return sum(map(int, task_status(tid)[11:13])) / os.sysconf("SC_CLK_TCK")


def let_work(tids, seconds):
    """Waits until each of these threads has used that much more CPU time."""
    goals = {tid: cpu_seconds(tid) + seconds for tid in tids}
    wait_until(lambda: all(cpu_seconds(tid) >= goal for tid, goal in goals.items()))


def catch_up(pid):
    """Waits until a stacktap, and its workers, have dealt with all that has been sampled so far."""

    def is_asleep():
        workers = Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
        with contextlib.suppress(FileNotFoundError, ProcessLookupError):
            return all(task_status(tid)[0] in "SZ" for tid in [pid, *workers, pid])

    wait_until(is_asleep)


def cgroup2_root():
    mounts = (line.split() for line in Path("/proc/self/mounts").read_text().splitlines())
    return next(Path(mount[1]) for mount in mounts if mount[2] == "cgroup2")


def only_cgroup_v2():
    """A command that hides a hybrid layout, which crun refuses. A fresh mount of cgroup2 would
    reset that hierarchy's options for the whole machine."""
    return f"mount --bind {cgroup2_root()} /sys/fs/cgroup"


class Cgroup:
    """A cgroup of our own. Removing it ends the processes that were started in it."""

    def __init__(self, path):
        path.mkdir()
        self.path = path
        self.name = "/" + str(path.relative_to(cgroup2_root()))
        self._children, self.started = [], []

    def child(self, name):
        self._children.append(Cgroup(self.path / name))
        return self._children[-1]

    def start(self, *command, **options):
        def join():
            (self.path / "cgroup.procs").write_text("0")

        options.setdefault("stdin", subprocess.DEVNULL)
        words = [word if isinstance(word, bytes) else str(word) for word in command]
        self.started.append(subprocess.Popen(words, preexec_fn=join, **options))
        return self.started[-1]

    def run(self, *command, **options):
        options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True} | options
        process = self.start(*command, **options)
        output = process.communicate(timeout=PATIENCE)
        return subprocess.CompletedProcess(command, process.returncode, *output)

    def remove(self):
        (self.path / "cgroup.kill").write_text("1")
        for process in self.started:
            with process:
                process.kill()
        for child in self._children:
            if child.path.exists():
                child.remove()
        wait_until(lambda: "populated 0" in (self.path / "cgroup.events").read_text())
        self.path.rmdir()


@dataclass
class Result:
    profile: Profile
    stats: dict
    stdout: str
    stderr: str

    @property
    def samples(self):
        return self.profile.samples

    @property
    def lost(self):
        return sum(self.stats["lost"].values())

    def having(self, name):
        return [sample for sample in self.samples if name in sample.names]

    def labelled(self, key, value):
        return [sample for sample in self.samples if sample.labels.get(key) == value]

    def values(self, key):
        return {sample.labels.get(key) for sample in self.samples}

    def check_accounts(self):
        """Every sample that the kernel took is in the profile, under the marker that fits it."""
        stats = self.stats
        assert total(self.samples) == stats["samples"]
        assert sum(stats["stacks"].values()) == sum(stats["unwound"].values())
        for markers, count in (
            ([None], stats["stacks"]["whole"]),
            (["[truncated]"], stats["stacks"]["truncated"]),
            (["[incomplete]", "[gap]"], stats["stacks"]["incomplete"]),
            (["[rare stacks]"], stats["stacks"]["rare"]),
            (["[lost]"], self.lost),
        ):
            assert total(s for s in self.samples if s.marker in markers) == count, markers
        whole = nanoseconds(s for s in self.samples if not s.marker and s.names != ["[unsampled]"])
        assert stats["whole_percent"] == (whole and 1000 * whole // nanoseconds(self.samples) / 10)


class Recording:
    """A `stacktap record` at 999 Hz. It is sampling by the time that this has been made."""

    def __init__(
        self, cgroup, folder, *arguments, prefix=(), wait=True, program=STACKTAP, **options
    ):
        folder.mkdir()
        self.folder = folder
        self.ready, write_end = os.pipe()
        outputs = ["-o", folder / "profile", "--stats", folder / "stats", "--ready-fd", write_end]
        with open(folder / "stdout", "w") as stdout, open(folder / "stderr", "w") as stderr:
            self.process = cgroup.start(
                *prefix,
                *[program, "record", "-F", 999, *outputs, *arguments],
                **{"stdout": stdout, "stderr": stderr, "pass_fds": [write_end]} | options,
            )
        os.close(write_end)
        if wait:
            assert select.select([self.ready], [], [], PATIENCE)[0]
            assert os.read(self.ready, 8) == b"\n", self._read("stderr")

    def _read(self, name):
        return (self.folder / name).read_text(errors="backslashreplace")

    @property
    def stderr(self):
        return self._read("stderr")

    def finish(self, status=0):
        assert self.process.wait(PATIENCE) == status, self._read("stderr")
        os.close(self.ready)
        path = self.folder / "profile"
        profile, stats = Profile(path.read_bytes()), json.loads(self._read("stats"))
        path.unlink()
        result = Result(profile, stats, self._read("stdout"), self._read("stderr"))
        result.check_accounts()
        return result

    def catch_up(self):
        catch_up(self.process.pid)

    def stop(self, how=signal.SIGINT):
        self.process.send_signal(how)
        return self.finish()


@functools.cache
def entry_point(path):
    with open(path, "rb") as file:
        return struct.unpack_from("<Q", file.read(32), 24)[0]


def reaches_entry(sample):
    """Whether the outermost frame is at the entry point in its file's own ELF header."""
    root = sample.frames[0]
    return root.file.startswith("/") and 0 <= root.address - entry_point(root.file) < 128


def in_exec_or_exit(sample):
    return any("execve" in name or name == "do_exit" for name in sample.kernel)


def assert_one_line(outcome, status, *words):
    assert outcome.returncode == status, outcome.stderr
    (line,) = outcome.stderr.splitlines()
    assert line.startswith("stacktap: ") and all(word in line for word in words), line
    assert not outcome.stdout
