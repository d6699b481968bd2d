"""--from and --to cut a timeline profile to the sample."""

import gzip
from collections import Counter

import pytest

from support.pprof import fields, scalar
from support.pprof_build import Builder
from support.reports import folded, our_top, pprof_top, report, run_report
from support.timelines import SECOND, START, mark, timed_samples, timeline, write_marks

SAMPLES = list(timed_samples())


@pytest.fixture
def profile(tmp_path):
    return timeline(SAMPLES).write(tmp_path / "timeline.pb.gz")


@pytest.fixture
def marks(tmp_path):
    ticks = (mark("tick", seconds) for seconds in (1, 3, 8))
    return write_marks(tmp_path / "marks.csv", *ticks, mark("ready", 2))


@pytest.mark.parametrize(
    ("flags", "first", "last"),
    [
        ("", 0, 10),
        ("--from +1500ms --to +4s", 1.5, 4),
        ("--to +3", 0, 3),
        ("--from 1798000002 --to +5s", 2, 5),
        ("--from 1798000006", 6, 10),
        ("--from ready --to tick", 2, 3),
        ("--from tick --to tick", 1, 3),
        ("--from ready --to +1h", 2, 10),
    ],
)
def test_cut_keeps_the_samples_of_its_time(profile, marks, flags, first, last):
    kept = (name for time, name in SAMPLES if first * SECOND <= time < last * SECOND)
    expected = Counter(f"app;main;{name}" for name in kept)
    assert folded(profile, "--marks", marks, *flags.split()) == expected


def test_pprof_agrees_with_a_cut(profile, tmp_path):
    report(profile, "--from=+2s", "--to=+5s", "-o", cut := tmp_path / "cut.pb.gz")
    focus = f"-tagfocus=timestamp={START + 2 * SECOND}ns:{START + 5 * SECOND}ns"
    assert pprof_top(focus, profile)[1] == pprof_top(cut)[1] == our_top(cut)[1] != {}
    header = fields(gzip.decompress(cut.read_bytes()))
    assert (scalar(header, 9), scalar(header, 10)) == (START + 2 * SECOND, 3 * SECOND)


def test_table_is_followed_by_the_marks_of_the_cut(profile, marks):
    text = report(profile, "--marks", marks, "--from=ready", "--to=tick")
    assert text.index("serve") < text.index("2 marks") < text.index("ready") < text.index("tick")


def test_comparison_ignores_times(profile, tmp_path):
    base = timeline(SAMPLES[:500]).write(tmp_path / "base.pb.gz")
    now, before = (Counter(name for _, name in part) for part in (SAMPLES, SAMPLES[:500]))
    changes = folded(profile, "--base", base, "--normalize")
    for name in now:
        assert changes.get(f"app;main;{name}", 0) == round(now[name] / 3) - before[name]


@pytest.mark.parametrize("end", ["+1s", "ready"])
def test_text_label_is_no_time(marks, end, tmp_path):
    builder = Builder(time=START, duration=10 * SECOND).add(["main"], 1, 1, timestamp="x")
    path = builder.write(tmp_path / "plain.pb.gz")
    outcome = run_report(path, "--marks", marks, "--from", end)
    assert outcome.returncode == 1 and "record with --timeline" in outcome.stderr
    assert folded(path, "--from=1798000006", "--by=timestamp") == {"x;main": 1}


@pytest.mark.parametrize(
    "flags", ["--from nosuch", "--from +3s --to +1s", "--from 1798000009 --to tick"]
)
def test_senseless_range_is_wrong_usage(profile, marks, flags):
    outcome = run_report(profile, "--marks", marks, *flags.split())
    assert outcome.returncode == 2 and "--from" in outcome.stderr
