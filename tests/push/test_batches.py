"""Many services share a request, and OTLP follows OpenTelemetry's conventions."""

import math
import threading

import pytest

from support.harness import wait_until
from support.pprof_build import File, Line, Place
from support.pushing import Window, window_of
from support.receiver import Reply

MOST_IN_A_REQUEST = {"pyroscope": 200, "otlp": 40}


@pytest.fixture
def deliver(push, server):
    def run(window, protocol="otlp"):
        pusher = push(server, protocol=protocol, batches=True)
        pusher.submit(window)
        assert pusher.finish()["sent"] == server.totals().total() and not server.faults
        return server.stored()

    return run


def test_a_thousand_services_take_a_few_requests(deliver, server, protocol):
    counts = {f"s{number}": number for number in range(1, 1001)}
    deliver(window_of(**counts), protocol)
    assert server.totals() == counts
    assert len(server.requests) == math.ceil(1000 / MOST_IN_A_REQUEST[protocol])


def test_a_batch_stays_small_and_a_large_part_goes_alone(deliver, server, protocol):
    window = Window()
    for service, size in ("a", 100), ("b", 100), ("c", 100), ("d", 300), ("e", 1):
        window.sample([f"{service}{n:01000}" for n in range(size)], 1, process=service)
    deliver(window, protocol)
    batches = ["".join(upload.service for upload in each.uploads) for each in server.requests]
    assert batches == ["ab", "c", "d", "e"]


def test_a_batch_is_kept_or_dropped_whole(push, server, protocol):
    server.script = [Reply(503), Reply(), Reply(400)]
    pusher = push(server, protocol=protocol, batches=True)
    pusher.submit(window_of(a=1, b=2))
    pusher.settle(3)
    pusher.submit(window_of(c=4, d=8))
    counters = pusher.finish()
    assert (counters["sent"], counters["dropped"]) == (3, {"rejected": 12})


def test_after_a_rate_limit_each_service_goes_alone_and_once(push, server):
    server.script = [Reply(429), Reply(), Reply(429)]
    pusher = push(server, batches=True)
    pusher.submit(window_of(a=1, b=2, c=4))
    pusher.settle(7)
    pusher.submit(window_of(d=8, e=16))

    assert pusher.finish()["sent"] == 31
    batches = ["".join(upload.service for upload in each.uploads) for each in server.requests]
    assert batches == ["abc", "a", "b", "b", "c", "d", "e"]


def test_a_bad_service_that_goes_alone_does_not_hold_back_the_rest(push, server):
    server.script = [Reply(429), Reply(), Reply(400), Reply(400)]
    pusher = push(server, batches=True)
    pusher.submit(window_of(a=1, b=2, c=4))

    assert pusher.settle(7)["dropped"] == {"rejected": 7}
    batches = ["".join(upload.service for upload in each.uploads) for each in server.requests]
    assert batches == ["abc", "a", "b", "bc"]


def test_batches_are_paced_by_all_of_their_profiles(push, server):
    window = Window()
    for service in "abc":
        window.sample([service * 50_000, service.upper() * 50_000], 1, process=service)
    pusher = push(server, "--rate", "1M", batches=True)
    pusher.submit(window)
    pusher.finish()
    first, second = server.requests
    assert second.time - first.time >= sum(upload.size for upload in first.uploads) / 2**20 > 0.19


def test_a_growing_backlog_gets_a_warning(push, server):
    released = threading.Event()
    server.rule = lambda request: released.wait() and Reply()
    pusher = push(server)
    try:
        for waiting in range(4):
            assert not pusher.log, waiting
            pusher.spool_up(window_of(a=1))
    finally:
        released.set()
    assert "windows come faster than the server takes them" in pusher.log
    wait_until(lambda: not pusher.entries())


@pytest.mark.parametrize(
    ("pod", "workload"),
    [
        ("web-7d9f8b6c5-x2x4z", "web"),
        ("nginx-https-5c689d88bb-qqm7n", "nginx-https"),
        ("node-exporter-8kq2w", "node-exporter"),
        ("agent-grpc-8kq2w", "agent-grpc"),
        ("db-12", "db"),
        ("backup-29345678-bx4mz", "backup"),
        ("kube-apiserver-node-7", "kube-apiserver"),
        ("x" * 50 + "-7d9f8b6x2x4z", "x" * 50),
        ("debug-shell", "debug-shell"),
    ],
)
def test_a_pods_service_is_its_namespace_and_workload(deliver, pod, workload):
    (upload,) = deliver(Window().sample(["f"], 1, namespace="shop", pod=pod, host="node-7"))
    assert upload.service == f"shop/{workload}"


def test_each_process_is_a_resource(deliver):
    ours = {"systemd_unit": "u.service", "container_id": "c", "region": "eu", "exe": "/bin/python3"}
    window = Window().sample(["f"], 1, **ours, process="worker", pid=7, thread="a", tid=7)
    window.sample(["f"], 2, **ours, process="worker", pid=7, thread="b", tid=8)
    window.sample(["f"], 4, **ours, process="worker", pid=9, thread="a", tid=9)
    first, second = deliver(window)

    assert first.resource == second.resource | {"process.pid": 7} and first.total == 3
    assert first.resource == {
        "systemd_unit": "u.service",
        "container.id": "c",
        "region": "eu",
        "process.executable.name": "python3",
        "process.executable.path": "/bin/python3",
        "process.title": "worker",
        "process.pid": 7,
    }


def test_each_frame_has_its_type(deliver):
    endings = {"java": "jvm", "js": "v8js", "py": "cpython", "php": "php", "rb": "ruby"}
    endings |= {"pl": "perl", "cs": "dotnet", "erl": "beam"}
    kernel = Place((Line("kernel"),), File("[kernel.kallsyms]_text", limit=2**40), 0x1000)
    stack = ["native", *(Line(kind, f"a.{ending}", 1) for ending, kind in endings.items()), kernel]
    (upload,) = deliver(Window().sample(stack, 1))
    assert upload.frame_types == {kind: kind for kind in ["native", "kernel", *endings.values()]}


def test_a_whole_pair_of_ids_is_a_link_and_any_other_stays_a_label(deliver):
    whole = {"trace_id": "0123456789abcdef" * 2, "span_id": "fedcba9876543210"}
    others = [{"span_id": "1" * 16}, whole | {"span_id": "0" * 16}, whole | {"trace_id": "x" * 32}]
    window = Window()
    for ids in whole, *others:
        window.sample(["f"], 1, **ids)
    (upload,) = deliver(window)
    assert upload.links == {frozenset(whole.items())}
    assert [dict(stack.labels) for stack in upload.counts] == [whole, *others]


def test_a_sample_has_its_own_time_or_the_windows(deliver):
    window = Window().sample(["plain"], 5)
    for offset in 7, 9:
        window.sample(["timed"], 1, timestamp=(window.time + offset, "nanoseconds"))
    (upload,) = deliver(window)
    assert {stack.names: times for stack, times in upload.times.items()} == {
        ("plain",): {window.time: 5},
        ("timed",): {window.time + 7: 1, window.time + 9: 1},
    }
