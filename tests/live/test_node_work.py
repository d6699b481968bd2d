"""Real JavaScript work: the TypeScript compiler on a project, and an HTTP server under load.

These are long, so CI runs only the first, on one version.
"""

import re

import pytest

from support.frames import breaks, differences, functions, percent_named, source_frames
from support.harness import in_exec_or_exit
from support.nodes import NODES, is_whole, on_nodes, profiled_stacks, typescript_work
from support.pprof import share, total

pytestmark = [pytest.mark.names_only, pytest.mark.slow]


@pytest.fixture(params=["tsc", "server"])
def work(request):
    return typescript_work() if request.param == "tsc" else ["server.js", 24000]


@pytest.fixture
def run(start, node, work):
    """The compiler's status says that it has found fault."""
    command = ["sh", "-c", '"$@" >/dev/null || [ $? = 2 ]', "sh"]
    return lambda *options: start("--", *command, *node.run(*options, *work)).finish()


@on_nodes(NODES, in_ci=["system"])
def test_stacks_are_whole_and_named(run):
    result = run()
    threads = {sample.labels["tid"] for sample in result.samples if functions(sample)}
    samples = [s for s in result.samples if s.labels["tid"] in threads and not in_exec_or_exit(s)]

    assert total(samples) > 1500 and not result.lost
    assert share(samples, is_whole) >= 99, breaks(samples)
    assert percent_named(samples) >= 99


def is_left_out_by_v8(sample):
    """Its profiler gives the collector's time to no function, and stops when the program exits."""
    return any(re.search("CollectGarbage|RunAtExitCallbacks", name) for name in sample.names)


@on_nodes(NODES, in_ci=[])
@pytest.mark.alone
def test_hottest_functions_agree_with_v8s_own_profiler(run, folder):
    """That profiler goes by the wall clock, so the main thread must have a CPU to itself.

    On two cores, V8's usual four helper threads would take a tenth of its time, mostly early on.
    """
    peer = ["--cpu-prof", f"--cpu-prof-dir={folder}", "--cpu-prof-name=profile"]
    result = run("--v8-pool-size=1", *peer)
    ours = [
        ([(name, file.rsplit("/", 1)[-1]) for name, file, _ in source_frames(s)], s.count)
        for s in result.samples
        if not is_left_out_by_v8(s)
    ]
    found = differences(ours, profiled_stacks(folder / "profile"))

    assert len(found) > 20
    assert {name: points for name, points in found.items() if abs(points) > 3} == {}
