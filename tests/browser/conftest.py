"""One Chromium serves all tests. In each, the page must fetch nothing and log nothing."""

import pytest

from support.browser import Browser
from support.flame_page import FlamePage, write_folded, write_page
from support.pprof_build import Builder


@pytest.fixture(scope="session")
def tab(tmp_path_factory):
    browser = Browser(tmp_path_factory.mktemp("chromium"))
    yield FlamePage(browser)
    browser.close()


@pytest.fixture
def page(tab):
    tab.resize(1280, 720)
    tab.prefer("light")
    yield tab
    tab.settle()
    assert not tab.complaints()
    assert [url for url in tab.requests() if ".html?" not in url or url[:5] != "file:"] == []


@pytest.fixture
def show(page, tmp_path):
    """Opens the report of a Builder, or of (stack, count) pairs."""

    def save(profile, name):
        if isinstance(profile, Builder):
            return profile.write(tmp_path / f"{name}.pb.gz")
        return write_folded(tmp_path / f"{name}.folded", profile)

    def report(profile, *flags, base=None, fragment=""):
        flags += ("--base", save(base, "base")) if base else ()
        path = write_page(tmp_path / "page.html", *flags, save(profile, "profile"))
        page.open(path, fragment)
        return path

    return report
