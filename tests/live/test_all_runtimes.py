"""One capture in which every runtime is at work."""

import shlex

import pytest

from support import dotnets, erlangs, interpreters, jdks, nodes, pythons
from support.frames import breaks
from support.harness import WORKLOADS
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
