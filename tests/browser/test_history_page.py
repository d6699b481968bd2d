"""The page of a folder of windows."""

import pytest

from support.flame_page import many_stacks, write_page
from support.histories import SECOND, START, write_history
from support.pprof_build import Builder, field

SHIFT = 8


@pytest.fixture
def opened(page, tmp_path):
    """Minute 3 has the spike, and minutes 5 and 6 are missing."""
    folder = write_history(tmp_path / "all", [0, 1, 2, 3, 4, 7, 8, 9], spike_at=3)
    page.open(write_page(tmp_path / "x.html", folder))


def summary(page):
    return page.texts("#summary span")


def test_load_is_drawn_by_service(page, opened):
    assert page.texts("#strip-title") == ["cpu over time · peak 3.5 CPUs"]
    assert page.texts("#strip-services .entry") == ["backup.service", "nginx", "postgres"]
    assert page.texts("#strip-axis span")[::4] == ["08:00:00", "08:10:00 UTC"]
    assert page.highest_bar()[0] == pytest.approx(page.on_strip(0.35)[0], abs=2)
    page.move(*page.on_strip(0.35))
    assert page.texts("#strip-note p")[1:] == [
        "backup.service 2 CPUs",
        "nginx 1 CPUs",
        "postgres 0.5 CPUs",
    ]


def test_drag_takes_whole_windows(page, opened):
    page.drag(page.on_strip(0.75), page.on_strip(0.36))

    assert summary(page)[:2] == ["cpu 390 s of 840 s", "over 180 s"]
    assert page.texts("#strip-clear") == ["08:03:00 to 08:08:00"]


@pytest.mark.parametrize("how", ["rest", "range", "shift"])
def test_base_is_scaled_to_the_range(page, opened, how):
    page.click_at(*page.on_strip(0.35))
    if how != "shift":
        page.choose("#strip-compare select", how)
        page.settle()
    if how != "rest":
        page.drag(page.on_strip(0.45), page.on_strip(0.85), SHIFT * (how == "shift"))

    assert summary(page)[0] == "cpu 90 s → 210 s (+133.3%)"
    assert [row[:2] for row in page.table()[:2]] == [["compress", "+120 s"], ["main", "0"]]
    page.choose("#strip-compare select", "")
    assert len(page.table()[0]) == 5 and len(page.texts(".headings button")) == 3


@pytest.mark.slow
def test_many_samples_join_windows_and_keep_their_total(page, tmp_path):
    (tmp_path / "all").mkdir()
    stacks = Builder("samples/count")
    for stack, _ in many_stacks(8000, depth=2):
        stacks.add(stack, 1)
    body = stacks.encode()
    for minute in range(160):
        head = field(9, (START + 60 * minute) * SECOND) + field(10, 60 * SECOND)
        (tmp_path / "all" / f"{minute}.pb").write_bytes(body + head)
    page.open(write_page(tmp_path / "x.html", tmp_path / "all"))
    windows = page.evaluate("JSON.parse(profile.textContent).timeline.history.windows")

    assert 32 <= len(windows) <= 125 and summary(page)[0] == "samples 1,280,000"
    assert sum(sampled for _, _, sampled in windows) == 160 * 60 * 10**6
    assert page.texts("#strip-title") == ["samples over time · peak 133 samples/s"]
