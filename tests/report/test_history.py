"""A folder of windows: their list, its index, and ranges within it."""

import os
import subprocess

import pytest

from support.agent import INDEX
from support.harness import STACKTAP, assert_one_line
from support.histories import SECOND, START, window, write_history
from support.reports import as_json, report, run_report

UTC = {"env": os.environ | {"TZ": "UTC"}}


def rows(*arguments):
    lines = report("--format", "windows", *arguments, **UTC).splitlines()[1:]
    return [line.replace("|", "").split() for line in lines]


def opened_windows(folder):
    trace = ["strace", "-e", "trace=openat", STACKTAP, "report", "--format", "windows", folder]
    return subprocess.run(trace, capture_output=True, text=True).stderr.count(".pb.gz")


@pytest.fixture
def short(tmp_path):
    return write_history(tmp_path / "short", range(5), spike_at=3)


@pytest.fixture
def long(tmp_path):
    return write_history(tmp_path / "long", range(100), spike_at=70)


def test_each_window_has_its_load_and_its_busiest(short):
    usual = ["60s", "1.50", "CPUs", "67%", "nginx", "67%", "serve"]
    spike = ["60s", "3.50", "CPUs", "57%", "tar", "57%", "compress"]

    assert rows(short) == [
        ["2027-01-15", f"08:0{n}:00", *(spike if n == 3 else usual)] for n in range(5)
    ]
    assert not (short / INDEX).exists()


def test_filters_ranges_and_limits_apply(short):
    assert [row[3] for row in rows("--tag", "process=tar", short)] == ["0.00"] * 3 + [
        "2.00",
        "0.00",
    ]
    assert [row[1] for row in rows("--from", START + 70, "--to", START + 130, short)] == [
        "08:01:00",
        "08:02:00",
    ]
    assert rows("-n", 1, short)[0][1] == rows("--from", "peak", short)[0][1] == "08:03:00"
    assert rows("--sample-type", "samples", short)[0][3] == "150/s"
    assert_one_line(
        run_report("--format", "windows", "--from", START + 999, short), 1, "no windows"
    )


@pytest.mark.parametrize(
    "base", [["--base-to", START + 119], ["--base-from", START + 241], ["--base", None]]
)
def test_base_is_scaled_to_the_range(short, base):
    result = as_json("--from", "peak", *[word or short for word in base], short)
    first, *others = result["functions"]

    assert (result["base_total"], result["total"]) == (90 * SECOND, 210 * SECOND)
    assert (first["name"], first["base_self"], first["self"]) == ("compress", 0, 120 * SECOND)
    assert all(row["self"] == row["base_self"] for row in others)


def test_index_spares_the_reading_of_windows(long):
    expected = rows(long)
    rows(long)

    assert (long / INDEX).stat().st_mode & 0o777 == 0o600
    assert opened_windows(long) == 0 and rows(long) == expected


@pytest.mark.parametrize("harm", ["removed", "cut", "garbage", "link", "fifo"])
def test_index_is_only_a_cache(long, harm, tmp_path):
    expected, index = rows(long), long / INDEX
    text = index.read_bytes()
    index.unlink()
    (tmp_path / "other").write_text("precious")
    if harm in ("cut", "garbage"):
        index.write_bytes(
            text[: len(text) // 2] if harm == "cut" else text.replace(b'"total":', b'"t":')
        )
    elif harm == "link":
        index.symlink_to(tmp_path / "other")
    elif harm == "fifo":
        os.mkfifo(index)

    assert rows(long) == rows(long) == expected
    assert (tmp_path / "other").read_text() == "precious"


def test_index_follows_the_files(long):
    rows(long)
    window(90, spike=5).write(long / "00090.pb.gz")
    (long / "00099.pb.gz").unlink()

    assert len(rows(long)) == 99 and rows("-n", 1, long)[0][1:4] == ["09:30:00", "60s", "6.50"]


def test_index_forgets_files_that_have_gone(long):
    for start in range(100, 1100, 100):
        for path in long.glob("*.gz"):
            path.unlink()
        rows(write_history(long, range(start, start + 100), spike_at=None))
        rows(long)

    assert (long / INDEX).stat().st_size < 100_000
