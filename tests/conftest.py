"""The tests' order and time limits, the closing line's counts, and the rule against skips in CI."""

import os

import pytest

pytest.register_assert_rewrite("support")

# Tests profile the compiler, and check the paths that it records.
os.environ["CCACHE_DISABLE"] = "1"


def pytest_addoption(parser):
    parser.addoption("--tally", help="append the passed, failed and skipped counts to this file")


def pytest_collection_modifyitems(config, items):
    # A group is one process's work. Begun last, it would leave the other process idle.
    items.sort(key=lambda item: not item.get_closest_marker("xdist_group"))

    # A guest has no such plugin. The host's test, which waits for it, has the limit.
    if config.pluginmanager.has_plugin("timeout"):
        limit = float(config.getoption("timeout") or config.getini("timeout"))
        for item in items:
            if item.get_closest_marker("slow"):
                item.add_marker(pytest.mark.timeout(5 * limit))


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
