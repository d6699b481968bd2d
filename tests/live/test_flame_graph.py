"""`record -o x.html`, opened in Chromium."""

import pytest

from support.browser import Browser
from support.flame_page import FlamePage, number
from support.pprof import total


@pytest.mark.names_only
def test_a_recorded_page_agrees_with_the_pprof_file(record, workload, folder, tmp_path):
    result = record("-o", folder / "flame.html", "--", workload("maze"), 0.3)
    browser = Browser(tmp_path)
    try:
        page = FlamePage(browser)
        page.resize(1280, 720)
        page.open(folder / "flame.html", "type=0&search=^main$")
        assert page.status().value("Total") == total(result.samples)
        assert page.hover(0.01, 1).name == "maze"
        ((_, _, _, under_main, _),) = page.table()
        assert number(under_main) == total(result.having("main")) > 0
        assert not page.complaints()
    finally:
        browser.close()
