"""A real Pyroscope 2, and queries to it."""

import json
import time
from collections import Counter

from support.pushing import PERIOD
from support.servers import LOOPBACK, Process, ask, free_ports, program

CPU = "process_cpu:cpu:nanoseconds:cpu:nanoseconds"

# Left alone, these are the address of some other interface.
OWN_ADDRESSES = """server.http-listen-address server.grpc-listen-address memberlist.bind-addr
    memberlist.advertise-addr ingester.lifecycler.addr segment-writer.lifecycler.addr
    compactor.ring.instance-addr distributor.ring.instance-addr query-frontend.instance-addr
    overrides-exporter.ring.instance-addr query-scheduler.ring.instance-addr
    store-gateway.sharding-ring.instance-addr"""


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
        "compaction-worker.temp-dir": ".",
        "ingester.min-ready-duration": "0s",
        "metastore.min-ready-duration": "0s",
        "segment-writer.min-ready-duration": "0s",
    }


class Pyroscope(Process):
    """It has either kind of storage, and its default limits except those given."""

    def __init__(self, folder, storage="v2", has_tenants=False, limits=None):
        ports = free_ports(4)
        flags = settings(storage, *ports) | {"auth.multitenancy-enabled": str(has_tenants).lower()}
        flags |= limits or {}
        command = [program("PYROSCOPE"), *(f"-{name}={value}" for name, value in flags.items())]
        self.url = f"http://{LOOPBACK}:{ports[0]}"
        super().__init__(folder, command, lambda: ask(f"{self.url}/ready"))


class Querier:
    def __init__(self, url, tenant="anonymous"):
        self.url, self.name = url, tenant

    def query(self, method, **body):
        now = time.time_ns() // 10**6
        headers = {"Content-Type": "application/json", "X-Scope-OrgID": self.name}
        body = json.dumps({"start": now - 3_000_000, "end": now} | body).encode()
        return json.loads(ask(f"{self.url}/querier.v1.QuerierService/{method}", body, headers))

    def stacks(self, service, *matchers, kind=CPU, unit=PERIOD):
        """Amounts by stack. With v2 storage, fresh data can be found only by its service."""
        selector = "{" + ", ".join([f'service_name="{service}"', *matchers]) + "}"
        query = {"profileTypeID": kind, "labelSelector": selector, "maxNodes": 10**6}
        profile, found = self.query("SelectMergeProfile", **query), Counter()
        names = {
            f["id"]: profile["stringTable"][int(f["name"])] for f in profile.get("function", [])
        }
        lines = {place["id"]: place["line"] for place in profile.get("location", [])}
        for sample in profile.get("sample", []):
            stack = [names[line["functionId"]] for at in sample["locationId"] for line in lines[at]]
            found[tuple(reversed(stack))] += int(sample["value"][0]) / unit
        return found
