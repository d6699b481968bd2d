"""Driving the tiny_jit workload, and writing its perf map and jitdump for it."""

import struct
import subprocess
import time
from pathlib import Path

from support.harness import PATIENCE
from support.pprof import total

CODE, SLOT_SIZE = 0x10_0000_0000, 64


def address(slot):
    return CODE + slot * SLOT_SIZE


def line(slot, name):
    return f"{address(slot):x} {SLOT_SIZE:x} {name}\n"


class Jit:
    """A tiny_jit with a /tmp of its own, which is a new tmpfs unless `tmp` is a folder for it."""

    def __init__(self, cgroup, program, *arguments, tmp=None, unshare=(), prefix=()):
        mount = f"mount --bind {tmp}" if tmp else "mount -t tmpfs tmpfs"
        enter = ["unshare", "-m", *unshare, "sh", "-ec", f'{mount} /tmp; exec "$@"', "sh"]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        command = [*enter, *prefix, f"./{program.name}", *arguments]
        self.process = cgroup.start(*command, cwd=program.parent, **pipes)
        self.inner_pid = self.tell("")
        self.tmp = Path(f"/proc/{self.process.pid}/root/tmp")
        self.map = self.tmp / f"perf-{self.inner_pid}.map"

    def tell(self, command):
        print(command, file=self.process.stdin, flush=True)
        return int(self.process.stdout.readline())

    def run(self, slot=0, leaf=0, seconds=0.1):
        self.tell(f"run {slot} {leaf} {seconds}")

    def end(self):
        self.process.communicate(timeout=PATIENCE)

    def start_dump(self):
        self.dump = self.tmp / f"jit-{self.inner_pid}.dump"
        self.dump.write_bytes(struct.pack("=6I2Q", 0x4A695444, 1, 40, 0, 0, self.inner_pid, 0, 0))
        self.tell(f"map /tmp/{self.dump.name}")

    def log(self, kind, body):
        with self.dump.open("ab") as file:
            file.write(struct.pack("=2IQ", kind, 16 + len(body), time.monotonic_ns()) + body)

    def load(self, slot, name, index):
        fields = (0, address(slot), address(slot), SLOT_SIZE, index)
        self.log(0, struct.pack("=5Q", *fields) + name.encode() + bytes(1 + SLOT_SIZE))


def callers(samples, leaf=0):
    """The JIT frames under which that leaf ran."""
    name = f"leaf_{leaf}"
    samples = [s for s in samples if name in s.names]
    assert total(samples) >= 20
    return [s.frames[s.names.index(name) - 1] for s in samples]


def names(samples, leaf=0):
    return {frame.name for frame in callers(samples, leaf)}
