"""Where files go, and that they go away again."""

import re

import pytest

from support.harness import BUILD, ROOT
from support.installing import files_in, make, run

CONFIG = "etc/stacktap/agent.conf"


def test_uninstall_undoes_install_and_touches_nothing_else(tmp_path):
    stage = tmp_path / "a staging folder"
    others = {"usr/local/bin/stacktap-mine", "usr/local/share/man/man1/stacktap-mine.1"}
    for name in others:
        (stage / name).parent.mkdir(parents=True)
        (stage / name).touch()

    make("install", f"DESTDIR={stage}", umask=0o077)
    ours = files_in(stage) - others
    assert {name for name in ours if not name.startswith("usr/local/")} == {CONFIG}
    assert {"usr/local/bin/stacktap", "usr/local/lib/systemd/system/stacktap.service"} < ours
    for name in ours:
        assert (stage / name).stat().st_mode & 0o777 == (0o755 if "/bin/" in name else 0o644), name
        assert str(stage).encode() not in (stage / name).read_bytes(), name

    make("uninstall", f"DESTDIR={stage}", "BUILD=/nonexistent")
    assert files_in(stage) == others
    assert [*stage.rglob("stacktap")] == []


def test_an_edited_config_survives_install_and_uninstall(tmp_path):
    make("install", f"PREFIX={tmp_path}")
    (tmp_path / CONFIG).write_text("frequency = 7\n")
    for target in ("install", "uninstall", "uninstall"):
        assert CONFIG in make(target, f"PREFIX={tmp_path}").stdout
        assert (tmp_path / CONFIG).read_text() == "frequency = 7\n"
    assert files_in(tmp_path) == {CONFIG}


def test_each_folder_can_be_chosen(tmp_path):
    names = ["BIN", "LIB", "INCLUDE", "MAN", "DOC", "BASHCOMP", "ZSHCOMP", "UNIT", "SYSCONF"]
    settings = [f"DESTDIR={tmp_path}", *(f"{name}DIR=/{name}" for name in names)]
    make("install", *settings)
    assert {name.split("/")[0] for name in files_in(tmp_path)} == set(names)
    flags = run("pkg-config", "--cflags", "--libs", tmp_path / "LIB/pkgconfig/stacktap.pc").stdout
    assert flags.split() == ["-I/INCLUDE", "-L/LIB", "-lstacktap"]
    make("uninstall", *settings)
    assert files_in(tmp_path) == set()


def test_the_library_can_be_installed_alone(tmp_path):
    make("install-library", "PREFIX=~/local", f"HOME={tmp_path}")
    libraries = {f"lib/libstacktap.{ending}" for ending in ("a", "so", "so.1")}
    described = "lib/pkgconfig/stacktap.pc"
    assert files_in(tmp_path / "local") == {"include/stacktap.h", described, *libraries}
    assert f"libdir={tmp_path}/local/lib\n" in (tmp_path / "local" / described).read_text()


def test_units_name_what_was_installed(prefix):
    units = sorted((prefix / "lib/systemd/system").iterdir())
    assert not run("systemd-analyze", "verify", "--man=no", *units).stderr.count("stacktap")
    text = "".join(unit.read_text() for unit in units)
    paths = re.findall(r"(?:ExecStart=|STACKTAP=|--config )(\S+)", text)
    expected = {"bin/stacktap", "bin/stacktap-rotate.sh", CONFIG}
    assert {path.removeprefix(f"{prefix}/") for path in paths} == expected
    assert expected < files_in(prefix)


def test_links_between_the_installed_docs_hold(prefix):
    pages = [*(prefix / "share/doc/stacktap").rglob("*.md")]
    assert len(pages) == len([*ROOT.glob("docs/*.md"), *ROOT.glob("*.md")])
    for page in pages:
        for target in re.findall(r"\]\(([\w./-]+)[#)]", page.read_text()):
            assert (page.parent / target).exists(), (page.name, target)


@pytest.mark.parametrize(
    ("setting", "words"),
    [
        ("PREFIX=/two words", "'/two words/bin'"),
        ("PREFIX=relative", "full path"),
        # As in a cross build.
        (f"RUN_STACKTAP={BUILD}/libstacktap.a", "set RUN_STACKTAP"),
    ],
)
def test_what_cannot_work_installs_nothing(tmp_path, setting, words):
    outcome = make("install", f"DESTDIR={tmp_path}/", setting, check=False)
    assert outcome.returncode and words in outcome.stderr
    assert not [*tmp_path.iterdir()]
