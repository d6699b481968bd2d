"""Real Java work: javac on a large source tree, and an HTTP server under load.

These are long, so CI runs only the first, on one JDK.
"""

import pytest

from support.async_profiler import AsyncProfiler
from support.frames import breaks, functions, percent_named
from support.jdks import JDKS, is_whole, on_jdks, source_tree
from support.pprof import share, total

pytestmark = [pytest.mark.names_only, pytest.mark.slow]


@pytest.fixture(params=["javac", "server"])
def work(request, folder, jdk):
    """Returns the command for some options of the JVM."""
    if request.param == "server":
        return lambda *options: jdk.java(*options, "Server", 20000)
    arguments = source_tree(folder)
    return lambda *options: [jdk.tool("javac"), *(f"-J{o}" for o in options), *arguments]


@on_jdks(JDKS, in_ci=["debian"])
def test_stacks_are_whole_and_named(record, work):
    result = record("-F", 499, "--", *work())
    threads = {sample.labels["tid"] for sample in result.samples if functions(sample)}
    samples = [s for s in result.samples if s.labels["tid"] in threads and not in_exit(s)]

    assert total(samples) > 1500 and not result.lost
    assert share(samples, is_whole) >= 99, breaks(samples)
    assert percent_named(samples) >= 99.5


def in_exit(sample):
    """A process's last thread frees its memory, and has no user stack by then."""
    return "do_exit" in sample.kernel


@on_jdks(JDKS, in_ci=[])
def test_hottest_methods_agree_with_async_profiler(record, folder, work):
    """Both watch one run, since two runs differ by up to five points."""
    peer = AsyncProfiler(folder)
    result = record("--", *work(peer.option("1ms")))
    differences = peer.differences(result.samples)

    assert len(differences) > 20
    assert {name: points for name, points in differences.items() if abs(points) > 3} == {}


@on_jdks(["8", "debian", "25"], in_ci=[])
def test_totals_agree_with_only_the_default_records(record, folder, work):
    """The peer would have the JVM record every instruction. Without that it guesses at leaves."""
    peer = AsyncProfiler(folder)
    options = "-XX:+UnlockDiagnosticVMOptions", "-XX:-DebugNonSafepoints"
    result = record("--", *work(peer.option("1ms"), *options))
    by_total = list(peer.differences(result.samples).items())[:20]

    assert len(by_total) == 20
    assert {name: points for name, points in by_total if abs(points) > 3} == {}
