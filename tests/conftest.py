"""The closing line of a run, and the rule that CI may skip nothing."""

import os

import pytest

pytest.register_assert_rewrite("support")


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


def pytest_unconfigure(config):
    if config.pluginmanager.has_plugin("terminalreporter"):
        passed, failed, skipped = tally(config)
        print(f"{passed} passed, {failed} failed" + (f", {skipped} skipped" if skipped else ""))
