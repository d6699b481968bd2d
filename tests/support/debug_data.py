"""Taking programs apart as distributions do, and checking the names that come back."""

import re
import shutil
import subprocess

from support.harness import WORKLOADS
from support.pprof import share, total


def sh(script, folder):
    subprocess.run(["sh", "-ec", script], cwd=folder, check=True)


def build_id(path):
    return re.search(
        r"Build ID: (\w+)", subprocess.check_output(["readelf", "-n", path], text=True)
    )[1]


def split(program, folder):
    """Makes folder/program, which is stripped, and folder/program.debug."""
    shutil.copy(program, folder / "program")
    sh("objcopy --only-keep-debug program program.debug; strip program", folder)
    return folder / "program", folder / "program.debug"


def install_by_id(debug, program, folder):
    identity = build_id(program)
    target = folder / ".build-id" / identity[:2] / f"{identity[2:]}.debug"
    target.parent.mkdir(parents=True)
    return shutil.move(debug, target)


def line_of(file, text):
    lines = (WORKLOADS / file).read_text().splitlines()
    return next(number for number, line in enumerate(lines, 1) if text in line)


def assert_named(result, name="alpha_work"):
    samples = result.having(name)
    assert total(samples) >= 150, result.stderr
    assert all(not s.marker and s.names[s.names.index(name) - 1] == "work" for s in samples)


def assert_inlined(result, name="alpha_work"):
    """twin.c's function has burn() inlined into it, and that has spin()."""
    assert_named(result, name)
    callers = [
        ("burn", str(WORKLOADS / "work.h"), line_of("work.h", "spin(50000)")),
        (name, str(WORKLOADS / "twin.c"), line_of("twin.c", "burn(seconds)")),
    ]
    leaves = [s for s in result.samples if s.names[-1] == name]
    assert share(leaves, lambda s: s.frames[-1].chain[1:] == callers) >= 90


def assert_without_lines(result, name="alpha_work"):
    assert_named(result, name)
    assert {tuple(s.frames[s.names.index(name)].chain) for s in result.having(name)} == {
        ((name, "", 0),)
    }


def assert_unnamed(result, file="program"):
    """The samples are all there and whole, but no frame in that file has a made-up name."""
    samples = [s for s in result.samples if s.frames[-1].file.endswith(f"/{file}")]
    assert total(samples) >= 150
    assert all(re.fullmatch(rf"{file}\+0x\w+|.*@plt", s.names[-1]) for s in samples)
