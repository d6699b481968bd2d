"""The versions of Erlang to test: Debian's, which is stripped, and those from install-deps.sh."""

import functools
import subprocess
from dataclasses import dataclass
from pathlib import Path

from support.harness import BUILD, WORKLOADS, build_once
from support.runtimes import on_versions, require

SCENES = WORKLOADS / "erlang/scenes.erl"

# Idle schedulers would otherwise spin for a while, and take samples from the work.
QUIET = ["+sbwt", "none", "+sbwtdcpu", "none", "+sbwtdio", "none"]


@dataclass
class Erlang:
    home: Path

    def tool(self, name):
        return self.home / "bin" / name

    @property
    def program(self):
        return self.tool("erl")

    @property
    def machine(self):
        return next(self.home.glob("erts-*/bin/beam.smp"))

    def scene(self, *words, options=()):
        return [
            self.program,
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

on_erlangs = functools.partial(on_versions, "erlang", ERLANGS)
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
