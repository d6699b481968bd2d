"""Pushes to the Pyroscope 2 binary at $PYROSCOPE by both protocols, and queries it all back."""

import contextlib
import json
import os
import socket
import subprocess
import time
import urllib.request
from collections import Counter

import pytest

from support.harness import wait_until
from support.pprof_build import Line, Place
from support.pushing import FLAGS, NO_PROXY, PERIOD, PROGRAM, Pusher, Window, frame, window_of

CPU = "process_cpu:cpu:nanoseconds:cpu:nanoseconds"
LOOPBACK = "127.0.0.1"

# Left alone, these are the address of some other interface.
OWN_ADDRESSES = """server.http-listen-address server.grpc-listen-address memberlist.bind-addr
    memberlist.advertise-addr ingester.lifecycler.addr segment-writer.lifecycler.addr
    compactor.ring.instance-addr distributor.ring.instance-addr query-frontend.instance-addr
    overrides-exporter.ring.instance-addr query-scheduler.ring.instance-addr
    store-gateway.sharding-ring.instance-addr"""


def free_ports(count):
    with contextlib.ExitStack() as stack:
        held = [stack.enter_context(socket.create_server((LOOPBACK, 0))) for _ in range(count)]
        return [each.getsockname()[1] for each in held]


def settings(storage, http, grpc, gossip, raft):
    return dict.fromkeys(OWN_ADDRESSES.split(), LOOPBACK) | {
        "architecture.storage": storage,
        "write-path": {"v1": "ingester", "v2": "segment-writer"}[storage],
        "server.http-listen-port": http,
        "server.grpc-listen-port": grpc,
        "memberlist.bind-port": gossip,
        "memberlist.advertise-port": gossip,
        "metastore.address": f"{LOOPBACK}:{grpc}",
        "query-backend.address": f"{LOOPBACK}:{grpc}",
        "metastore.raft.bind-address": f"{LOOPBACK}:{raft}",
        "metastore.raft.advertise-address": f"{LOOPBACK}:{raft}",
        "metastore.raft.server-id": f"{LOOPBACK}:{raft}",
        "usage-stats.enabled": "false",
        "tracing.enabled": "false",
        "self-profiling.disable-push": "true",
        "auth.multitenancy-enabled": "true",
        "compaction-worker.temp-dir": ".",
        "ingester.min-ready-duration": "0s",
        "metastore.min-ready-duration": "0s",
        "segment-writer.min-ready-duration": "0s",
    }


def ask(url, body=None, headers=None):
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    return opener.open(urllib.request.Request(url, body, headers or {})).read()


@pytest.fixture(scope="module", params=["v1", "v2"])
def url(request, tmp_path_factory):
    """A server with either kind of storage, and its default limits."""
    folder, ports = tmp_path_factory.mktemp("pyroscope"), free_ports(4)
    flags = [f"-{name}={value}" for name, value in settings(request.param, *ports).items()]
    url, log = f"http://{LOOPBACK}:{ports[0]}", folder / "log"

    def is_ready():
        assert server.poll() is None, log.read_text()[-2000:]
        with contextlib.suppress(OSError):
            return ask(f"{url}/ready")

    with open(log, "w") as output:
        command = [os.environ["PYROSCOPE"], *flags]
        server = subprocess.Popen(command, cwd=folder, env=NO_PROXY, stdout=output, stderr=output)
    with server:
        try:
            wait_until(is_ready)
            yield url
        finally:
            server.kill()


class Tenant:
    """Each test has its own, and so its own data and its own rate limit."""

    def __init__(self, url, protocol, folder):
        self.url, self.protocol, self.folder = url, protocol, folder
        self.name = f"tenant-{time.time_ns()}"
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

    def query(self, method, **body):
        now = time.time_ns() // 10**6
        headers = {"Content-Type": "application/json", "X-Scope-OrgID": self.name}
        body = json.dumps({"start": now - 900_000, "end": now} | body).encode()
        return json.loads(ask(f"{self.url}/querier.v1.QuerierService/{method}", body, headers))

    def stacks(self, service, *matchers):
        """Samples by stack. With v2 storage, fresh data can be found only by its service."""
        selector = "{" + ", ".join([f'service_name="{service}"', *matchers]) + "}"
        query = {"profileTypeID": CPU, "labelSelector": selector, "maxNodes": 10**6}
        profile, found = self.query("SelectMergeProfile", **query), Counter()
        names = {
            f["id"]: profile["stringTable"][int(f["name"])] for f in profile.get("function", [])
        }
        lines = {place["id"]: place["line"] for place in profile.get("location", [])}
        for sample in profile.get("sample", []):
            stack = [names[line["functionId"]] for at in sample["locationId"] for line in lines[at]]
            found[tuple(reversed(stack))] += int(sample["value"][0]) / PERIOD
        return found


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
