"""The versions of .NET to test, and the C# workloads. install-deps.sh provides the runtimes."""

import functools
import json
import subprocess
from dataclasses import dataclass
from pathlib import Path

from support.harness import BUILD, WORKLOADS, build_once, reaches_entry
from support.runtimes import on_versions, require

SOURCES = WORKLOADS / "dotnet"
SDK = BUILD / "dotnet/sdk/lib/dotnet"

# With these, a program for .NET 8 runs on whichever version there is, and needs no ICU.
SETTINGS = ["DOTNET_ROLL_FORWARD=Major", "DOTNET_SYSTEM_GLOBALIZATION_INVARIANT=1"]

# A runtime that is killed would leave its debugger's pipes and socket in /tmp.
SETTINGS += ["DOTNET_EnableDiagnostics_IPC=0", "DOTNET_EnableDiagnostics_Debugger=0"]


@dataclass
class Dotnet:
    home: Path

    @property
    def program(self):
        return self.home / "dotnet"

    @property
    def framework(self):
        return next(self.home.glob("shared/Microsoft.NETCore.App/*"))

    def run(self, assembly, *arguments, settings=()):
        return ["env", *SETTINGS, *settings, self.program, assembly, *arguments]

    def scene(self, *arguments, settings=()):
        return self.run(scenes(), *arguments, settings=settings)

    def csc(self, *arguments, settings=()):
        """The command that runs the C# compiler, which is a precompiled .NET program."""
        require(SDK / "dotnet")
        compiler = next(SDK.glob("sdk/*/Roslyn/bincore/csc.dll"))
        references = [
            f"-r:{path}" for path in SDK.glob("packs/Microsoft.NETCore.App.Ref/*/ref/*/*.dll")
        ]
        return self.run(
            compiler, "-nologo", "-optimize", *references, *arguments, settings=settings
        )


DOTNETS = {version: Dotnet(BUILD / f"dotnet/{version}/lib/dotnet") for version in ("8", "9", "10")}

on_dotnets = functools.partial(on_versions, "dotnet", DOTNETS)
each_dotnet = on_dotnets(DOTNETS, ["10"])
each_dotnet_and_two_in_ci = on_dotnets(DOTNETS, ["8", "10"])
newest_dotnet = on_dotnets(["10"], ["10"])


@functools.cache
def scenes():
    """The workloads, compiled once for all versions, with a PDB beside them."""
    sources = sorted(SOURCES.glob("*.cs"))

    def build(folder):
        flags = ["-unsafe", "-debug:portable", "-deterministic", "-warnaserror", "-warn:9"]
        command = Dotnet(SDK).csc(*flags, f"-out:{folder}/Scenes.dll", *sources)
        subprocess.run(command, check=True)
        framework = {"name": "Microsoft.NETCore.App", "version": "8.0.0"}
        config = json.dumps({"runtimeOptions": {"framework": framework}})
        (folder / "Scenes.runtimeconfig.json").write_text(config)

    return build_once("dotnet", sources, build) / "Scenes.dll"


def is_whole(sample):
    return not sample.marker and (
        "start_thread" in sample.names[:2]
        or "__libc_start_main" in sample.names[:2]
        or reaches_entry(sample)
    )
