"""A real Parca scrapes a real agent, with the configuration in the docs."""

import json

import pytest

from support.harness import wait_until
from support.servers import Parca, from_the_docs
from support.serving import Server

pytestmark = pytest.mark.slow


def test_parca_tells_services_apart(cgroup, target, folder, twins):
    for twin in twins:
        target.child(f"{twin.name}.service").start(twin, 1000)
    (folder / "token").write_text("a-token-of-enough-letters")
    agent = Server(cgroup, folder, "--cgroup", target.path, "--listen-token-file", folder / "token")
    scraping = from_the_docs("http.md", "scrape_configs:")
    scraping = scraping.replace("node1:6060", f"{agent.host}:{agent.port}")
    with Parca(folder, scraping.replace("/etc/parca/stacktap-", f"{folder}/")) as parca:
        wait_until(lambda: json.loads(parca.get("types"))["types"])
        stacks = parca.stacks('process_cpu:samples:count:cpu:nanoseconds:delta{job="stacktap"}')

    for twin in twins:
        roots = {stack.split(";")[0] for stack in stacks if f"{twin.name}_work" in stack}
        assert roots == {f"{twin.name}.service"}
