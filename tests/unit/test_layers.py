"""scripts/check-layers.sh, on small made-up trees."""

import shutil

import pytest

from support.harness import ROOT
from support.installing import run


@pytest.fixture
def check(tmp_path):
    """Takes the header that each file includes."""

    def run_on(includes):
        for folder in ("base", "bpf", "symbolize", "user", "vmlinux", "scripts"):
            (tmp_path / folder).mkdir()
        for name, header in includes.items():
            (tmp_path / name).parent.mkdir(exist_ok=True)
            (tmp_path / name).write_text(f'#include "{header}"\n')
        return run(shutil.copy(ROOT / "scripts/check-layers.sh", tmp_path / "scripts"), check=False)

    return run_on


def test_includes_that_run_one_way_pass(check):
    includes = {"base/a.c": "base/a.h", "base/a.h": "base/b.h", "symbolize/c.c": "base/a.h"}
    outcome = check(includes)
    assert (outcome.returncode, outcome.stdout, outcome.stderr) == (0, "", "")


@pytest.mark.parametrize(
    ("includes", "named"),
    [
        ({"base/a.c": "symbolize/c.h"}, ["base/a.c", "symbolize/c.h"]),
        ({"user/new/a.c": "base/a.h"}, ["user/new"]),
        (
            {"base/a.c": "base/b.h", "base/b.h": "base/c.h", "base/c.c": "base/a.h"},
            ["circle", "base/a", "base/b", "base/c"],
        ),
    ],
    ids=["upwards", "unlisted folder", "circle"],
)
def test_a_breach_fails_and_is_named(check, includes, named):
    outcome = check(includes)
    assert outcome.returncode == 1
    assert all(word in outcome.stdout + outcome.stderr for word in named)
