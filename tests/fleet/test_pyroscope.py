"""Pushes made-up windows to a real Pyroscope by both protocols, and queries it all back."""

import time

import pytest

from support.pprof_build import Line, Place
from support.pushing import FLAGS, PERIOD, PROGRAM, Pusher, Window, frame, window_of
from support.pyroscope import CPU, Pyroscope, Querier

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module", params=["v1", "v2"])
def url(request, tmp_path_factory):
    with Pyroscope(tmp_path_factory.mktemp("pyroscope"), request.param, True) as server:
        yield server.url


class Tenant(Querier):
    """Each test has its own, and so its own data and its own rate limit."""

    def __init__(self, url, protocol, folder):
        super().__init__(url, f"tenant-{time.time_ns()}")
        self.protocol, self.folder = protocol, folder
        (folder / "tenant").write_text(self.name)

    def push(self, window, samples):
        flags = [f"{FLAGS[self.protocol]}-tenant-file", self.folder / "tenant", "--rate", "3M"]
        with Pusher(self.folder, self.protocol, self.url, *flags) as pusher:
            pusher.submit(window)
            pusher.settle(samples)
            return pusher.finish(), pusher.log

    def deliver(self, window, samples):
        counters, log = self.push(window, samples)
        assert (counters["sent"], counters["dropped"]) == (samples, {}), log


@pytest.fixture(params=FLAGS)
def tenant(request, url, tmp_path):
    return Tenant(url, request.param, tmp_path)


def test_functions_come_back_by_service_and_by_label(tenant):
    inlining = Place((Line("inner", "a.h", 3), Line("outer", "a.c", 9)), PROGRAM, 0x2000)
    window = Window().sample(["main", inlining], 3, systemd_unit="web.service", pid=7, zone="é")
    window.sample(["main", "ns::f<int>(char*)"], 5, systemd_unit="web.service", pid=8, host="n")
    window.sample([Line("[lost]"), "work"], 9, process="kworker/0:1")
    window.add([Line("[lost]")], 2, 2 * PERIOD)
    tenant.deliver(window, 19)

    pid = {"pyroscope": "pid", "otlp": '"process.pid"'}[tenant.protocol]
    first, second = {("main", "outer", "inner"): 3}, {("main", "ns::f<int>(char*)"): 5}
    assert tenant.stacks("web.service") == first | second
    assert tenant.stacks("web.service", f'{pid}="7"', 'zone="é"') == first
    assert tenant.stacks("kworker/0:1") == {("[lost]", "work"): 9}
    assert tenant.stacks("unknown_service") == {("[lost]",): 2}


def test_a_window_past_every_limit_arrives_whole(tenant):
    window, frames = Window(), [frame(f"f{n}") for n in range(1100)]
    labels = {f"k.{n}": "v" * 3000 for n in range(64)}
    window.sample(frames, 1, process="big", **labels)
    expected = {("[truncated]", *(f"f{n}" for n in range(101, 1100))): 1}
    for n in range(20_000):
        window.sample([frames[n // 200], frames[n % 200]], 1, process="big")
        expected[f"f{n // 200}", f"f{n % 200}"] = 1
    for n in range(150):
        window.sample([f"{n:050000}"], 1, process="big")
        expected[(f"{n:050000}",)] = 1
    tenant.deliver(window, len(expected))
    assert tenant.stacks("big") == expected


def test_windows_can_arrive_out_of_order(tenant):
    earlier, later = window_of(a=1), window_of(a=2)
    tenant.deliver(later, 2)
    tenant.deliver(earlier, 1)
    assert tenant.stacks("a") == {("main", "work"): 3}


def test_the_servers_reason_for_a_refusal_is_shown(tenant):
    counters, log = tenant.push(Window(age=7200).sample(["main"], 4), 4)
    assert (counters["requests"], counters["dropped"]) == (1, {"rejected": 4})
    assert "answered 400" in log and "outside of ingestion window" in log, log


def test_each_of_many_services_in_a_request_comes_back(tenant):
    counts = {f"s{number}": number for number in range(1, 61)}
    counters, log = tenant.push(window_of(**counts), sum(counts.values()))
    assert counters["requests"] <= 2 and not log
    assert {name: tenant.stacks(name).total() for name in counts} == counts


def test_samples_are_found_by_their_span(tenant):
    ids = {"trace_id": "ab" * 16, "span_id": "cd" * 8}
    tenant.deliver(Window().sample(["f"], 3, process="a", **ids).sample(["g"], 4, process="a"), 7)
    query = {"profileTypeID": CPU, "labelSelector": '{service_name="a"}'}
    graph = tenant.query("SelectMergeSpanProfile", spanSelector=[ids["span_id"]], **query)
    assert int(graph["flamegraph"]["total"]) == 3 * PERIOD


def test_over_the_rate_limit_nothing_is_lost_and_only_one_request_is_repeated(tmp_path):
    """A request holds 12 of these services, and the server takes about half of the first."""
    limits = {
        "distributor.ingestion-rate-limit-mb": 0.02,
        "distributor.ingestion-burst-size-mb": 0.12,
    }
    window, services = Window(), [f"s{number:02}" for number in range(24)]
    for service in services:
        window.sample([service.ljust(20_000, "x")], 1, process=service)
    with Pyroscope(tmp_path, limits=limits) as server:
        with Pusher(tmp_path, "pyroscope", server.url, "--backoff", "500ms") as pusher:
            pusher.submit(window)
            counters = pusher.settle(len(services))
        stored = [Querier(server.url).stacks(service).total() for service in services]

    assert counters["failed"] > 1 and counters["sent"] == len(services)
    assert set(stored[:12]) <= {1, 2} and stored[12:] == [1] * 12
