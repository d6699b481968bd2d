"""Running `stacktap agent` and `stacktap ctl`."""

import os
import select
import signal
import subprocess

from support.harness import PATIENCE, STACKTAP, wait_until
from support.pprof import Profile

INDEX = ".stacktap-index"


class Control:
    """The other end of a control socket."""

    def __init__(self, path):
        self.path = path

    def attempt(self, *words, prefix=()):
        command = [*prefix, STACKTAP, "ctl", "--control", self.path, *words]
        return subprocess.run(command, capture_output=True, text=True, timeout=PATIENCE)

    def __call__(self, *words):
        outcome = self.attempt(*words)
        assert outcome.returncode == 0, outcome.stderr
        return outcome.stdout

    def status(self):
        pairs = (line.split(": ") for line in self("status").splitlines())
        return {key: text == "yes" if text in ("yes", "no") else float(text) for key, text in pairs}

    def wait_for_more(self, counter, amount):
        goal = self.status()[counter] + amount
        wait_until(lambda: self.status()[counter] >= goal)

    def snapshot(self):
        path = self.path.with_name("snapshot")
        self("snapshot", "-o", path)
        return Profile(path.read_bytes())


class Agent:
    """An agent with `folder` as its working directory. It has started when this has been made."""

    def __init__(self, cgroup, folder, *arguments, prefix=(), program=STACKTAP):
        self.folder, self.ctl = folder, Control(folder / "run" / "control")
        ready, write_end = os.pipe()
        own = ["--control", self.ctl.path, "--ready-fd", write_end]
        with open(folder / "stderr", "w") as stderr:
            self.process = cgroup.start(
                *[*prefix, program, "agent", *own, *arguments],
                **{"cwd": folder, "stderr": stderr, "pass_fds": [write_end]},
            )
        os.close(write_end)
        with open(ready, "rb") as pipe:
            assert select.select([pipe], [], [], PATIENCE)[0]
            assert pipe.read() == b"\n", self.stderr

    @property
    def stderr(self):
        return (self.folder / "stderr").read_text(errors="backslashreplace")

    def finish(self, status=0):
        assert self.process.wait(PATIENCE) == status, self.stderr

    def stop(self, status=0):
        self.process.send_signal(signal.SIGTERM)
        self.finish(status)


def read_windows(folder):
    """Every file there but the index, hidden or not, in the order of their names."""
    paths = sorted(set(folder.iterdir()) - {folder / INDEX})
    return [Profile(path.read_bytes()) for path in paths]
