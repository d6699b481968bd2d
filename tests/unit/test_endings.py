"""No file holds another format than its name says. Each command refuses before it does anything."""

import os
import subprocess

import pytest

from support.harness import PATIENCE, STACKTAP, assert_one_line

# Each would fail in another way if it got as far as its work.
COMMANDS = {
    "record": "record --cgroup /no/such/cgroup",
    "trace": "trace main -p 2147483647",
    "top": "top --cgroup /no/such/cgroup",
    "report": "report no-such-file",
    "ctl": "ctl --control no-such-socket snapshot",
    "agent": "agent --cgroup /no/such/cgroup",
}


def run(line, folder, **options):
    command = [STACKTAP, *line.split()]
    return subprocess.run(
        command, capture_output=True, text=True, cwd=folder, timeout=PATIENCE, **options
    )


@pytest.mark.parametrize("command", COMMANDS)
def test_an_ending_that_the_command_cannot_write(command, tmp_path):
    endings = [".svg", ".csv", ".PNG", ".folded.gz", ".pb.zst"]
    for ending in endings + [".txt", ".json"] * (command != "report"):
        assert_one_line(run(f"{COMMANDS[command]} -o %d{ending}", tmp_path), 2, ".pb.gz")
    assert not os.listdir(tmp_path)


@pytest.mark.parametrize(
    ("command", "flags", "ending"),
    [
        ("record", "--format folded -o x.pb.gz", ".folded"),
        ("record", "--format pprof -o x.txt", ".pb.gz"),
        ("record", "--stats x.csv", ".json"),
        ("record", "--marks x.json", ".csv"),
        ("trace", "--format html -o x.folded", ".html"),
        ("report", "--format tree -o x.html", ".txt"),
        ("report", "--format html -o x.svg", ".html"),
        ("ctl", "--marks x.html", ".csv"),
        ("agent", "--marks %d.json", ".csv"),
    ],
)
def test_a_format_that_contradicts_the_ending(command, flags, ending, tmp_path):
    assert_one_line(run(f"{COMMANDS[command]} {flags}", tmp_path), 2, f"end it in {ending}")
    assert not os.listdir(tmp_path)


@pytest.mark.parametrize(
    ("flags", "start"),
    [
        ("-o x.HTM", b"<!"),
        ("-o x.collapsed", b"main 1"),
        ("-o x.TXT", b"samples: 1"),
        ("-o x.pprof", b"\x1f\x8b"),
        ("-o x.json.1", b"\x1f\x8b"),
        ("--format folded -o x.txt", b"main 1"),
        ("--format html -o x.out", b"<!"),
    ],
)
def test_names_that_suit(flags, start, tmp_path):
    assert run(f"report - {flags}", tmp_path, input="main 1\n").returncode == 0
    (path,) = tmp_path.iterdir()
    assert path.read_bytes().startswith(start)
