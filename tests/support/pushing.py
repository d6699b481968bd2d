"""Made-up windows, and the driver that pushes them as the agent would."""

import itertools
import json
import os
import subprocess
import time
from pathlib import Path

from support.harness import BUILD, PATIENCE, wait_until
from support.pprof_build import Builder, File, Line, Place

FLAGS = {"pyroscope": "--push", "otlp": "--otlp"}
PERIOD = 10**9 // 19
PROGRAM = File("/bin/program", "c0ffee", limit=2**40)

# Test traffic goes to loopback and nowhere else.
NO_PROXY = {key: value for key, value in os.environ.items() if not key.lower().endswith("_proxy")}


def frame(name, address=0x1000):
    return Place((Line(name),), PROGRAM, address)


class Window(Builder):
    def __init__(self, age=60):
        """No two have the same millisecond, which a server would take for copies."""
        time.sleep(0.002)
        self.time = time.time_ns() - age * 10**9
        super().__init__(time=self.time, duration=10**9, period=PERIOD)

    def sample(self, stack, count, **labels):
        frames = [frame(item) if isinstance(item, str) else item for item in stack]
        return self.add(frames, count, count * PERIOD, **labels)


def window_of(**counts):
    """One sample for each service."""
    window = Window()
    for service, count in counts.items():
        window.sample(["main", "work"], count, process=service)
    return window


def driver_command(folder, *arguments, build=BUILD / "sanitize", prefix=()):
    """The times are so long, or so short, that no test depends on the machine's speed."""
    times = ["--backoff", "1ms", "--timeout", PATIENCE, "--grace", PATIENCE, "--rate", "1G"]
    spool = ["--spool", folder / "spool"]
    driver = build / "tests/tools/push_driver"
    return [str(word) for word in (*prefix, driver, *spool, *times, *arguments)]


class Pusher:
    """A running driver. The counters are those of `protocol`."""

    _numbers = itertools.count()

    def __init__(self, folder, protocol, url, *arguments, env=None, **options):
        self.folder, self.protocol = folder, protocol
        self.spool = folder / "spool" / protocol
        self._log = folder / f"log{next(self._numbers)}"
        with open(self._log, "w") as log:
            self.process = subprocess.Popen(
                driver_command(folder, FLAGS[protocol], url, *arguments, **options),
                **{"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": log},
                env=NO_PROXY | (env or {}),
                text=True,
                start_new_session=True,
            )
        self._answer()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        with self.process:
            self.process.kill()
        assert "Sanitizer" not in self.log and "runtime error" not in self.log, self.log

    @property
    def log(self):
        return self._log.read_text()

    def entries(self):
        return sorted(self.spool.glob("*.request"))

    def children(self, name=""):
        pid = self.process.pid
        pids = map(int, Path(f"/proc/{pid}/task/{pid}/children").read_text().split())
        return [pid for pid in pids if name in Path(f"/proc/{pid}/comm").read_text()]

    def _answer(self):
        line = self.process.stdout.readline()
        assert line, self.log
        return json.loads(line)[self.protocol]

    def counters(self, line=""):
        print(line, file=self.process.stdin, flush=True)
        return self._answer()

    def submit(self, window):
        return self.counters(window.write(self.folder / "window"))

    def wait(self, condition):
        return wait_until(lambda: condition(counters := self.counters()) and counters)

    def spool_up(self, window):
        """Submits, and waits until the packer is done."""
        self.submit(window)
        wait_until(lambda: sum(map(is_alive, self.children())) <= 1)

    def settle(self, samples):
        """Waits until that many have been sent or dropped."""
        return self.wait(lambda c: c["sent"] + sum(c["dropped"].values()) >= samples)

    def finish(self):
        self.process.stdin.close()
        counters = self._answer()
        assert self.process.wait(PATIENCE) == 0, self.log
        return counters


def is_alive(pid):
    try:
        return ") Z " not in Path(f"/proc/{pid}/stat").read_text()
    except (FileNotFoundError, ProcessLookupError):
        return False
