"""The order of the tests, the closing line's counts, and the rule that CI may skip nothing."""

import os

import pytest

pytest.register_assert_rewrite("support")

# Tests profile the compiler, and check the paths that it records.
os.environ["CCACHE_DISABLE"] = "1"


def pytest_addoption(parser):
    parser.addoption("--tally", help="append the passed, failed and skipped counts to this file")


def pytest_collection_modifyitems(items):
    """A group is one process's work. Begun last, it would leave the other process idle."""
    items.sort(key=lambda item: not item.get_closest_marker("xdist_group"))


def tally(config):
    stats = config.pluginmanager.get_plugin("terminalreporter").stats
    passed, failed, errors, skipped = (
        len(stats.get(kind, [])) for kind in ("passed", "failed", "error", "skipped")
    )
    return passed, failed + errors, skipped


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport():
    report = (yield).get_result()
    if report.skipped and os.environ.get("CI"):
        report.outcome = "failed"
        report.longrepr = f"CI may skip nothing: {report.longrepr}"


def pytest_terminal_summary(config):
    if config.option.tally and not hasattr(config, "workerinput"):
        with open(config.option.tally, "a") as file:
            print(*tally(config), file=file)
