"""Running `stacktap trace`, and reading what it writes."""

import os
import select
import signal
import subprocess
from collections import Counter
from dataclasses import dataclass

from support.harness import PATIENCE, STACKTAP
from support.pprof import Profile, fields, numbers, scalar


@dataclass
class Chain:
    frames: list  # outermost first
    calls: int
    self_time: int | None
    labels: dict

    @property
    def text(self):
        return ";".join(frame.name for frame in self.frames)


class TraceProfile(Profile):
    def _sample(self, item):
        values = numbers(item, 2)
        assert len(values) == len(self.sample_types) and any(values)
        labels = {
            self._text(label, 1): self._text(label, 2) or scalar(label, 3)
            for label in map(fields, item[3])
        }
        frames = [self.locations[i - 1] for i in reversed(numbers(item, 1))]
        return Chain(frames, values[0], values[1] if values[1:] else None, labels)

    def _sum(self, value, labels):
        sums = Counter()
        for chain in self.samples:
            if chain.labels.items() >= labels.items():
                sums[chain.text] += value(chain)
        return dict(+sums)

    def calls(self, **labels):
        return self._sum(lambda chain: chain.calls, labels)

    def seconds(self):
        return self._sum(lambda chain: chain.self_time / 1e9, {})


class Tracing:
    """A `stacktap trace`. It is counting by the time that this has been made."""

    def __init__(self, cgroup, path, *arguments, prefix=(), **options):
        self.path = path
        ready, write_end = os.pipe()
        self.process = cgroup.start(
            *[*prefix, STACKTAP, "trace", "-o", path, "--ready-fd", write_end, *arguments],
            **{"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True} | options,
            pass_fds=[write_end],
        )
        os.close(write_end)
        with open(ready, "rb") as pipe:
            assert select.select([pipe], [], [], PATIENCE)[0]
            assert pipe.read(1) == b"\n", self.process.stderr.read()

    def finish(self, status=0):
        """Returns the profile, which gets what was printed as .stdout and .stderr."""
        stdout, stderr = self.process.communicate(timeout=PATIENCE)
        assert self.process.returncode == status, stderr
        profile = TraceProfile(self.path.read_bytes())
        profile.stdout, profile.stderr = stdout, stderr
        return profile

    def stop(self):
        self.process.send_signal(signal.SIGINT)
        return self.finish()


class Server:
    """The workload `calls serve`, which is waiting inside t_serve() when this has been made."""

    def __init__(self, cgroup, program):
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "bufsize": 0}
        self.process = cgroup.start(program, "serve", **pipes)
        self.pid = self.process.pid
        assert self.process.stdout.readline() == b"0\n"

    def ask(self, request):
        """A number of calls of t_leaf(), or "r" for a new call of t_serve()."""
        self.process.stdin.write(f"{request}\n".encode())
        assert self.process.stdout.readline()

    def end(self):
        self.process.stdin.close()
        assert self.process.wait(PATIENCE) == 0
