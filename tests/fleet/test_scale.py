"""200 agents replay a recorded window to one real Pyroscope, which is down for a while.

With `-s`, it prints the figures in docs/fleet.md.
"""

import contextlib
import gzip
import resource
import time
from collections import Counter

import pytest

from live.test_all_runtimes import workloads
from support.agent import Agent
from support.harness import BUILD, PATIENCE
from support.pprof import Profile, total
from support.pprof_build import field
from support.pushing import Pusher
from support.pyroscope import Pyroscope, Querier
from support.receiver import Receiver

AGENTS, ROUNDS, OUTAGE = 200, 8, range(3, 6)
ROUND_SECONDS = 15
AS_IN_THE_AGENT = ["--backoff", "500ms", "--timeout", "30s", "--rate", "3M"]


@pytest.fixture
def recorded(cgroup, target, folder):
    """A minute of the agent's defaults, on CPUs that a service in each language keeps busy."""
    for name, (command, _) in workloads(1000).items():
        target.child(f"{name}.service").start(*command)
    Agent(cgroup, folder, "--cgroup", target.path, "--count", 1, "-o", "%d.pb.gz").finish()
    (target.path / "cgroup.kill").write_text("1")
    (path,) = folder.glob("*.pb.gz")
    return path.read_bytes()


class Replay:
    """The recorded window, dated some minutes earlier."""

    def __init__(self, recorded, minutes):
        when, raw = Profile(recorded).time, gzip.decompress(recorded)
        assert raw.count(field(9, when)) == 1
        earlier = field(9, when - minutes * 60 * 10**9)
        self.data = gzip.compress(raw.replace(field(9, when), earlier))

    def write(self, path):
        path.write_bytes(self.data)
        return path


def print_sizes(folder, window):
    for protocol in "pyroscope", "otlp":
        with Receiver().open() as server, Pusher(folder, protocol, server.url) as pusher:
            pusher.submit(window)
            pusher.finish()
        wire = sum(int(request.headers["Content-Length"]) for request in server.requests)
        sizes = {(u.size, protocol == "otlp" or u.service) for u in server.taken}
        series = {(u.service, stack.labels) for u in server.taken for stack in u.counts}
        print(f"{protocol}: {len(server.requests)} requests, {wire} bytes on the wire,", end=" ")
        print(f"{sum(size for size, _ in sizes)} unpacked, {len(series)} series")


def start_agent(folder, number, url):
    (folder / str(number)).mkdir()
    named = ["unshare", "--uts", "sh", "-c", f'hostname host{number}; exec "$@"', "-"]
    return Pusher(
        folder / str(number), "pyroscope", url, *AS_IN_THE_AGENT, build=BUILD, prefix=named
    )


def play(agents, window, seconds):
    start = time.monotonic()
    for done, agent in enumerate(agents, 1):
        agent.submit(window)
        time.sleep(max(start + seconds * done / len(agents) - time.monotonic(), 0))


def seconds_of_return(agents):
    """How many agents first try the server again in each second."""
    waiting, seconds = {agent: agent.counters()["requests"] for agent in agents}, Counter()
    while waiting := {a: n for a, n in waiting.items() if n is not None}:
        for agent, requests in waiting.items():
            if agent.counters()["requests"] > requests:
                waiting[agent] = None
                seconds[int(time.monotonic())] += 1
        time.sleep(0.1)
    return seconds


@pytest.mark.timeout(3 * PATIENCE)
def test_every_sample_arrives_despite_an_outage(recorded, folder):
    samples = Profile(recorded).samples
    windows = [Replay(recorded, ROUNDS - number) for number in range(ROUNDS)]
    print(f"\nthe window has {total(samples)} samples and {len(samples)} stacks")
    print_sizes(folder, windows[0])
    resource.setrlimit(resource.RLIMIT_NOFILE, (4096, 4096))
    with contextlib.ExitStack() as stack:
        server = stack.enter_context(Pyroscope(folder))
        agents = [stack.enter_context(start_agent(folder, n, server.url)) for n in range(AGENTS)]
        for window in windows[: OUTAGE.start]:
            play(agents, window, ROUND_SECONDS)
        server.stop()

        # All agents meet the outage at the same moment, which is the worst case for their retries.
        for number in OUTAGE:
            play(agents, windows[number], 0)
            time.sleep(ROUND_SECONDS)
        server.start()
        back, returns = time.monotonic(), seconds_of_return(agents)
        for window in windows[OUTAGE.stop :]:
            play(agents, window, ROUND_SECONDS)
        counters = [agent.settle(ROUNDS * total(samples)) for agent in agents]
        print(f"all was sent {time.monotonic() - back:.0f} s after the server was back")
        print(f"they came back over {len(returns)} s, at most {max(returns.values())} in one")
        print(*(f"{sum(c[key] for c in counters)} {key}" for key in ("requests", "failed")))

        services = Counter()
        for sample in samples:
            services[sample.labels["systemd_unit"]] += sample.count * ROUNDS * AGENTS
        stored = {name: Querier(server.url).stacks(name).total() for name in services}
        print(f"the server has {sum(stored.values()) / services.total():.2%} of the samples")

    assert all(c["sent"] == ROUNDS * total(samples) and not c["dropped"] for c in counters)
    assert max(returns.values()) < AGENTS / 4
    assert stored == services
