"""Running make as a user would, and asking the built program what it offers."""

import functools
import os
import re
import subprocess

from support.harness import BUILD, PATIENCE, ROOT, building

COMMANDS = ["record", "top", "dump", "trace", "report", "agent", "ctl", "doctor"]

# Other tests are running these, so they are not remade even if a source has changed.
_BUILT = [
    "all",
    "build/internal.a",
    "build/user/cmd/main.o",
    "build/libstacktap.so",
    "build/libstacktap.a",
    "build/libstacktap-heap.so",
]

_INHERITED = {"MAKEFLAGS", "MAKELEVEL", "PREFIX", "DESTDIR", "DEBEMAIL", "DEBFULLNAME"}


def run(*command, check=True, **options):
    outcome = subprocess.run(
        [*map(str, command)], capture_output=True, text=True, timeout=PATIENCE, **options
    )
    assert not (check and outcome.returncode), outcome.stdout + outcome.stderr
    return outcome


def make(*arguments, source=ROOT, **options):
    environment = {name: value for name, value in os.environ.items() if name not in _INHERITED}
    as_built = [f"--assume-old={name}" for name in _BUILT if source == ROOT]
    command = ["make", "--silent", *as_built, *arguments]
    with building():
        return run(*command, cwd=source, env=environment, **options)


def files_in(folder):
    return {str(path.relative_to(folder)) for path in folder.rglob("*") if not path.is_dir()}


@functools.cache
def flags_of(command):
    help_text = run(BUILD / "stacktap", command, "--help").stdout
    return set(re.findall(r"(?m)^  (?:-\w, |    )(--[\w-]+)", help_text))
