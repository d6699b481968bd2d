"""What --from and --to really take, and the base that goes with it."""

import os
import re

import pytest

from support.harness import assert_one_line
from support.pprof_build import Builder
from support.reports import folded, pprof_top, report, run_report
from support.timelines import SECOND, START, timeline

UTC = {"env": os.environ | {"TZ": "UTC"}}


def at(time):
    return f"2025-03-01 {time} UTC"


SPIKE = "--from", at("03:12:00"), "--to", at("03:13:00")


@pytest.fixture
def windows(tmp_path):
    """Five minutes from 03:10. Each has 100 samples of count 1, and 03:12 also has a spike."""
    (folder := tmp_path / "windows").mkdir()
    for minute in range(5):
        builder = Builder(time=(1740798600 + 60 * minute) * SECOND, duration=60 * SECOND)
        for tid in range(100):
            builder.add(["main", "steady"], 1, 10**7, tid=100 * minute + tid + 1)
        if minute == 2:
            builder.add(["main", "spike"], 200, 2 * SECOND)
        builder.write(folder / f"{minute}.pb.gz")
    return folder


def test_a_spike_is_compared_with_a_usual_minute(windows, tmp_path):
    saved = tmp_path / "change.pb.gz"
    outcome = run_report("--base", windows, *SPIKE, windows, "-o-", "-o", saved, **UTC)
    assert outcome.stdout.splitlines()[0] == (
        "cpu: 1s in the base, 3s now, +2s (+200.00%); now is from "
        f"{at('03:12:00')} to {at('03:13:00')}, and the base is scaled to that from 240s"
    )
    assert not outcome.stderr
    assert folded(saved) == {"main;spike": 200}
    assert pprof_top(saved)[1]["spike"] == (2 * SECOND, 2 * SECOND)


@pytest.mark.parametrize(
    ("flags", "spike"),
    [
        (("--from", at("03:11:30"), "--to", at("03:12:10")), 200),
        (("--from", at("03:12:00")), 200),
        (("--to", at("03:12:00")), -133),
    ],
)
def test_the_base_is_all_that_was_not_taken(windows, flags, spike):
    changes = folded("--base", windows, *flags, windows)
    assert changes.pop("main;spike") == pytest.approx(spike, abs=1)
    assert abs(changes.get("main;steady", 0)) <= 1


def test_a_timeline_is_its_own_base(tmp_path):
    samples = [(n * SECOND // 10, "steady") for n in range(100)]
    samples += [(4 * SECOND + n, "spike") for n in range(1, 31)]
    path = timeline(samples).write(tmp_path / "p")
    assert folded("--base", path, "--from=+3s", "--to=+5s", path) == {"app;main;spike": 30}


def test_a_base_that_cannot_follow_the_range(windows):
    assert_one_line(run_report("--base", windows / "2.pb.gz", *SPIKE, windows), 1, "nothing else")
    outcome = run_report("--base=-", *SPIKE, windows, input="main;steady 30\n")
    assert outcome.stdout.startswith("samples: 30 in the base, 300 now")
    assert "not scaled" in outcome.stderr


def test_the_heading_gives_the_range_that_was_taken(windows):
    flags = "--from", at("03:11:30"), "--to", at("03:12:10"), windows
    heading = f"cpu: 4s in 120s, from {at('03:11:00')} to {at('03:13:00')}\n"
    assert report(*flags, **UTC).startswith(heading)
    assert "30s before the range and 50s after" in run_report(*flags, "--format=folded").stderr

    (windows / "3.pb.gz").unlink()
    heading = f"cpu: 4s in 120s, from {at('03:12:00')} to {at('03:15:00')}\n"
    assert report("--from", at("03:12:59"), windows, **UTC).startswith(heading)


def test_the_heading_of_a_cut(tmp_path):
    assert START == 1798000000 * SECOND  # 04:26:40 UTC
    path = timeline([(n * SECOND, "f") for n in range(10)]).write(tmp_path / "p")
    heading = report(path, "--from=+2s", "--to=+1h", **UTC).splitlines()[0]
    assert re.findall(r"\d\d:\d\d:\d\d", heading) == ["04:26:42", "04:26:50"]
