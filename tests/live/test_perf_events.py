"""--event: any perf event in the place of the clock."""

import re

import pytest
from pytest import approx

from support.agent import Agent
from support.harness import STACKTAP, WORKLOADS, assert_one_line
from support.pprof import nanoseconds as events
from support.pprof import total
from support.pythons import DEBIAN
from support.receiver import Receiver
from support.reports import folded, our_top, pprof_top

pytestmark = pytest.mark.names_only


@pytest.fixture
def available(cgroup):
    outcome = cgroup.run(STACKTAP, "record", "--event", "nonesuch")
    assert_one_line(outcome, 2, "this machine has no 'nonesuch'")
    return re.search(r"it has (.*)", outcome.stderr)[1].split(", ")


def test_every_page_fault_is_a_sample_at_a_period_of_one(record, workload):
    result = record("--event", "page-faults", "--period", 1, "--", workload("causes"), 5000)
    faults = result.having("touch_pages")

    assert result.profile.sample_types == ["samples/count", "page-faults/count"]
    assert result.profile.period_type == "page-faults/count" and result.profile.period == 1
    assert total(faults) == events(faults) and 5000 <= total(faults) <= 5005
    assert result.stats["events"]["total"] == events(result.samples)
    assert f"stand for {events(result.samples)} page-faults." in result.stderr


def test_short_name_and_default_period(record, workload, one_cpu, folder):
    path = folder / "faults.pb.gz"
    result = record("--event", "faults", "-o", path, "--", workload("causes"), 100_000)

    assert result.profile.sample_types[1] == "page-faults/count"
    assert events(result.samples) == total(result.samples) * result.profile.period
    assert events(result.having("touch_pages")) == approx(100_000, rel=0.1)
    assert our_top(path, unit="count") == pprof_top(path, unit="count")
    assert sum(folded(path).values()) == events(result.samples)


def test_context_switches_agree_with_the_kernels_count(record, workload):
    result = record("--event", "cs", "--period", 1, "--", workload("causes"), 1, 2000)
    naps = result.having("take_naps")

    assert events(result.samples) == approx(int(result.stdout.split()[1]), rel=0.05)
    assert events(naps) >= 1900 and sum(s.count for s in naps if not s.marker) >= 0.99 * total(naps)


def test_interpreters_frames_are_there(record):
    script = "def fill(): return bytearray(b'x') * 100_000_000\nfill()"
    result = record("--event", "page-faults", "--period", 1, "--", DEBIAN, "-c", script)

    assert events(result.having("fill")) >= 40


def test_clock_as_an_event_counts_nanoseconds(record):
    result = record("--event", "cpu-clock", "--", DEBIAN, WORKLOADS / "shares.py", 0.5)

    assert events(result.samples) == approx(total(result.samples) * 1e9 / 999, rel=0.01)
    assert total(result.samples) > 300


def test_cycles_are_sampled_or_refused(record, cgroup, workload, available, folder):
    print("This machine has", *available)
    if "cycles" not in available:
        words = ["record", "--event", "cycles", "-o", folder / "out", "--", "touch", folder / "ran"]
        assert_one_line(cgroup.run(STACKTAP, *words), 125, "has no 'cycles'", ", ".join(available))
        assert not (folder / "ran").exists() and not (folder / "out").exists()
        return
    result = record("--event", "cycles", "-F", 99, "--", workload("causes"))

    assert events(result.having("compute")) > 0.5 * events(result.samples) > 10**6


def test_every_event_that_is_listed_can_be_sampled(record, available):
    assert {"page-faults", "context-switches", "cpu-migrations"} <= set(available)
    for name in available:
        assert record("--event", name, "--", "true").profile.period_type == f"{name}/count"


def test_servers_get_the_events(cgroup, target, folder, workload):
    with Receiver().open() as pyroscope, Receiver().open() as otlp:
        servers = ["--push", pyroscope.url, "--otlp", otlp.url, "--spool", "spool"]
        flags = [
            "--event",
            "page-faults",
            "--period",
            1,
            "--comm",
            "causes",
            "--cgroup",
            target.path,
        ]
        agent = Agent(cgroup, folder, *flags, *servers, prefix=["env", "no_proxy=*"])
        target.run(workload("causes"), 5000)
        agent.stop()

    for server in pyroscope, otlp:
        assert 5000 <= sum(upload.totals["page_faults/count"] for upload in server.stored()) < 5500
