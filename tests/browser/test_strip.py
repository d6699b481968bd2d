"""The strip of a timeline: the rest of the page follows the range that is chosen on it."""

from collections import Counter

import pytest

from support.flame_page import number
from support.harness import wait_until
from support.pprof_build import Builder
from support.timelines import SECOND, mark, timed_samples, timeline, write_marks

SAMPLES = list(timed_samples())
HOSTILE = "</script><img src=x onerror=alert(1)>"
SHIFT = 8


@pytest.fixture
def opened(show, tmp_path):
    marks = write_marks(tmp_path / "m.csv", mark(HOSTILE, 2, "<b>\x1b"), mark("done", 7))
    return show(timeline(SAMPLES), "--marks", marks, "--sample-type=samples")


def check_range(page, first, last):
    counts = Counter(name for time, name in SAMPLES if first * SECOND <= time < last * SECOND)
    own = {row[0]: number(row[1]) for row in page.table() if row[0] != "main"}
    assert own == counts
    assert page.hover(0.5, 0).value("Total") == counts.total()
    assert page.texts("#summary span")[:2] == [
        f"samples {counts.total():,}" + f" of {len(SAMPLES):,}" * (last - first < 10),
        f"over {last - first} s",
    ]


def groups(page):
    return page.each("#group", "[...e.options].map(option => option.text)")[0]


def point(page, seconds):
    rect = page.rect("#strip-plot")
    return {"x": rect["x"] + rect["width"] * seconds / 10, "y": rect["y"] + 20}


def test_drag_snaps_to_marks_and_is_kept_in_the_address(page, opened):
    check_range(page, 0, 10)
    for kind, seconds in ("mousePressed", 7.02), ("mouseMoved", 4), ("mouseReleased", 1.98):
        where = point(page, seconds)
        page.call("Input.dispatchMouseEvent", type=kind, button="left", clickCount=1, **where)
    check_range(page, 2, 7)
    assert page.evaluate("location.hash") == "#range=2-7"
    page.click("#strip-clear")
    check_range(page, 0, 10)
    page.evaluate("history.back()")
    wait_until(lambda: page.texts("#summary span")[1] == "over 5 s")
    page.open(opened, "range=1-3")
    check_range(page, 1, 3)


def test_keys_select_and_clear(page, opened):
    page.press("r", "ArrowDown")
    for key in ["ArrowDown"] + ["ArrowRight"] * 5:
        page.call("Input.dispatchKeyEvent", type="keyDown", key=key, modifiers=SHIFT)
    check_range(page, 2, 8)
    page.press("Escape")
    check_range(page, 0, 10)


def test_a_range_that_was_cleared_is_not_extended(page, opened):
    page.press("r", "ArrowDown")
    page.call("Input.dispatchKeyEvent", type="keyDown", key="ArrowDown", modifiers=SHIFT)
    page.press("R")
    page.call("Input.dispatchKeyEvent", type="keyDown", key="End", modifiers=SHIFT)
    check_range(page, 7, 10)


def test_marks_stay_text_and_time_is_no_label(page, opened):
    page.move(**point(page, 2))
    assert page.texts("#strip-note div > *") == [HOSTILE, "2 s · pid 7 · rss 1,000 kB", "<b>\\x1b"]
    assert groups(page) == ["nothing", "process"]


@pytest.mark.parametrize(("kind", "load"), [("cpu", "2 CPUs"), ("wall", "2 threads")])
def test_load_is_time_for_each_unit_of_time(page, show, kind, load):
    busy = [(tick * SECOND // 100, name) for tick in range(500) for name in "ab"]
    show(timeline(busy, "samples/count", f"{kind}/nanoseconds"))
    assert page.texts("#strip-title") == [f"{kind} over time · peak {load}"]
    page.move(**point(page, 8))
    assert " · 0 " in page.texts("#strip-note")[0]


def test_profile_without_times_has_no_strip(page, show):
    show(Builder().add(["main"], 1, 1, timestamp="x"), fragment="range=1-2")
    assert page.texts("#strip") == []
    assert groups(page) == ["nothing", "timestamp"]
    assert page.table()[0][0] == "main"
