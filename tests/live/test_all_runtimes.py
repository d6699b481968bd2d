"""One capture in which every runtime is at work."""

import contextlib
import os
import shlex
import signal
from pathlib import Path

import pytest

from support import dotnets, erlangs, interpreters, jdks, nodes, pythons
from support.frames import breaks
from support.harness import WORKLOADS, let_work
from support.measuring import children
from support.pprof import share, total
from support.runtimes import require

pytestmark = [pytest.mark.names_only, pytest.mark.slow]


def workloads(seconds):
    """Each command, with the function in which it does half of its work."""
    dotnet, debians = dotnets.DOTNETS["10"], interpreters.DEBIANS
    require(dotnet.program)
    return {
        "java": (jdks.DEBIAN.java("Shares", seconds), "Shares$Half.run"),
        "dotnet": (dotnet.scene("shares", seconds), "Shop.Shares.Half"),
        "beam.smp": (erlangs.DEBIAN.scene("shares", seconds), "scenes:half/2"),
        "ruby": (debians["ruby"].run("shares", seconds), "Object#half"),
        "perl": (debians["perl"].run("shares", seconds), "main::half"),
        "php": (debians["php"].run("shares", seconds), "half"),
        "node": (nodes.SYSTEM.run("shares.js", seconds), "half"),
        "python": ([pythons.DEBIAN, "-IB", WORKLOADS / "shares.py", seconds], "half"),
    }


def test_each_has_its_own_frames(record):
    work = workloads(1.5)
    script = " & ".join(shlex.join(map(str, command)) for command, _ in work.values())
    result = record("-F", 199, "--", "sh", "-c", f"{script} & wait")

    assert "warning" not in result.stderr and not result.lost
    for program, (_, half) in work.items():
        samples = [s for s in result.samples if s.labels["process"].startswith(program)]
        inside = [sample for sample in samples if half in sample.names]

        assert total(inside) > 60 and total(inside) < 0.65 * total(samples), program
        assert share(inside, lambda s: not s.marker) >= 95, (program, breaks(inside))


def open_files(pid):
    for path in Path(f"/proc/{pid}/fd").iterdir():
        with contextlib.suppress(FileNotFoundError):
            yield os.readlink(path)


def test_workers_that_read_a_process_run_ahead_of_a_crowd(start, target):
    """Behind a hundred busy processes, they would get their turn only after those had ended."""
    program = target.start(*nodes.SYSTEM.run("shares.js", 1000))
    capture = start("--cgroup", target.path, prefix=["nice", "-n", -os.nice(0)])
    let_work([program.pid], 0.3)
    capture.catch_up()
    program.send_signal(signal.SIGSTOP)
    capture.catch_up()
    reads_it = {
        (os.getpriority(os.PRIO_PROCESS, int(pid)), f"/proc/{program.pid}/mem" in open_files(pid))
        for pid in children(capture.process.pid)
    }

    assert (-10, True) in reads_it and (0, False) in reads_it and (0, True) not in reads_it
