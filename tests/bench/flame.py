"""How fast the flame graph answers at 100,000 distinct stacks, in headless Chromium with no GPU.

Usage: flame.py STACKTAP [ROUNDS]

A figure is the time that the page's thread works for one action, up to the drawn frame. The medians
and the worst of the rounds are printed. Each round loads the page afresh, so nothing is cached.
"""

import statistics
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from support.browser import Browser
from support.flame_page import FlamePage, many_stacks, write_folded

STACKS = 100_000
DEPTHS = (40, 400)


def actions(page, path):
    yield "load", lambda: page.open(path)
    for step in range(1, 6):
        yield "hover", lambda step=step: page.move(*page.point(step / 10, step))
    for _ in range(5):
        yield "scroll", lambda: page.wheel("#graph .scroller", 100)
    page.press("Home")
    yield "zoom in", lambda: page.click_at(*page.point(0.01, 3))
    yield "zoom out", lambda: page.press("0")
    page.press("/")
    for key in "f123":
        yield "search, a key", lambda key=key: page.press(key)
    page.press("Escape")
    yield "sort the table", lambda: page.press("o")
    yield "invert", lambda: page.press("2")
    yield "callers and callees", lambda: page.click("#table .row")


def busy_milliseconds(page):
    page.settle()
    metrics = page.call("Performance.getMetrics")["metrics"]
    return 1000 * next(metric["value"] for metric in metrics if metric["name"] == "TaskDuration")


def measure(page, path, rounds):
    times = defaultdict(list)
    for _ in range(rounds):
        for name, action in actions(page, path):
            start = busy_milliseconds(page)
            action()
            # A load starts the count again.
            times[name].append(busy_milliseconds(page) - (0 if name == "load" else start))
    for name, figures in times.items():
        print(f"  {name:22}{statistics.median(figures):10.1f}{max(figures):10.1f}")


def write(stacktap, folder, depth):
    stacks = many_stacks(STACKS, depth)
    folded, path = write_folded(folder / "stacks.folded", stacks), folder / "page.html"
    start = time.monotonic()
    subprocess.run([stacktap, "report", "-o", path, folded], check=True, capture_output=True)
    print(
        f"\nmean depth {statistics.mean(len(stack) for stack, _ in stacks):.0f}: "
        f"{path.stat().st_size / 2**20:.1f} MiB, written in {time.monotonic() - start:.2f} s"
    )
    return path


def main(stacktap, rounds=5):
    print(f"{STACKS:,} stacks, 1920x1080, {rounds} rounds\n\n{'ms':24}{'median':>10}{'worst':>10}")
    with tempfile.TemporaryDirectory(prefix="stacktap-bench-") as folder:
        browser = Browser(Path(folder))
        page = FlamePage(browser)
        page.resize(1920, 1080)
        page.prefer()
        page.call("Performance.enable", timeDomain="threadTicks")
        for depth in DEPTHS:
            measure(page, write(stacktap, Path(folder), depth), int(rounds))
        browser.close()


if __name__ == "__main__":
    main(*sys.argv[1:])
