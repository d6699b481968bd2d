"""The versions of Erlang to test: Debian's, which is stripped, and those from install-deps.sh."""

import functools
import subprocess
from dataclasses import dataclass
from pathlib import Path

import pytest

from support.harness import BUILD, WORKLOADS, build_once
from support.runtimes import require, version_marks

SCENES = WORKLOADS / "erlang/scenes.erl"

# Idle schedulers would otherwise spin for a while, and take samples from the work.
QUIET = ["+sbwt", "none", "+sbwtdcpu", "none", "+sbwtdio", "none"]


@dataclass
class Erlang:
    home: Path

    def tool(self, name):
        return self.home / "bin" / name

    @property
    def machine(self):
        return next(self.home.glob("erts-*/bin/beam.smp"))

    def scene(self, *words, options=()):
        return [
            self.tool("erl"),
            *QUIET,
            *options,
            "-noshell",
            "-pa",
            scenes(),
            "-run",
            "scenes",
            *words,
        ]


DEBIAN = Erlang(Path("/usr/lib/erlang"))
ERLANGS = {"debian": DEBIAN} | {
    v: Erlang(BUILD / f"erlang/{v}/lib/erlang") for v in ("26", "27", "28", "29")
}


def on_erlangs(names, in_ci):
    """Runs a test with each of those as `erlang`."""
    cases = [
        pytest.param(
            ERLANGS[name], id=name, marks=version_marks(ERLANGS[name].tool("erl"), name in in_ci)
        )
        for name in names
    ]
    return pytest.mark.parametrize("erlang", cases)


each_erlang = on_erlangs(ERLANGS, ["29"])
each_erlang_and_two_in_ci = on_erlangs(ERLANGS, ["debian", "29"])
debians_erlang = on_erlangs(["debian"], ["debian"])


@functools.cache
def scenes():
    """The folder with the workload, which is compiled once for all versions. Guests get a copy."""

    def build(folder):
        subprocess.run([require(DEBIAN.tool("erlc")), "-Werror", "-o", folder, SCENES], check=True)

    return build_once("erlang", [SCENES], build)


def is_whole(sample):
    return not sample.marker and "start_thread" in sample.names[:2]
