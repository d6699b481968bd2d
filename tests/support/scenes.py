"""
Short runs of each live command, which can be repeated with something going wrong. A run asserts
that no file is damaged and no process left, and boils its outputs down to facts that never vary.
"""

import contextlib
import csv
import http.client
import io
import json
import os
import re
import select
import shutil
import signal
import subprocess
from pathlib import Path

from support.agent import Control
from support.debug_data import sh, split
from support.faults import Outcome
from support.harness import BUILD, PATIENCE, STACKTAP, Result, catch_up, wait_until
from support.jit import Jit, line
from support.pprof import Profile, total
from support.pushing import NO_PROXY
from support.pythons import DEBIAN, python_frames
from support.receiver import Receiver
from support.tracing import TraceProfile

OLD = b"what was there before"
LIBRARY = ("-Wl,-u,stacktap_mark,-u,stacktap_label_set", str(BUILD / "libstacktap.a"))
VARYING_LABELS = ("pid", "tid", "timestamp", "state")
PIPES = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "bufsize": 0}


def profile_facts(profile):
    facts = {text for text in profile.comments if text.startswith(("host", "kernel", "note"))}
    for sample in (s for s in profile.samples if "s_work" in s.names and not s.marker):
        frames = [frame for frame in sample.frames if not frame.in_kernel]
        facts.add(("stack", *sample.user))
        facts |= {(key, key in VARYING_LABELS or value) for key, value in sample.labels.items()}
        facts |= {
            ("place", f.name, f.chain[-1][1], f.mapping and f.mapping.build_id) for f in frames
        }
        facts |= {("inlined", name) for frame in frames for name, _, _ in frame.chain[:-1]}
    return facts


def is_mostly_marked(profile):
    """A few stacks are incomplete in any run, which excuses nothing."""
    return 2 * total(s for s in profile.samples if s.marker) > total(profile.samples)


def mark_facts(data):
    return {(row["name"], row["metadata"]) for row in csv.DictReader(io.StringIO(data.decode()))}


def page_facts(data):
    assert data.rstrip().endswith(b"</html>"), "half a page"
    return {"page"}


class Scene:
    """A subclass has arguments(), drive() for once stacktap is ready, and read() for its files."""

    outputs = ()
    is_stopped_by_signal = True

    def __init__(self, cgroup, folder, workload, stack):
        self.folder, self.out, self.workload, self.stack = folder, folder / "out", workload, stack
        self.own, self.others = cgroup.child("stacktap"), cgroup.child("others")
        self.out.mkdir()
        self.program = workload("sundry", "-g", "-static", *LIBRARY)
        self.prepare()

    def prepare(self):
        self.target = self.others.start(self.program, **PIPES)
        self.work()

    def work(self):
        self.target.stdin.write(b"\n")
        assert self.target.stdout.readline() == b"done\n"

    def drive(self):
        self.work()

    def start(self, prefix, **options):
        ready, write_end = os.pipe()
        command, *arguments = self.arguments()
        with open(self.folder / "stderr", "w") as stderr:
            self.process = self.own.start(
                *[*prefix, STACKTAP, command, "--ready-fd", 1, *arguments],
                **{"stdout": write_end, "stderr": stderr} | options,
            )
        os.close(write_end)
        with open(ready, "rb", buffering=0) as pipe:
            assert select.select([pipe], [], [], PATIENCE)[0], "it hangs at the start"
            return pipe.read(1) == b"\n"

    @property
    def stderr(self):
        return (self.folder / "stderr").read_text(errors="backslashreplace")

    def reset(self):
        for path in self.out.iterdir():
            shutil.rmtree(path) if path.is_dir() else path.unlink()
        for name in self.outputs:
            (self.out / name).write_bytes(OLD)

    def finish(self):
        with open(os.pidfd_open(self.process.pid)) as end:
            assert select.select([end], [], [], PATIENCE)[0], "it hangs"
        wait_until(lambda: not (self.own.path / "cgroup.procs").read_text())
        return self.process.wait()

    def new_files(self):
        """Those that have been written. After a failure, any may have been left as it was."""
        files = {path.name: path.read_bytes() for path in self.out.iterdir()}
        assert set(files) == set(self.outputs), f"stray files: {set(files)}"
        new = {name: data for name, data in files.items() if data != OLD}
        assert self.process.returncode or new == files, "success without all the files"
        return new

    def run(self, fault=None, prefix=(), meanwhile=lambda process: None):
        """`meanwhile` is called once stacktap is ready."""
        self.reset()
        self.outcome = outcome = Outcome()
        environment = NO_PROXY | (fault.environment if fault else {})
        try:
            outcome.was_ready = self.start(
                prefix, cwd=self.folder, env=environment, start_new_session=True
            )
            if outcome.was_ready:
                meanwhile(self.process)
                self.drive()
            if outcome.was_ready and self.is_stopped_by_signal:
                os.kill(self.process.pid, signal.SIGTERM)
            outcome.status = self.finish()
        finally:
            self.process.kill()
        outcome.stderr = self.stderr
        self.read(self.new_files(), outcome)
        return outcome


class Record(Scene):
    outputs = ("p.pb.gz", "stats")
    flags = ("--user-only",)

    def aim(self):
        return ["-p", self.target.pid]

    def arguments(self):
        files = ["-o", "out/p.pb.gz", "--stats", "out/stats"]
        return ["record", "-F", 1999, *files, *self.flags, *self.aim()]

    def facts(self, profile):
        return profile_facts(profile)

    def read(self, files, outcome):
        self.profile = Profile(files["p.pb.gz"]) if "p.pb.gz" in files else None
        stats = json.loads(files["stats"]) if "stats" in files else None
        if self.profile and stats:
            Result(self.profile, stats, "", "").check_accounts()
            outcome.facts |= self.facts(self.profile)
            outcome.facts |= {key for key in ("peak_rss_bytes",) if stats["self"][key]}
            outcome.has_losses |= is_mostly_marked(self.profile)


class Cpu(Record):
    outputs = (*Record.outputs, "p.folded", "p.html")
    flags = ("--user-only", "-o", "out/p.folded", "-o", "out/p.html", "--label", "a=b")

    def read(self, files, outcome):
        super().read(files, outcome)
        if "p.html" in files:
            outcome.facts |= page_facts(files["p.html"])
        if "p.folded" in files and self.profile:
            counts = (int(row.split()[-1]) for row in files["p.folded"].splitlines())
            assert sum(counts) == total(self.profile.samples), "half a folded file"


class Wall(Record):
    """The one with kernel frames, and with a separate, compressed debug file."""

    flags = ("--mode", "wall")

    def prepare(self):
        self.program, _ = split(self.program, self.folder)
        sh("objcopy --compress-debug-sections program.debug", self.folder)
        sh("objcopy --add-gnu-debuglink=program.debug program", self.folder)
        super().prepare()

    def aim(self):
        return ["--cgroup", self.others.path]

    def drive(self):
        self.work()
        wait_until(lambda: ") S " in Path(f"/proc/{self.target.pid}/stat").read_text())

    def facts(self, profile):
        reads = any("main" in s.names and "vfs_read" in s.kernel for s in profile.samples)
        return profile_facts(profile) | {("waits for input", reads)}


class Timeline(Record):
    """The one with a command."""

    outputs = (*Record.outputs, "marks")
    flags = ("--user-only", "--symbols", "names", "--timeline", "--marks", "out/marks")
    is_stopped_by_signal = False

    def prepare(self):
        pass

    def aim(self):
        return ["--user", "nobody", "--", self.program]

    def start(self, prefix, **options):
        return super().start(prefix, stdin=subprocess.PIPE, bufsize=0, **options)

    def drive(self):
        with contextlib.suppress(BrokenPipeError), self.process.stdin as stdin:
            stdin.write(b"\n")

    def read(self, files, outcome):
        super().read(files, outcome)
        outcome.facts |= mark_facts(files.get("marks", b""))


class Python(Record):
    flags = ("--user-only", "--symbols", "none")
    SCRIPT = (
        "import sys\n"
        "def s_work():\n"
        "    for _ in range(400000): pass\n"
        "for _ in sys.stdin: s_work(); print('done', flush=True)"
    )

    def prepare(self):
        self.target = self.others.start(DEBIAN, "-I", "-c", self.SCRIPT, **PIPES)
        self.work()

    def drive(self):
        """Python's frames begin once a worker has looked at the interpreter."""
        for _ in range(2):
            self.work()
            catch_up(self.process.pid)
        self.work()

    def facts(self, profile):
        stacks = (tuple(frame[:2] for frame in python_frames(s)) for s in profile.samples)
        return {stack for stack in stacks if ("s_work", "<string>") in stack}


class Jitted(Record):
    flags = ("--user-only", "--symbols", "names")

    def prepare(self):
        self.jit = Jit(self.others, self.workload("tiny_jit", "-static"))
        self.target = self.jit.process
        self.jit.map.write_text(line(0, "from_map"))
        self.jit.start_dump()
        self.jit.load(1, "from_dump", 1)

    def drive(self):
        for slot in 3 * (0, 1):
            self.jit.run(slot, slot, 0.004)

    def facts(self, profile):
        stacks = (tuple(sample.names) for sample in profile.samples if not sample.marker)
        return {stack for stack in stacks if stack[-1] in ("leaf_0", "leaf_1")}


class Trace(Scene):
    outputs = ("p.pb.gz",)

    def arguments(self):
        return ["trace", "--timing", "-o", "out/p.pb.gz", "s_*", "-p", self.target.pid]

    def prepare(self):
        super().prepare()
        self.unprobed = self.code()

    def code(self):
        process = Path(f"/proc/{self.target.pid}")
        bounds = re.search(r"(\w+)-(\w+) r-xp", (process / "maps").read_text()).groups()
        start, end = (int(bound, 16) for bound in bounds)
        with open(process / "mem", "rb") as memory:
            return os.pread(memory.fileno(), end - start, start)

    def finish(self):
        status = super().finish()
        wait_until(lambda: self.code() == self.unprobed)
        return status

    def read(self, files, outcome):
        for profile in map(TraceProfile, files.values()):
            outcome.facts |= set(profile.calls().items())
            outcome.facts |= {tuple(sorted(chain.labels.items())) for chain in profile.samples}


class Agent(Scene):
    """One window, in a file and at two servers, and a request of each kind meanwhile."""

    def prepare(self):
        super().prepare()
        self.control = Control(self.folder / "control")
        self.servers = [self.stack.enter_context(Receiver()).open() for _ in range(2)]
        (self.folder / "config").write_text("label = a=b\nkeep = 3\n")

    def arguments(self):
        sampling = ["-F", 1999, "--user-only", "--cgroup", self.others.path, "--interval", "1h"]
        files = ["-o", "out/%d.pb.gz", "--marks", "out/%d.csv", "--spool", "out/spool"]
        servers = ["--push", self.servers[0].url, "--otlp", self.servers[1].url]
        own = ["--config", "config", "--control", self.control.path, "--listen", 0]
        return ["agent", *sampling, *files, *servers, *own]

    def reset(self):
        super().reset()
        for server in self.servers:
            server.taken.clear()

    def note(self, source, facts):
        """The program's own events are left out, since it is heard only after a while."""
        facts = (fact for fact in facts if not re.match(r"note|\('round'", str(fact)))
        self.outcome.facts |= {(source, fact) for fact in facts}

    def ask(self, *words):
        done = self.control.attempt(*words)
        assert done.returncode in (0, 1) and bool(done.returncode) == bool(done.stderr)
        self.outcome.has_losses |= bool(done.returncode)
        return None if done.returncode else done.stdout

    def get(self, path):
        port = int(re.search(r"listening on \S+:(\d+)", self.stderr)[1])
        connection = http.client.HTTPConnection("127.0.0.1", port, timeout=PATIENCE)
        failures = ConnectionError, http.client.HTTPException
        with contextlib.suppress(*failures), contextlib.closing(connection):
            connection.request("GET", path)
            if (response := connection.getresponse()).status == 200:
                return response.read()
        self.outcome.has_losses = True

    def drive(self):
        self.ask("label", "c=d")
        self.work()
        self.ask("mark", "from ctl")
        self.note("status", re.findall(r"^\w+", self.ask("status") or "", re.M))
        if self.ask("snapshot", "-o", self.folder / "snapshot") is not None:
            self.note("snapshot", profile_facts(Profile((self.folder / "snapshot").read_bytes())))
        if page := self.get("/"):
            self.note("http", page_facts(page))
        if data := self.get(f"/debug/pprof/profile?seconds=0.01&pid={self.target.pid}"):
            self.note("http", Profile(data).sample_types)
        if (text := self.get("/metrics")) is not None:
            self.note("metrics", re.findall(rb"^# TYPE (\w+)", text, re.M))
            assert text.endswith(b"\n"), "half of the metrics"

    def new_files(self):
        files = {path.name: path.read_bytes() for path in self.out.iterdir() if path.is_file()}
        assert set(files) <= {"1.pb.gz", "1.csv"}, f"stray files: {set(files)}"
        return files

    def read(self, files, outcome):
        self.note("marks", mark_facts(files.get("1.csv", b"")))
        if "1.pb.gz" in files:
            window = Profile(files["1.pb.gz"])
            self.note("window", profile_facts(window))
            for name, server in zip(("pyroscope", "otlp"), self.servers, strict=True):
                self.note(name, [server.totals().total() == total(window.samples)])
            outcome.has_losses |= is_mostly_marked(window)


class Ctl(Scene):
    """Here it is ctl that suffers. What it talks to is paused, so the answer is always the same."""

    outputs = ("p.pb.gz", "marks")

    def prepare(self):
        super().prepare()
        self.control = Control(self.folder / "control")
        aim = ["-F", 1999, "--user-only", "-p", self.target.pid, "--control", self.control.path]
        self.others.start(STACKTAP, "record", *aim, cwd=self.folder, stderr=subprocess.DEVNULL)
        wait_until(lambda: not self.control.attempt("mark", "from ctl").returncode)
        self.work()
        self.control("pause")

    def start(self, prefix, **options):
        request = ["snapshot", "-o", "out/p.pb.gz", "--marks", "out/marks"]
        with open(self.folder / "stderr", "w") as stderr:
            command = [*prefix, STACKTAP, "ctl", "--control", self.control.path, *request]
            self.process = self.own.start(*command, stderr=stderr, **options)
        return False

    def read(self, files, outcome):
        outcome.facts |= mark_facts(files.get("marks", b""))
        if "p.pb.gz" in files:
            profile = Profile(files["p.pb.gz"])
            outcome.facts |= profile_facts(profile) | {total(profile.samples)}


SCENES = {
    kind.__name__.lower(): kind for kind in (Cpu, Wall, Timeline, Python, Jitted, Trace, Agent, Ctl)
}
