"""Files as people have them are read rightly, or refused with their name, a place and a cause."""

import gzip
import os
import time
import zlib

import pytest

from support.harness import assert_one_line
from support.pprof_build import Builder, Line, Place, field, message
from support.reports import folded, report, run_report

TEXT = "main;do work;é 12\nmain 3\n"
WANTED = {"main;do work;é": 12, "main": 3}


@pytest.mark.parametrize(
    "data",
    [
        TEXT.replace("\n", "\r\n").encode(),
        TEXT.replace("\n", "\r").encode(),
        TEXT.encode("utf-8-sig"),
        TEXT.replace("\n", "\r\n").encode("utf-16"),
        b"".join(line.encode("utf-8-sig") for line in TEXT.splitlines(True)),
        TEXT.rstrip().encode(),
        f"\n \n# a note 5\n{TEXT}\n\t\n".encode(),
        "  main;do work;é \t 12  \nmain\t3.000\n".encode(),
        "main;do work;é 5\nmain 4\nmain;do work;é 7\nmain -1\nidle 0\n".encode(),
        gzip.compress(TEXT.encode()[:9]) + gzip.compress(TEXT.encode()[9:]),
    ],
    ids=["crlf", "cr", "bom", "utf16", "joined", "unended", "blank", "spaces", "repeats", "gzip"],
)
def test_folded_text_as_people_save_it(data, tmp_path):
    (tmp_path / "saved").write_bytes(data)
    assert folded(tmp_path / "saved") == WANTED


def test_stdin_and_a_file_named_like_a_flag(tmp_path):
    (tmp_path / "-n").write_text("main 1")
    assert folded("-", "--", "-n", input=TEXT, cwd=tmp_path) == WANTED | {"main": 4}


def test_a_capture_without_samples_is_an_empty_folded_file(tmp_path):
    (tmp_path / "empty.folded").touch()
    outcome = run_report(tmp_path / "empty.folded")
    assert outcome.stdout.startswith("samples: 0\n") and "no samples" in outcome.stderr


def good():
    return Builder().add(["main"], 1, 10).encode()


def deep(depth):
    return good() + field(2, field(1, b"\5" * depth) + field(2, b"\1\1"))


def inlined_often():
    builder = Builder().add([Place((Line("f"),) * 1000)], 1, 1)
    return builder.encode() + field(2, field(1, b"\5" * 60) + field(2, b"\1\1")) * 1000


BAD = {
    "empty": (b"", ["empty"]),
    "no count": (b"main 1\n\nmain;work\n", ["line 3", "'main;work'"]),
    "decimal comma": (b"main 1,5\n", ["line 1", "'1,5'", "count"]),
    "thousands": (b"main 1,000\n", ["line 1", "'1,000'"]),
    "no stack": (b"main 1\n 12\n", ["line 2", "no stack"]),
    "huge count": (b"main 9223372036854775808\n", ["line 1", "63 bits"]),
    "huge sum": (b"a 9223372036854775807\nb 1\n", ["line 2", "63 bits"]),
    "zeroed tail": (b"main 1\n" * 100 + b"\0" * 9, ["line 101", "NUL"]),
    "escape": (b"main \x1b[2J\n", [r"\x1b[2J"]),
    "deep text": (b"a;" * 65536 + b"a 1\n", ["line 1", "65536"]),
    "long name": (b"a" * (2**20 + 1) + b" 1\n", ["line 1", "1048576"]),
    "half utf16": (TEXT.encode("utf-16")[:-1], ["offset", "UTF-16"]),
    "perf": (b"PERFILE2h\0\0\0" + bytes(200), ["perf.data"]),
    "elf": (b"\x7fELF\2\1\1" + bytes(200), ["program"]),
    "page": (b"<!doctype html>\n", ["web page"]),
    "json": (b'{"samples": 12}', ["JSON"]),
    "zeros": (bytes(200), ["offset 0", "neither"]),
    "cut gzip": (gzip.compress(good())[:-5], ["offset", "cut short"]),
    "bad checksum": (gzip.compress(good())[:-8] + bytes(8), ["offset", "corrupt"]),
    "cut": (good()[:-2], [f"offset {len(good()) - 6}", "cut short"]),
    "cut inside gzip": (gzip.compress(good()[:-2]), ["unpacked, offset", "cut short"]),
    "no strings": (good()[: good().index(b"\x32\0")], ["offset 0", "no string 1"]),
    "no location": (good() + field(2, field(1, 99)), [f"offset {len(good())}", "location 99"]),
    "no function": (good() + field(4, message(99, 0, 0, message(98))), ["function 98"]),
    "id twice": (good() + field(4, message(5)), ["id 5", "taken"]),
    "id zero": (good() + field(5, b""), ["id 0"]),
    "values": (good() + field(2, field(2, 1)), ["1 values for 2"]),
    "wrong type": (good() + field(4, field(3, b"x")), ["location", "malformed"]),
    "two profiles": (Builder(time=5).encode() * 2, ["second profile"]),
    "deep": (deep(65537), ["offset", "65536"]),
    "frames": (inlined_often(), ["offset", "more frames than the limit"]),
    "go text": (b"goroutine profile: total 5\n3 @ 0x484be1\n", ["pprof -proto"]),
    "labels": (Builder().add([], 1, 1, key=["x"] * 257).encode(), ["labels", "256"]),
    "overflow": (Builder().add([], 1, 2**62).add(["a"], 1, -(2**62)).encode(), ["63 bits"]),
}


@pytest.mark.parametrize("case", BAD)
def test_bad_file(case, tmp_path):
    data, words = BAD[case]
    (tmp_path / "good").write_bytes(good())
    (tmp_path / "the file").write_bytes(data)
    outcome = run_report("good", "the file", "-o", "out.html", cwd=tmp_path)
    assert_one_line(outcome, 1, "the file: ", *words)
    assert sorted(os.listdir(tmp_path)) == ["good", "the file"]


def test_the_deepest_stack_is_shown(tmp_path):
    (tmp_path / "p").write_bytes(deep(65536))
    assert report("--format=tree", tmp_path / "p").endswith(" (65535) main\n")
    assert folded(tmp_path / "p") == {"main": 1, ";".join(["main"] * 65536): 1}


def test_size_limit(tmp_path):
    with open(tmp_path / "sparse", "wb") as file:
        file.truncate(1 << 40)
    (tmp_path / "bomb").write_bytes(zlib.compress(bytes(1 << 24), wbits=31) * 4096)
    for name in "sparse", "bomb":
        assert_one_line(run_report(tmp_path / name), 1, name, "limit of 1024 MiB")


def test_profiles_of_different_things_are_not_merged(tmp_path):
    Builder("space/bytes", period_type="space/bytes").add(["a"], 1).write(tmp_path / "heap")
    (tmp_path / "cpu").write_bytes(good())
    assert_one_line(run_report("cpu", "heap", cwd=tmp_path), 1, "heap measures something else")
    assert_one_line(run_report("cpu", "--base=heap", cwd=tmp_path), 1, "heap measures")
    assert folded(tmp_path / "cpu", "-", input=TEXT) == WANTED | {"main": 4}


# 2025-03-01 03:10:00 UTC, which is 08:40 in the tests' zone.
START = 1740798600
INDIA = {"env": os.environ | {"TZ": "IST-5:30"}}


def write_windows(folder, start):
    for minute in range(5):
        builder = Builder(time=(start + 60 * minute) * 10**9, duration=60 * 10**9)
        builder.add([f"m{minute}"], 1, 1).write(folder / f"w{minute}.pb.gz")


@pytest.mark.parametrize(
    ("start", "end", "minutes"),
    [
        ("2025-03-01T03:11:00Z", "2025-03-01T03:13:00Z", "12"),
        ("2025-03-01T03:11:59.5Z", "20250301T031301Z", "123"),
        ("2025-03-01 08:42", "08:43", "2"),
        ("2025-03-01 03:12 UTC", "2025-03-01T04:12+01:00", "2"),
        ("2025-03-01 03:12:30Z", "03:12:30Z", "2"),
        (START + 240, "now", "4"),
        ("2025-02-28 23:00", "08:41", "0"),
        ("2025-03-01", "1s", "01234"),
    ],
)
def test_windows_that_overlap_the_range_are_taken(start, end, minutes, tmp_path):
    write_windows(tmp_path, START)
    assert list(folded(tmp_path, "--from", start, "--to", end, **INDIA)) == [
        f"m{m}" for m in minutes
    ]


def test_ages_and_times_of_day_count_back_from_now(tmp_path):
    now = int(time.time())
    for hours in 30, 20, 3, 1:
        builder = Builder(time=(now - 3600 * hours) * 10**9, duration=10**9)
        builder.add([f"h{hours}"], 1, 1).write(tmp_path / str(hours))
    assert set(folded(tmp_path, "--from=2h")) == {"h1"}
    assert set(folded(tmp_path, "--from=1d", "--to=1h30m")) == {"h20", "h3"}
    assert set(folded(tmp_path, "--to=1d")) == {"h30"}
    in_two_hours = time.strftime("%H:%MZ", time.gmtime(now + 7200))
    assert set(folded(tmp_path, "--from", in_two_hours)) == {"h20", "h3", "h1"}
    for option in "--from=5m", "--to=1970-01-01T00:00Z":
        assert_one_line(run_report(tmp_path, option), 1, "none of the 4 profiles")


def test_our_windows_from_another_time_are_not_read(tmp_path):
    write_windows(tmp_path, START)
    ours = report(tmp_path / "w0.pb.gz", "--format=pprof", text=False, errors=None)
    (tmp_path / "w0.pb.gz").write_bytes(ours[:-4])
    outcome = run_report("--format=folded", "--from", START + 240, tmp_path)
    assert (outcome.stdout, outcome.stderr) == ("m4 1\n", "")
    assert "cut short" in run_report("--from", START, tmp_path).stderr


def test_a_bad_file_in_a_folder_costs_only_itself(tmp_path):
    assert_one_line(run_report(tmp_path), 1, "no profiles")
    write_windows(tmp_path, START)
    (tmp_path / "w2.pb.gz").write_bytes((tmp_path / "w2.pb.gz").read_bytes()[:30])
    (tmp_path / ".unfinished").write_bytes(b"\x1f\x8b")
    os.mkfifo(tmp_path / "pipe")
    (tmp_path / "spool").mkdir()

    outcome = run_report("--format=folded", tmp_path)
    assert outcome.stdout == "m0 1\nm1 1\nm3 1\nm4 1\n"
    (warning,) = outcome.stderr.splitlines()
    assert "w2.pb.gz: offset 30" in warning
    assert_one_line(run_report("--from=1h", "-", input=TEXT), 1, "stdin", "when it was taken")
