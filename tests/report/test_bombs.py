"""A small file cannot cost much, and the most repetitive profile of ours still opens."""

import gzip
import resource
import zlib

import pytest

from support.harness import assert_one_line
from support.pprof_build import Builder, field, message, varint
from support.reports import report, run_report

MIB = 1 << 20
GOOD = Builder().add(["main"], 1, 10).encode()


def refusal(path, head, unit, mebibytes):
    """With a quarter of the memory that it would take to unpack a GiB."""
    path.write_bytes(
        gzip.compress(head) + zlib.compress(unit * (4 * MIB // len(unit)), 9, 31) * (mebibytes // 4)
    )
    limit = (256 * MIB,) * 2
    return run_report(path, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_AS, limit))


@pytest.mark.parametrize(
    ("head", "unit"), [(GOOD, field(6, b"")), (b"", b"a 1\n")], ids=["strings", "folded"]
)
def test_a_megabyte_that_unpacks_to_a_gibibyte(head, unit, tmp_path):
    outcome = refusal(tmp_path / "bomb", head, unit, 1020)
    assert (tmp_path / "bomb").stat().st_size < 1.2 * MIB
    assert_one_line(outcome, 1, "unpacks to more than the limit of 4")


def test_file_that_unpacks_to_over_a_gibibyte_at_an_ordinary_ratio(tmp_path):
    (tmp_path / "large").write_bytes(zlib.compress(b"a 1\n" * MIB, 1, 31) * 257)
    assert_one_line(run_report(tmp_path / "large"), 1, "more than the limit of 1024 MiB")


def opening(number, first=b""):
    """The start of a field that takes in the 24 MiB that follow."""
    return GOOD + varint(number << 3 | 2) + varint(len(first) + 24 * MIB) + first


FLOODS = {
    "strings": (GOOD, field(6, b""), "entries"),
    "unknown fields": (GOOD, field(16, b"x"), "entries"),
    "comments": (opening(13), b"\1", "entries"),
    "lines": (opening(4, message(99)), field(4, message(2)), "entries"),
    "empty labels": (opening(2), field(3, b""), "entries"),
    "blank lines": (b"a 1\n", b"\n", "lines"),
    "folded lines": (b"", b"a 1\n", "lines"),
    "folded frames": (b"", b";" * 1021 + b" 1\n", "frames"),
}


@pytest.mark.parametrize("case", FLOODS)
def test_millions_of_equal_entries(case, tmp_path):
    head, unit, what = FLOODS[case]
    assert_one_line(refusal(tmp_path / "bomb", head, unit, 24), 1, f"more {what} than the limit")


def test_our_timeline_of_one_deep_recursion_opens(tmp_path):
    """It is 44 MiB unpacked, and its samples differ only in a time that steps evenly."""
    builder = Builder().add(["main"], 1, 1, timestamp=(1, "nanoseconds"))
    data = builder.encode()
    key, unit = (builder._text(text) for text in ("timestamp", "nanoseconds"))
    stack = field(1, b"\5" * 2300) + field(2, b"\1\1")
    data += b"".join(field(2, stack + field(3, message(key, 0, n, unit))) for n in range(2, 20001))
    (tmp_path / "plain").write_bytes(data)
    report(tmp_path / "plain", "-o", ours := tmp_path / "ours.pb.gz")
    assert len(data) > 100 * ours.stat().st_size
    assert report(ours, "--sample-type=samples").startswith("samples: 20000\n")
