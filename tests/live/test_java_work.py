"""Real Java work: javac on a large source tree, and an HTTP server under load.

These are long, so CI runs each on one of its two JDKs.
"""

from collections import Counter

import pytest

from support.async_profiler import AsyncProfiler
from support.jdks import JDKS, breaks, is_whole, methods, on_jdks, source_tree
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
    threads = {sample.labels["tid"] for sample in result.samples if methods(sample)}
    samples = [s for s in result.samples if s.labels["tid"] in threads and not in_exit(s)]
    frames = Counter()
    for sample in samples:
        frames["named"] += sample.count * len(methods(sample))
        frames["not"] += sample.count * sum(name in ("[unknown]", "[jit]") for name in sample.names)

    assert total(samples) > 1500 and not result.lost
    assert share(samples, is_whole) >= 99, breaks(samples)
    assert 100 * frames["named"] / frames.total() >= 99.5


def in_exit(sample):
    """A process's last thread frees its memory, and has no user stack by then."""
    return "do_exit" in sample.kernel


@on_jdks(JDKS, in_ci=["25"])
def test_hottest_methods_agree_with_async_profiler(record, folder, work):
    """Both watch one run, since two differ by a point or two. `make bench` compares two runs."""
    peer = AsyncProfiler(folder)
    result = record("--", *work(peer.option("1ms")))
    differences = peer.differences(result.samples)

    assert len(differences) > 20
    assert {name: points for name, points in differences.items() if abs(points) > 3} == {}
