"""Other tools read what stacktap writes, and stacktap reads what perf writes."""

import json
import os
import re
import subprocess
from base64 import b64encode
from collections import Counter

import pytest

from support.browser import Browser, Tab
from support.golang import LATEST, TOOLCHAINS, build_go
from support.harness import WORKLOADS, building, wait_until
from support.nodes import NODES, PACKAGES
from support.pprof import total
from support.reports import as_json, folded, pprof, report
from support.runtimes import require


@pytest.fixture
def phases(record, twins, folder):
    """A timeline of alpha, gamma and alpha again, and the path of its file."""
    path = folder / "phases.pb.gz"
    alpha, gamma = twins
    return record("--timeline", "-o", path, "--", alpha, 0.1, gamma, 0.2, alpha, 0.1), path


@pytest.fixture
def firefox_profiler(cgroup, folder):
    """Loads a file into the Firefox Profiler's own code, and gives each thread's functions."""
    environment = os.environ | {"PROFILER_CLI_SESSION_DIR": str(folder / "sessions")}
    environment |= {"PROFILER_CLI_NO_SYMBOLICATE": "1"}

    def ask(*words):
        program = [require(NODES["26"].program), PACKAGES / ".bin" / "profiler-cli"]
        outcome = cgroup.run(*program, *words, env=environment)
        assert outcome.returncode == 0, outcome.stdout + outcome.stderr
        return outcome.stdout

    def load(path):
        ask("load", path)
        for number in range(len(json.loads(path.read_text())["threads"])):
            yield json.loads(
                ask("thread", "functions", "--thread", f"t-{number}", "--limit", 9999, "--json")
            )
        ask("stop")

    return load


def test_firefox_profiler_has_the_same_totals(phases, firefox_profiler, folder):
    result, path = phases
    report(path, "--format", "firefox", "-o", folder / "out.json")
    own, whole = Counter(), Counter()
    for thread in firefox_profiler(folder / "out.json"):
        for function in thread["functions"]:
            own[function["name"]] += function["selfSamples"]
            whole[function["name"]] += function["totalSamples"]

    assert own.total() == total(result.samples)
    for name in "alpha_work", "gamma_work", "main":
        assert whole[name] == total(result.having(name)) > 50
    for thread in json.loads((folder / "out.json").read_text())["threads"]:
        assert thread["samples"]["time"] == sorted(thread["samples"]["time"])


def test_firefox_profiler_shows_waits_as_time(record, firefox_profiler, folder):
    record("--mode", "off-cpu", "-o", folder / "waits.pb.gz", "--", "sleep", 0.25)
    report(folder / "waits.pb.gz", "--format", "firefox", "-o", folder / "out.json")
    threads = firefox_profiler(folder / "out.json")
    milliseconds = sum(row["selfSamples"] for thread in threads for row in thread["functions"])

    assert milliseconds == pytest.approx(as_json(folder / "waits.pb.gz")["total"] / 1e6, abs=1)


def test_speedscope_opens_a_timeline_whose_samples_are_in_order(phases, folder):
    result, path = phases
    times = [sample.labels["timestamp"] for sample in result.samples]
    assert times == sorted(times) and len(times) > 200

    script = f'speedscope.loadFileFromBase64("phases", "{b64encode(path.read_bytes()).decode()}")'
    (folder / "load.js").write_text(script)
    browser = Browser(folder)
    try:
        tab = Tab(browser)
        page = PACKAGES / "speedscope" / "dist" / "release" / "index.html"
        tab.open(page, f"localProfilePath={folder}/load.js")
        # Only a profile that was read gives a title. To draw it would take WebGL.
        wait_until(lambda: tab.evaluate("document.title") == "phases - speedscope")
    finally:
        browser.close()


def test_pprof_lists_and_disassembles(record, workload, folder):
    program, path = workload("twin", "-g"), folder / "p.pb.gz"
    record("-o", path, "--", program, 0.3)

    assert re.search(
        rb"\d+ms +\d+:\s+burn\(seconds\);", pprof("-list", "alpha_work", program, path)
    )
    assert re.search(
        rb"\d+ms +[\d.]+ms +[0-9a-f]+: \w+", pprof("-disasm", "alpha_work", program, path)
    )
    assert re.search(r"% +\d+ +burn\(seconds\);", report("--source", "alpha_work", path))


@pytest.mark.parametrize("symbols", ["full", "names"])
def test_go_finds_hot_calls_in_a_profile(record, folder, symbols):
    """The compiler's own tool lists each caller, its callee, the call's line and its weight."""
    path = folder / "default.pgo"
    record("--symbols", symbols, "-o", path, "--", build_go("newest", "plain"), 0.3, "leaf")
    command = ["flock", WORKLOADS, TOOLCHAINS[LATEST], "tool", "preprofile", "-i", path]
    with building():
        calls = subprocess.check_output(command, text=True, env=os.environ | {"GOROOT": ""})

    assert re.search(r"\nmain\.\w+\nmain\.leaf\n\d+ \d\d+\n", calls)


@pytest.mark.parametrize("call_graph", [["-g"], []])
def test_perf_script_has_perfs_own_totals(cgroup, twins, folder, call_graph):
    def perf(*words):
        outcome = cgroup.run("perf", *words, cwd=folder, env=os.environ | {"HOME": str(folder)})
        assert outcome.returncode == 0, outcome.stderr
        return outcome.stdout

    event = ["-e", "cpu-clock", "-c", 10**6, *call_graph]
    perf("record", "-N", "-B", "-o", "data", *event, "--", twins[0], 0.2)
    table = perf(
        "report", "-i", "data", "--stdio", "--no-children", "-g", "none", "-F", "sample,sym"
    )
    (folder / "text").write_text(perf("script", "-i", "data", "--header"))
    expected = int(re.search(r"(\d+) +\[\.\] alpha_work", table)[1])

    assert (
        sum(n for stack, n in folded(folder / "text").items() if stack.endswith(";alpha_work"))
        == expected
    )
    assert as_json(folder / "text")["functions"][0]["self"] == expected * 10**6
