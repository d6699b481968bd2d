"""The interpreters to test: Debian's, and those from conda-forge wherever micromamba is."""

import shutil
import subprocess
from pathlib import Path

from support.harness import BUILD

DEBIAN = Path("/usr/bin/python3").resolve()
PYTHONS = {"debian": DEBIAN}
if shutil.which("micromamba"):
    PYTHONS |= {f"3.{n}": BUILD / f"python/3.{n}/bin/python3.{n}" for n in range(9, 15)}


def ask(python, script, *arguments):
    return subprocess.check_output([python, "-I", "-B", "-c", script, *arguments], text=True)


def headers(python):
    return ask(python, "import sysconfig; print(sysconfig.get_path('include'))").strip()


def python_frames(sample):
    """Function, file and line of each, outermost first."""
    return [f.chain[0] for f in sample.frames if not f.mapping and f.chain[0][1]]
