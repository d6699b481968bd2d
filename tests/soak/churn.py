"""Work in which nothing comes twice: each round has its own cgroup, files, names and labels."""

import collections
import subprocess

from support.harness import ROOT, compile_workload
from support.library import WITH_ARCHIVE

NAME = "fresh_{:08}"
BUILD_ID = b"stacktap-soak-id"

# At four rounds a second, these come to about a quarter of one CPU.
PROGRAM_SECONDS = PLUGIN_SECONDS = 0.012
FORKS, FORK_SECONDS = 3, 0.002
PYTHON_SECONDS, ROUNDS_PER_PYTHON = 0.04, 8

# A file that is removed at once may be gone before anyone can open it.
FILES_KEPT = 16

PYTHON = """
import time
def {name}():
    while time.thread_time() < until:
        sum(range(1000))
until = time.thread_time() + {seconds}
{name}()
"""


class Template:
    """Makes ELF files that differ in their function's name and their build id."""

    def __init__(self, path, *flags):
        own = f"-DNAME={NAME.format(0)}", f"-Wl,--build-id=0x{BUILD_ID.hex()}"
        self.data = compile_workload("twin", path, *own, *flags).read_bytes()

    def write(self, folder, number):
        name = NAME.format(number)
        data = self.data.replace(NAME.format(0).encode(), name.encode())
        (folder / name).write_bytes(data.replace(BUILD_ID, number.to_bytes(len(BUILD_ID), "big")))
        (folder / name).chmod(0o700)
        return folder / name


class Churn:
    def __init__(self, folder, cgroup):
        folder.mkdir()
        self.folder, self.cgroup = folder, cgroup
        self.rounds, self.files, self._kept = 0, 0, collections.deque()
        self._program = Template(folder / "program")
        self._plugin = Template(folder / "plugin", "-shared", "-fPIC")
        self._spawn = compile_workload("spawn", folder / "spawn")
        library = f"-I{ROOT}", "-Wl,-u,stacktap_mark", *WITH_ARCHIVE
        host = compile_workload("plugin_host", folder / "host", *library)
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "bufsize": 0}
        self._host = cgroup.child("host").start(host, PLUGIN_SECONDS, **pipes)
        assert self._host.stdout.read(1)

    def _fresh(self, template):
        self.files += 1
        self._kept.append(template.write(self.folder, self.files))
        if len(self._kept) > FILES_KEPT:
            self._kept.popleft().unlink()
        return self._kept[-1]

    def one_round(self):
        self.rounds += 1
        job = self.cgroup.child(f"job-{self.rounds}.service")
        forks = self._spawn, "fork", FORKS, FORK_SECONDS
        assert job.start(self._fresh(self._program), PROGRAM_SECONDS, *forks).wait() == 0
        if self.rounds % ROUNDS_PER_PYTHON == 0:
            script = PYTHON.format(name=f"script_{self.rounds}", seconds=PYTHON_SECONDS)
            assert job.start("/usr/bin/python3", "-ISc", script).wait() == 0
        job.remove()
        self._host.stdin.write(b"%s\n" % self._fresh(self._plugin))
        assert self._host.stdout.read(1)

    def finish(self):
        self._host.stdin.close()
        assert self._host.wait() == 0
