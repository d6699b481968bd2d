"""What make rebuilds when its flags change. The library stands in for the rest, as it is small."""

import os

import pytest

from support.harness import ROOT
from support.installing import make, run

SOURCES = len([*(ROOT / "user/client").glob("*.c")])


@pytest.fixture
def build(tmp_path):
    """Returns how many files a run of make compiled, and how many it linked."""

    def count_steps(*settings, goal="library"):
        steps = make(goal, f"BUILD={tmp_path}", "CFLAGS=-O0", *settings).stdout.split()
        return steps.count("CC"), steps.count("LINK")

    assert count_steps() == (SOURCES, 1)
    return count_steps


def test_new_flags_rebuild_what_they_affect_and_only_once(build, tmp_path):
    quoted = "CFLAGS=-O0 -g -DUNUSED='\"a, b\"'"

    assert build() == (0, 0)
    assert build("LDFLAGS=-Wl,-O1") == (0, 1)
    assert ".debug_info" not in run("readelf", "-SW", tmp_path / "libstacktap.so").stdout
    assert build(quoted) == (SOURCES, 1)
    assert ".debug_info" in run("readelf", "-SW", tmp_path / "libstacktap.so").stdout
    assert build(quoted) == (0, 0)
    assert build() == (SOURCES, 1)


def test_installing_under_sudo_keeps_what_the_user_built(build, tmp_path):
    settings = ["CFLAGS=-O1", f"PREFIX={tmp_path}/prefix", f"SUDO_UID={os.getuid()}"]
    assert build(*settings, goal="install-library") == (0, 0)


def test_only_the_program_needs_packages_and_a_missing_one_is_named(build, tmp_path):
    nothing = f"PKG_CONFIG=env PKG_CONFIG_LIBDIR={tmp_path} PKG_CONFIG_PATH= pkg-config"
    outcome = make(f"{tmp_path}/stacktap", f"BUILD={tmp_path}", nothing, check=False)

    assert outcome.returncode and "libbpf" in outcome.stderr and "install-deps.sh" in outcome.stderr
    assert "CC" not in outcome.stdout.split()
    assert build(nothing) == (0, 0)
