"""OTLP through a real Collector, with the configuration in the docs."""

import json
import re

import pytest

from support.pprof_build import File, Line, Place
from support.pushing import Pusher, Window
from support.pyroscope import Pyroscope, Querier
from support.servers import Collector

pytestmark = pytest.mark.slow

IDS = {"trace_id": "ab" * 16, "span_id": "cd" * 8}
POD = {"namespace": "shop", "pod": "web-7d9f8b6c5-x2x4z", "container_id": "c" * 64}


def a_window():
    kernel = Place((Line("schedule"),), File("[kernel.kallsyms]_text", limit=2**40), 0x1000)
    stack = ["main", Line("handle", "app.py", 3), kernel]
    window = Window().sample(stack, 3, **POD, process="worker", exe="/bin/python3", **IDS)
    return window.sample(["main", "work"], 4, process="cron", thread="t")


def plain(pair, strings):
    """The Collector moves some keys and texts into the table of strings."""
    ((kind, value),) = pair["value"].items()
    key = pair.get("key") or strings[pair["keyStrindex"]]
    return key, strings[value] if kind == "stringValueStrindex" else value


def test_the_collector_reads_resources_frame_types_times_and_links(tmp_path):
    def to_a_file(text):
        text = re.sub(r"(?ms)^exporters:.*(?=^service)", "exporters: {file: {path: out}}\n", text)
        return text.replace("[otlp_grpc]", "[file]")

    window = a_window()
    with Collector(tmp_path, to_a_file) as collector:
        with Pusher(tmp_path, "otlp", collector.url) as pusher:
            pusher.submit(window)
            assert pusher.settle(7)["sent"] == 7, pusher.log
        collector.stop()
    request = json.loads((tmp_path / "out").read_text())
    tables, strings = request["dictionary"], request["dictionary"]["stringTable"]
    web, cron = request["resourceProfiles"]
    resource = dict(plain(pair, strings) for pair in web["resource"]["attributes"])
    ((sample,),) = (profile["samples"] for profile in web["scopeProfiles"][0]["profiles"])
    locations = tables["stackTable"][sample["stackIndex"]]["locationIndices"]
    indexes = (tables["locationTable"][index]["attributeIndices"][0] for index in locations)
    types = [plain(tables["attributeTable"][index], strings) for index in indexes]

    assert resource.pop("host.name") and resource == {
        "service.name": "shop/web",
        "k8s.namespace.name": "shop",
        "k8s.pod.name": POD["pod"],
        "container.id": POD["container_id"],
        "process.title": "worker",
        "process.executable.name": "python3",
        "process.executable.path": "/bin/python3",
    }
    assert types == [("profile.frame.type", kind) for kind in ("kernel", "cpython", "native")]
    assert (sample["values"], sample["timestampsUnixNano"]) == (["3"], [str(window.time)])
    assert list(tables["linkTable"][sample["linkIndex"]].values()) == list(IDS.values())
    assert "attributeIndices" not in sample
    assert cron["scopeProfiles"][0]["profiles"][0]["samples"][0]["attributeIndices"]


def test_the_collector_passes_profiles_to_pyroscope_despite_its_outage(tmp_path):
    def to_the_server(text):
        return text.replace("pyroscope.internal:4040", server.url.removeprefix("http://"))

    (tmp_path / "server").mkdir()
    with Pyroscope(tmp_path / "server") as server, Collector(tmp_path, to_the_server) as collector:
        server.stop()
        with Pusher(tmp_path, "otlp", collector.url) as pusher:
            pusher.submit(a_window())
            assert pusher.wait(lambda counters: counters["failed"])["waiting"] == 7
            server.start()
            assert pusher.settle(7)["sent"] == 7, pusher.log

        querier = Querier(server.url)
        assert querier.stacks("shop/web") == {("main", "handle", "schedule"): 3}
        assert querier.stacks("cron", '"thread.name"="t"') == {("main", "work"): 4}
