"""Files that keep their reader waiting."""

import os
import re
import shutil
import signal
import subprocess
import sys

import pytest

from support.debug_data import assert_named, sh, split
from support.harness import ROOT, let_work, reaches_entry, wait_until
from support.jit import Jit, line, names
from support.pprof import total


class FuseMount:
    """Copies of one file, under the names 0, 1, 2 and so on."""

    def __init__(self, cgroup, path, file):
        path.mkdir()
        self.path = path
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "bufsize": 0}
        self.server = cgroup.start(
            sys.executable, ROOT / "tests/support/fuse.py", path, file, **pipes
        )
        assert self.server.stdout.readline() == b"mounted\n"

    def become(self, state):
        self.server.stdin.write(state + b"\n")
        assert self.server.stdout.readline() == state + b"\n"

    def remove(self):
        self.server.kill()
        subprocess.run(["umount", "-lc", self.path], check=True)


@pytest.fixture
def fuse(cgroup, folder):
    mounts = []

    def mount(file):
        mounts.append(FuseMount(cgroup, folder / f"mount{len(mounts)}", file))
        return mounts[-1]

    yield mount
    for each in mounts:
        each.remove()


@pytest.mark.names_only
@pytest.mark.parametrize("when", ["before", "during"])
def test_stalled_fuse_mount_does_not_hold_up_the_capture(
    start, fuse, workload, twins, cgroup, when
):
    """Taken in turn, these files would keep a reader waiting for 12 s or more."""
    target = cgroup.child("target")
    mounts = [fuse(workload("threads")) for _ in range(3)]
    programs = [mount.path / str(number) for mount in mounts for number in range(3)]
    slow = [target.start("nice", "-n", 12, program, 1000, 0.01) for program in programs]
    wait_until(lambda: all(len(os.listdir(f"/proc/{p.pid}/task")) == 3 for p in slow))

    def stall(moment):
        for mount in mounts if moment == when else []:
            mount.become(b"stalled")

    stall("before")
    capture = start("--cgroup", target.path)
    timed = start("--cgroup", target.path, "-d", 1)
    target.run(twins[1], 0.5)
    stall("during")
    result = capture.stop()
    stalled = [s for s in result.samples if s.labels.get("pid") in {p.pid for p in slow}]

    assert timed.finish().profile.duration < 6e9
    assert_named(result, "gamma_work")
    assert stalled and not result.having("worker") and result.lost == 0
    warned = re.findall(r"warning: no names for (.*)/\d.*stalled", result.stderr)
    folders = {os.path.dirname(frame.file) for sample in stalled for frame in sample.frames}
    assert warned and sorted(warned) == [str(m.path) for m in mounts if str(m.path) in folders]


def test_stalled_mount_does_not_get_another_file_system_given_up(
    start, fuse, twins, folder, cgroup
):
    """Closing its file stalls, when 16 others have come since. So do debuglinks that lead to it."""
    target, mount = cgroup.child("target"), fuse(twins[0])
    split(twins[0], folder)
    sh("objcopy --add-gnu-debuglink=program.debug program", folder)
    sh(f"ln -sf {mount.path}/1 program.debug", folder)
    linked = [shutil.copy(folder / "program", folder / f"linked{n}") for n in range(3)]
    healthy = [shutil.copy(twins[1], folder / f"healthy{n}") for n in range(16)]

    def run_and_keep(program):
        """It works twice, since one pause of a virtual CPU can pass for all of its work.

        It then stays alive, so it is named even if a busy machine overflows perf's records.
        """
        process = target.start(program, 1000)
        let_work([process.pid], 0.02)
        let_work([process.pid], 0.02)
        process.send_signal(signal.SIGSTOP)

    capture = start("--cgroup", target.path)
    process = target.start(mount.path / "0", 1000)
    let_work([process.pid], 0.1)
    capture.catch_up()
    process.kill()
    process.wait()
    mount.become(b"stalled")
    for program in linked + healthy:
        run_and_keep(program)
    result = capture.stop()
    named = {s.labels["exe"] for s in result.having("gamma_work")}
    unnamed = set(map(str, healthy)) - named

    assert_named(result, "gamma_work")
    assert named == set(map(str, healthy)), (
        result.stderr,
        [s.names for s in result.samples if s.labels.get("exe") in unnamed],
    )


@pytest.mark.names_only
def test_snapshots_that_wait_for_a_stalled_file_take_bounded_memory(record, fuse, workload, cgroup):
    """Together they come to 100 MiB."""
    mount = fuse(workload("shapes"))
    process = cgroup.start(mount.path / "0", "large", 1000)
    let_work([process.pid], 0.05)
    mount.become(b"stalled")
    result = record("-p", process.pid, "-F", 1999, "--max-samples", 1000)

    assert total(s for s in result.samples if s.marker != "[lost]") == 1000
    assert result.stats["self"]["peak_rss_bytes"] < 96 << 20


@pytest.mark.names_only
def test_file_that_is_slow_is_waited_for(start, fuse, twins, cgroup):
    """Sampling is over before the first table comes, and still the stacks are whole."""
    target, mount = cgroup.child("target"), fuse(twins[0])
    process = target.start(mount.path / "0", 1000)
    let_work([process.pid], 0.05)
    mount.become(b"slow")
    result = start("--cgroup", target.path, "--max-samples", 200).finish()

    assert_named(result)
    assert "warning" not in result.stderr


@pytest.mark.names_only
@pytest.mark.parametrize(
    "plant", ["mkfifo $map", "ln -s $PWD/names $map", "cp names $map; chown 4321 $map"]
)
def test_bad_jit_map_gives_no_names(record, workload, folder, plant):
    shutil.copy(workload("shapes"), folder)
    (folder / "names").write_text("0 ffffffffffff planted\n")
    script = f"mount -t tmpfs tmpfs /tmp; map=/tmp/perf-$$.map; {plant}; exec ./shapes jit 0.3"
    result = record("--", "unshare", "-m", "sh", "-ec", script, cwd=folder)
    samples = result.having("leaf")

    assert total(samples) >= 150 and all(map(reaches_entry, samples))
    assert {s.names[s.names.index("leaf") - 1] for s in samples} == {"[jit]"}
    assert not any("planted" in text for text in result.profile.strings)


@pytest.mark.names_only
def test_jit_maps_on_a_stalled_mount_spare_the_others(start, fuse, workload, target):
    program = workload("tiny_jit")
    mount = fuse(program)
    stalled = [Jit(target, program, tmp=mount.path) for _ in range(3)]
    healthy = Jit(target, program)
    healthy.map.write_text(line(0, "named"))
    mount.become(b"stalled")
    capture = start("--cgroup", target.path)
    for process in stalled:
        process.run(0, 0, 0.05)
    healthy.run(0, 1)
    result = capture.stop()

    assert names(result.samples, 0) == {"[jit]"} and names(result.samples, 1) == {"named"}
    assert result.stderr.count("reading it stalled") == 1
