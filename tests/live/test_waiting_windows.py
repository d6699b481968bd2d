"""Waits across the edges of windows, pauses and requests."""

import gzip
import http.server
import subprocess
import threading

import pytest

from support.agent import Agent, Control, read_windows
from support.harness import PATIENCE, STACKTAP, let_work, wait_until
from support.pprof import Profile, fields, numbers
from support.push_formats import otlp_profile
from support.serving import PROFILE, Server, receive
from support.waiting import of_thread, seconds, start_waiting, threads_of


@pytest.fixture
def company(target, workload):
    """The threads: one never wakes, one never blocks, and two switch all the time."""
    return threads_of(start_waiting(target, workload("waits"), "company", 0))


def assert_sleeper_fills(profile, tid):
    samples = of_thread(profile.samples, tid)
    assert seconds(samples) == pytest.approx(profile.duration / 1e9, abs=1e-6)
    assert all("in_stdin" in s.user and not s.marker for s in samples if s.count)


def test_windows_share_out_every_threads_time(cgroup, folder, target, company):
    (folder / "out").mkdir()
    flags = ["--mode", "wall", "--cgroup", target.path, "--keep-label", "tid"]
    Agent(cgroup, folder, *flags, "-o", "out/%05d", "--interval", "1s", "--count", 3).finish()

    windows = read_windows(folder / "out")
    assert len(windows) == 3
    for window in windows:
        assert_sleeper_fills(window, company[0])
    for tid in company:
        lived = sum(seconds(of_thread(window.samples, tid)) for window in windows)
        assert lived == pytest.approx(sum(window.duration for window in windows) / 1e9, rel=0.05)


def test_a_pause_is_left_out_and_a_snapshot_takes_nothing_away(start, folder, target, company):
    ctl = Control(folder / "control")
    flags = ["--mode", "wall", "--symbols", "names", "--cgroup", target.path]
    recording = start(*flags, "--control", ctl.path)
    for _ in range(2):
        let_work([company[1]], 0.2)
        assert_sleeper_fills(ctl.snapshot(), company[0])
        ctl("pause")
        let_work([company[1]], 0.2)
        ctl("resume")
    refusal = ctl.attempt("label", "state=x")
    result = recording.stop()

    assert refusal.returncode and "reserved" in refusal.stderr
    assert_sleeper_fills(result.profile, company[0])
    for tid in company:
        lived = seconds(of_thread(result.samples, tid))
        assert lived == pytest.approx(result.profile.duration / 1e9, rel=0.05)


def test_a_wait_has_its_python_frames(start, folder, target):
    ctl = Control(folder / "control")
    flags = ["--mode", "off-cpu", "--symbols", "names", "--cgroup", target.path]
    recording = start(*flags, "--control", ctl.path)
    script = "import time\ndef nap(): time.sleep(0.01)\nwhile True: nap()"
    target.start("/usr/bin/python3", "-I", "-c", script)

    def in_nap(sample):
        return "nap" in sample.user and "nanosleep" in " ".join(sample.kernel) and not sample.marker

    wait_until(lambda: any(map(in_nap, ctl.snapshot().samples)))
    assert seconds(filter(in_nap, recording.stop().samples)) > 0


def test_overlapping_requests_each_get_their_own_time(cgroup, folder, target, company):
    flags = ["--mode", "off-cpu", "--cgroup", target.path, "--keep-label", "tid"]
    server = Server(cgroup, folder, *flags)
    pending = [server.ask(f"{PROFILE}?seconds={n}&pid={company[0]}") for n in (2, 1)]

    for profile in [receive(connection).profile for connection in pending]:
        assert profile.sample_types == ["switches/count", "off_cpu/nanoseconds"]
        assert_sleeper_fills(profile, company[0])
        assert seconds(sample for sample in profile.samples if "in_work" in sample.names) < 0.1
    server.stop()


def test_top_adds_its_slices_up(cgroup, folder, target, company):
    flags = ["--mode", "wall", "--cgroup", target.path, "--interval=200ms", "--max-stacks=3"]
    command = [STACKTAP, "top", *flags, "-o", folder / "p"]
    top = cgroup.start(*command, stdout=subprocess.PIPE, text=True)
    for _ in range(4):
        next(line for line in top.stdout if line.startswith("wall: "))
    top.terminate()
    top.communicate(timeout=PATIENCE)

    profile = Profile((folder / "p").read_bytes())
    rare = [sample for sample in profile.samples if sample.marker == "[rare stacks]"]
    assert rare and all({"state", "process"} <= set(sample.labels) for sample in rare)
    assert seconds(profile.samples) == pytest.approx(4 * profile.duration / 1e9, rel=0.05)


@pytest.fixture
def bodies():
    """A server on loopback that accepts anything: its URL, and the first body for each path."""
    got = {}

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_POST(self):
            got.setdefault(self.path, self.rfile.read(int(self.headers["Content-Length"])))
            self.send_response(200)
            self.send_header("Content-Length", "0")
            self.end_headers()

    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}", got
        server.shutdown()


def test_servers_are_sent_time_and_not_switches(cgroup, folder, target, workload, bodies):
    url, got = bodies
    start_waiting(target, workload("waits"), "sleepers", 1)
    flags = ["--mode", "off-cpu", "--cgroup", target.path, "--interval", "1s", "--spool", "spool"]
    agent = Agent(
        cgroup, folder, *flags, "--push", url, "--otlp", url, prefix=["env", "no_proxy=*"]
    )
    wait_until(lambda: len(got) == 2)
    agent.stop()

    series = fields(fields(got["/push.v1.PusherService/Push"])[1][0])
    assert {fields(pair)[1][0]: fields(pair)[2][0] for pair in series[1]}[b"__name__"] == b"off_cpu"
    profile = Profile(fields(series[2][0])[1][0])
    assert seconds(profile.samples) == pytest.approx(profile.duration / 1e9, abs=1e-6)

    source = fields(fields(gzip.decompress(got["/v1development/profiles"]))[1][0])
    otlp = otlp_profile(fields(source[2][0])[2][0])
    sent = sum(value for sample in otlp.samples for value in numbers(fields(sample), 4))
    assert sent == pytest.approx(otlp.duration, abs=1000)
