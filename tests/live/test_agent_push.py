"""The agent's own windows, from the kernel to the receiver."""

from collections import Counter

from support.agent import Agent, read_windows
from support.harness import let_work, wait_until
from support.receiver import Receiver


def in_files(windows):
    counts = Counter()
    for sample in (sample for window in windows for sample in window.samples):
        in_service = sample.labels.get("systemd_unit") == "web.service"
        service = "web.service" if in_service else sample.labels.get("process")
        counts[service or "unknown_service", tuple(sample.with_inlined)] += sample.count
    return counts


def at_server(server):
    counts = Counter()
    for upload in server.stored():
        for stack, count in upload.counts.items():
            counts[upload.service, stack.names] += count
    return counts


def test_both_servers_get_what_the_files_hold_despite_an_outage(cgroup, folder, twins):
    target, out = cgroup.child("target"), folder / "out"
    out.mkdir()
    units = target.child("web.service"), target.child("login.scope")
    busy = [unit.start(twin, 100000) for unit, twin in zip(units, twins, strict=True)]
    with Receiver() as pyroscope, Receiver().open() as otlp:

        def start():
            servers = ["--push", pyroscope.url, "--otlp", otlp.url, "--spool", "spool"]
            sampling = ["--cgroup", target.path, "-F", 999, "--interval", "1s"]
            direct = ["env", "no_proxy=*"]
            return Agent(cgroup, folder, *sampling, "-o", out / "%05d", *servers, prefix=direct)

        agent = start()
        let_work([process.pid for process in busy], 0.4)
        agent.ctl.wait_for_more("otlp_samples_sent", 1)
        agent.stop()
        assert "--push: 0 samples were sent, 0 were dropped" in agent.stderr
        for process in busy:
            process.kill()
            process.wait()

        pyroscope.open()
        expected = in_files(read_windows(out))
        agent = start()
        wait_until(lambda: agent.ctl.status()["pyroscope_samples_sent"] >= expected.total())
        wait_until(lambda: not agent.ctl.status()["otlp_samples_waiting"])
        agent.stop()

    assert at_server(pyroscope) == at_server(otlp) == expected
    for service, name in ("web.service", "alpha_work"), ("gamma", "gamma_work"):
        assert sum(n for key, n in expected.items() if key[0] == service and name in key[1]) > 200
