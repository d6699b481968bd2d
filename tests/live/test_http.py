"""What `stacktap agent --listen` serves."""

import os
import re
import socket
import subprocess
import time
from pathlib import Path
from urllib.parse import quote

import pytest

from support.harness import BUILD, PATIENCE, ROOT, wait_until
from support.pprof import Profile, total
from support.reports import pprof_program
from support.serving import PROFILE, Server, receive


@pytest.fixture
def serve(cgroup, target, folder):
    return lambda *arguments: Server(cgroup, folder, "--cgroup", target.path, *arguments)


def work(profile, name):
    return total(sample for sample in profile.samples if f"{name}_work" in sample.names)


def perf_events(server):
    links = (os.path.realpath(fd) for fd in Path(f"/proc/{server.process.pid}/fd").iterdir())
    return sum("perf_event" in link for link in links)


def during(server, queries, action, seconds=1):
    """The profiles of requests that were all being sampled from before `action` until after it."""
    server.wait_for(http_profiles_in_progress=0)
    earliest_end = time.monotonic() + seconds
    pending = [server.ask(f"{PROFILE}?seconds={seconds}&{query}") for query in queries]

    def is_late():
        return time.monotonic() > earliest_end

    wait_until(
        lambda: is_late() or server.metrics()["stacktap_http_profiles_in_progress"] == len(queries)
    )

    # They take effect in the loop's next turn, and so before this is answered.
    server.get("/healthz")
    action()
    if not is_late():
        return [receive(connection).profile for connection in pending]
    for connection in pending:
        connection.close()
    return during(server, queries, action, 2 * seconds)


def test_requests_share_one_sampler_that_runs_only_for_them(serve, target, twins):
    server = serve()
    inner, sibling = target.child("t").child("inner"), target.child(os.fsdecode(b"t\xff 2"))
    target.run(twins[1], 0.05)
    idle, events = server.metrics(), perf_events(server)
    assert events and idle["stacktap_collecting"] == idle["stacktap_samples_total"] == 0

    def action():
        # Sampling adds a watcher of processes to each CPU. Another sampler would add three events.
        assert perf_events(server) <= events + os.cpu_count()
        inner.run(twins[0], 0.15)
        sibling.run(twins[1], 0.1)

    queries = ["", f"cgroup={target.name[1:]}//t/", f"cgroup={quote(bytes(sibling.path))}"]
    everything, first, second = during(server, queries, action)
    assert 100 <= work(everything, "alpha") == work(first, "alpha")
    assert 65 <= work(everything, "gamma") == work(second, "gamma")
    assert not work(first, "gamma") and not work(second, "alpha")
    server.wait_for(collecting=0, http_profiles_in_progress=0)
    server.stop()


def test_pprof_pulls_one_process_and_shows_errors(serve, target, twins, folder):
    server = serve()
    chosen, _ = (target.start(twin, PATIENCE) for twin in twins)
    wait_until(lambda: work(server.get(f"{PROFILE}?seconds=0.1").profile, "alpha"))

    def pprof(query):
        command = [pprof_program(), "-top", "-seconds=1", f"{server.url}{PROFILE}?{query}"]
        environment = os.environ | {"PPROF_TMPDIR": str(folder), "no_proxy": "*"}
        return subprocess.run(command, capture_output=True, text=True, env=environment)

    pulled = pprof(f"pid={chosen.pid}")
    assert "alpha_work" in pulled.stdout and "gamma_work" not in pulled.stdout, pulled.stderr
    assert "cgroup names no v2 cgroup" in pprof("cgroup=/no/such").stderr


def test_a_client_that_leaves_frees_its_slot(serve):
    server = serve()
    waiting = [server.ask(f"{PROFILE}?seconds=600") for _ in range(8)]
    server.wait_for(http_profiles_in_progress=8, collecting=1)
    server.get(f"{PROFILE}?seconds=0.1").assert_error(429, "try again")
    server.get("/").assert_error(429, "try again")
    waiting.pop().close()
    server.wait_for(http_profiles_in_progress=7)
    assert server.get(f"{PROFILE}?seconds=0.1").profile.duration
    for connection in waiting:
        connection.close()
    server.wait_for(http_profiles_in_progress=0, collecting=0, http_dropped_clients_total=8)

    last = server.ask(PROFILE + "?seconds=600")
    server.wait_for(collecting=1)
    server.stop()
    receive(last).assert_error(503, "stopping")


def test_the_front_page_samples_if_there_is_no_window(serve, target, twins):
    server = serve()
    target.start(twins[0], PATIENCE)
    default = server.ask("/")
    wait_until(lambda: server.metrics()["stacktap_collecting_seconds_total"])
    default.close()

    page = wait_until(lambda: b"alpha_work" in (page := server.get("/?seconds=0.2")).body and page)
    assert page.status == 200 and page.headers["Content-Type"] == "text/html; charset=utf-8"
    assert page.body.lower().startswith(b"<!doctype html>")

    server.ctl("pause")
    server.get(f"{PROFILE}?seconds=600").assert_error(503, "ctl resume")
    server.wait_for(paused=1, http_profiles_in_progress=0)


def test_windows_the_front_page_and_metrics(serve, target, twins, folder):
    """Requests take nothing from the windows, and the counters are those of the files."""
    server = serve("-o", folder / "%05d.pb.gz", "--interval", "300ms")
    busy = target.start(twins[0], PATIENCE)
    wait_until(lambda: b"alpha_work" in server.get("/").body)
    wait_until(lambda: work(server.get(f"{PROFILE}?seconds=0.4&pid={busy.pid}").profile, "alpha"))
    server.get("/nothing")
    server.ctl("pause")

    def counters_match_files():
        files = list(folder.glob("*.pb.gz"))
        samples = sum(total(Profile(path.read_bytes()).samples) for path in files)
        metrics = server.metrics()
        parts = r"stacktap_(stacks|lost_samples)_total"
        return (
            samples == metrics["stacktap_samples_total"]
            and samples == sum(value for name, value in metrics.items() if re.match(parts, name))
            and len(files) == metrics["stacktap_windows_written_total"]
            and sum(f.stat().st_size for f in files)
            == metrics["stacktap_windows_written_bytes_total"]
        )

    wait_until(counters_match_files)
    before, metrics, after = cpu_time(server), server.metrics(), cpu_time(server)
    assert before - 0.02 <= metrics["process_cpu_seconds_total"] <= after + 0.05
    assert metrics['stacktap_http_requests_total{code="404"}'] == 1
    assert metrics["stacktap_bpf_memory_bytes"] >= 16 * 2**20, "the unwind tables alone"
    server.stop()


def test_counters_never_fall_when_samples_turn_out_rare(serve, target, workload):
    server = serve("--max-stacks", 5)
    pending = server.ask(f"{PROFILE}?seconds=600")
    server.wait_for(collecting=1)
    target.run(workload("maze"), 0.15)
    before = server.metrics()
    pending.close()
    rare = "stacktap_rare_samples_total"
    after = wait_until(lambda: (metrics := server.metrics())[rare] and metrics)
    assert not [name for name in before if "_total" in name and after[name] < before[name]]


def cpu_time(server):
    fields = Path(f"/proc/{server.process.pid}/stat").read_text().split()
    return (int(fields[13]) + int(fields[14])) / os.sysconf("SC_CLK_TCK")


def test_promtool_accepts_the_metrics_and_the_docs_list_them(serve, target, twins, folder):
    with socket.socket() as dead:
        dead.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{dead.getsockname()[1]}"
        push = ["--push", url, "--otlp", url, "--spool", folder / "spool"]
        server = serve(*push, "--interval", "200ms", "--max-cpu", 100)
        target.start(twins[0], PATIENCE)
        for protocol in ("pyroscope", "otlp"):
            name = f'stacktap_push_failed_requests_total{{protocol="{protocol}"}}'
            wait_until(lambda name=name: server.metrics()[name])
        page = server.get("/metrics")
        server.process.kill()

    promtool = [BUILD / "unpacked" / "promtool", "check", "metrics"]
    outcome = subprocess.run(promtool, input=page.body, capture_output=True)
    assert (outcome.returncode, outcome.stdout, outcome.stderr) == (0, b"", b"")
    assert page.headers["Content-Type"].startswith("text/plain; version=0.0.4")

    served = re.findall(r"(?m)^# TYPE (\w+)", page.body.decode())
    documented = re.findall(r"`((?:stacktap|process)_\w+)", (ROOT / "docs" / "http.md").read_text())
    assert set(served) == set(documented)
