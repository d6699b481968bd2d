"""What arrives is what was sampled, in parts that the receiver's limits let through."""

import os
import random
from collections import Counter

import pytest

from support.pprof_build import File, Line, Place
from support.push_formats import Stack
from support.pushing import PERIOD, Window, frame, window_of


@pytest.fixture
def deliver(push, server, protocol):
    def run(window):
        pusher = push(server, protocol=protocol, batches=True)
        pusher.submit(window)
        counters = pusher.finish()
        assert not server.faults, server.faults[0]
        assert counters["sent"] == server.totals().total() and not counters["dropped"]
        assert not counters["waiting"] and not pusher.entries()
        server.log = pusher.log
        return server.stored()

    return run


def only_stack(uploads):
    ((stack,),) = (upload.counts for upload in uploads)
    return stack


def test_a_service_is_the_label_or_the_pod_or_the_unit_or_the_process(deliver, server):
    window = Window()
    window.sample(["f"], 1, service_name="shop", pod="p", systemd_unit="u.service", process="x")
    window.sample(["f"], 2, pod="p", systemd_unit="u.service", process="x")
    window.sample(["f"], 4, systemd_unit="u.service", process="x")
    window.sample(["f"], 8, systemd_unit="session-1.scope", process="x")
    window.sample(["f"], 16, process="x")
    window.sample(["f"], 32)
    uploads = deliver(window)
    assert server.totals() == {"shop": 1, "p": 2, "u.service": 4, "x": 24, "unknown_service": 32}
    assert len(server.requests) == 1 and not server.log
    assert {(u.host, u.time, u.duration, u.period) for u in uploads} == {
        (os.uname().nodename, window.time, 10**9, PERIOD)
    }


def test_a_host_label_takes_the_place_of_the_hosts_name(deliver):
    (upload,) = deliver(Window().sample(["f"], 1, host="node-7"))
    assert upload.host == "node-7"


def test_an_empty_window_makes_no_request(deliver, server):
    assert not deliver(Window()) and not server.requests


def random_window(chance):
    files = [File(f"/lib/{n}.so", chance.choice(["", f"{n:040x}"]), limit=2**60) for n in range(6)]

    def line():
        name = f"f{chance.randrange(400)}" + "é" * int(chance.paretovariate(0.35) % 30_000)
        return Line(name, chance.choice(["", "a.c", "/src/b.c"]), chance.randrange(2**31))

    def place():
        lines = tuple(line() for _ in range(chance.choice([1, 1, 4])))
        return Place(lines, chance.choice(files), chance.randrange(0x1000, 2**60))

    window, places, expected = Window(), [place() for _ in range(800)], Counter()
    for _ in range(500):
        stack = chance.choices(places, k=chance.choice([1, 3, 12]))
        labels = {key: chance.choice("xyz") for key in chance.sample("abcd", chance.randrange(4))}
        service, count = f"s{int(chance.expovariate(1))}", chance.randrange(1, 10**6)
        window.sample(stack, count, service_name=service, **labels)
        expected[service, stack_of(stack, labels)] += count
    return window, expected


def stack_of(places, labels):
    lines = [line for place in places for line in reversed(place.lines)]
    return Stack(
        names=tuple(line.name for line in lines),
        places=tuple((p.mapping.path, p.mapping.build_id, p.address) for p in places),
        sources=tuple((line.file, line.line) for line in lines),
        labels=frozenset(labels.items()),
    )


@pytest.mark.parametrize("seed", range(2))
def test_every_stack_of_a_random_window_keeps_its_count(deliver, seed):
    (window, expected), arrived = random_window(random.Random(seed)), Counter()
    uploads = deliver(window)
    for upload in uploads:
        arrived.update({(upload.service, stack): n for stack, n in upload.counts.items()})
    assert arrived == expected
    assert len(uploads) > len({upload.service for upload in uploads}), "nothing had to be split"


def test_one_stack_too_many_makes_a_second_part(deliver, server):
    window, frames = Window(), [frame(f"f{n}") for n in range(127)]
    for n in range(16_001):
        window.sample([frames[n // 127], frames[n % 127]], 2, process="big")
    assert [len(upload.counts) for upload in deliver(window)] == [16_000, 1]
    assert server.totals() == {"big": 32_002}


def test_long_labels_count_towards_the_size(deliver, server):
    window = Window()
    for n in range(300):
        window.sample(
            ["f"], 1, **dict.fromkeys(["thread", "state", "class", "heap_source"], f"{n:2000}")
        )
    assert len(deliver(window)) == 2 and server.totals().total() == 300


def test_a_deep_stack_keeps_its_leaf_end(deliver):
    names, window = [f"f{n}" for n in range(1025)], Window()
    for depth in 1000, 1001, 1025:
        window.sample(names[:depth], depth)
    (upload,) = deliver(window)
    assert {count: list(stack.names) for stack, count in upload.counts.items()} == {
        1000: names[:1000],
        1001: ["[truncated]", *names[2:1001]],
        1025: ["[truncated]", *names[26:]],
    }


def test_a_stack_that_is_too_large_by_itself_is_cut_and_counted(deliver):
    names = [f"{n:060000}" for n in range(40)]
    small, large = deliver(Window().sample(["small"], 1).sample(names, 2))
    assert (small.total, large.total) == (1, 2)
    assert only_stack([large]).names == ("[truncated]", *names[-31:])


def test_labels_are_spelled_as_the_protocol_wants(deliver, protocol):
    odd = {"a.b-c": "1", "9lives": "2", "__own": "3", "k" * 3000: "é" * 3000, "bytes": b"\xff\n"}
    stack = only_stack(deliver(Window().sample(["f"], 1, pid=7, cpu=(0, "cpu"), thread="t", **odd)))
    common = {"k" * 1022: "é" * 1024, "bytes": "\\xff\n"}
    expected = {
        "pyroscope": {"pid": "7", "cpu": "0", "thread": "t"}
        | {"a_b_c": "1", "_9lives": "2", "_own": "3"},
        "otlp": {"process.pid": 7, "cpu.logical_number": 0, "thread.name": "t"}
        | {"a.b-c": "1", "9lives": "2", "__own": "3"},
    }
    assert dict(stack.labels) == common | expected[protocol]


def test_surplus_labels_are_left_out_with_a_warning(deliver, server):
    labels = {f"k{n}": "v" for n in range(64)}
    stack = only_stack(deliver(Window().sample(["f"], 1, **labels, process="last")))
    assert dict(stack.labels) == dict(list(labels.items())[:24])
    assert server.totals() == {"last": 1} and "labels are left out" in server.log


def test_of_labels_that_are_spelled_alike_the_first_stays(deliver, server):
    labels = {"thread": "a", "thread.name": "b", "thread_name": "c", "service.name": "d"}
    stack = only_stack(deliver(Window().sample(["f"], 1, **labels, process="p")))
    assert {"a", "p"} < {value for _, value in stack.labels} and len(stack.labels) == 3
    assert server.totals() == {"p": 1} and "labels are left out" in server.log


@pytest.mark.parametrize("ending", ["/", "/prefix", "/push.v1.PusherService/Push"])
def test_the_url_is_the_servers_or_the_endpoints(push, server, ending):
    pusher = push(server.url + ending)
    pusher.submit(window_of(a=1))
    pusher.finish()
    prefix = ending * (ending == "/prefix")
    assert [request.path for request in server.requests] == [prefix + "/push.v1.PusherService/Push"]
