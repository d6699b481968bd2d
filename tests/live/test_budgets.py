"""--max-memory by the kernel's own accounts, and --max-cpu against the workload's own clock."""

import math
import os
import re
import signal
from pathlib import Path

import pytest

from support.agent import Agent, read_windows
from support.harness import PATIENCE, STACKTAP, assert_one_line, cpu_seconds, let_work, wait_until
from support.pprof import share, total
from support.serving import Server

MIB = 1 << 20

pytestmark = pytest.mark.names_only


def least_memory(cgroup, *arguments):
    """In MiB, as the refusal of a smaller budget names it."""
    outcome = cgroup.run(STACKTAP, *arguments, "--max-memory", "1M")
    assert_one_line(outcome, 2, "--max-memory", "at least")
    return int(re.search(r"at least (\d+)M", outcome.stderr)[1])


def test_tables_at_a_low_rate_take_their_memory_when_they_need_it(start, target, workload):
    """The first run has the tables built, so that the kernel walks the second. A piece is 1 MiB."""
    rate = max(500 // os.cpu_count(), 1)
    flags = ["--cgroup", target.path, "-F", rate, "--table-memory", "4M"]
    before = start(*flags).stop().stats["self"]["bpf_memory_bytes"]
    capture = start(*flags)
    for _ in range(2):
        target.run(workload("many_rows"), 300 / rate)
        capture.catch_up()
    result = capture.stop()
    samples = result.having("rows")

    assert result.stats["self"]["bpf_memory_bytes"] - before in (MIB, 2 * MIB, 3 * MIB)
    assert total(samples) > 450
    assert share(samples, lambda s: not s.marker and s.user[-2] == "main") == 100
    assert result.stats["unwound"]["kernel"] > 0.9 * total(
        result.labelled("pid", target.started[-1].pid)
    )


def kernel_memory(pid):
    """The maps, and the rings of perf."""
    size = 0
    for path in Path(f"/proc/{pid}/fdinfo").iterdir():
        try:
            info = dict(re.findall(r"(\w+):\s+(\d+)\n", path.read_text()))
        except FileNotFoundError:
            continue

        # Before Linux 6.4, a ring of BPF's has its size only in max_entries.
        ring = int(info["max_entries"]) if info.get("map_type") == "27" else 0
        size += max(int(info.get("memlock", 0)), ring)
    mappings = Path(f"/proc/{pid}/maps").read_text()
    rings = re.findall(r"^(\w+)-(\w+) .*\[perf_event\]", mappings, re.M)
    assert size and rings
    return size + sum(int(end, 16) - int(start, 16) for start, end in rings)


def peak_memory(pid):
    return 1024 * int(re.search(r"VmHWM:\s+(\d+)", Path(f"/proc/{pid}/status").read_text())[1])


@pytest.fixture
def deep_maze(workload, target):
    """Each of its samples is a new stack of 3.6 KB."""
    return target.start(workload("maze", "-DLEVELS=900", name="deep_maze"), 1000)


@pytest.mark.parametrize("extra", [[], ["--timeline"]], ids=["plain", "timeline"])
def test_record_stays_within_the_least_budget(start, cgroup, target, deep_maze, extra):
    arguments = ["--cgroup", target.path, *extra]
    budget = least_memory(cgroup, "record", *arguments)
    recording = start(*arguments, "--max-memory", f"{budget}M")
    in_kernel = kernel_memory(recording.process.pid)
    wait_until(lambda: "[rare stacks]" in recording.stderr)
    let_work([deep_maze.pid], 1)
    result = recording.stop()

    assert result.stats["self"]["peak_rss_bytes"] + in_kernel <= budget * MIB
    assert result.stats["stacks"]["rare"] and "reached --max-memory" in result.stderr
    assert sum(len(sample.frames) > 900 for sample in result.samples) > MIB / 2 / 4000


def test_an_agent_stays_within_it_while_windows_are_cut_up(cgroup, target, folder, deep_maze):
    arguments = ["--cgroup", target.path, "-F", 999, "--interval", "1h", "-o", "windows/%d"]
    (folder / "windows").mkdir()
    budget = least_memory(cgroup, "agent", *arguments)
    agent = Agent(cgroup, folder, *arguments, "--max-memory", f"{budget}M")
    for part in range(6):
        agent.ctl.wait_for_more("samples", 300)
        agent.ctl("label", f"part={part}")
    agent.ctl("pause")
    snapshot, taken = agent.ctl.snapshot(), agent.ctl.status()["samples"]
    used = peak_memory(agent.process.pid) + kernel_memory(agent.process.pid)
    agent.stop()
    (window,) = read_windows(folder / "windows")

    assert used <= budget * MIB
    assert total(window.samples) == total(snapshot.samples) == taken
    assert sum(len(sample.frames) > 900 for sample in window.samples) > MIB / 4 / 4000
    assert any(comment.startswith("rare stacks") for comment in window.comments)


@pytest.mark.parametrize(
    "choice",
    ["--ring-size=64M", "--table-memory=64M", "--map-entries=999999", "--max-stacks=999999"],
)
def test_a_size_that_was_chosen_needs_a_budget_that_holds_it(cgroup, choice):
    assert least_memory(cgroup, "top", choice) > least_memory(cgroup, "top") + 60


def test_the_least_budget_is_the_least_and_keeps_chosen_sizes(start, cgroup, target):
    arguments = ["--cgroup", target.path, "--ring-size", "16M"]
    budget = least_memory(cgroup, "record", *arguments)
    refusal = cgroup.run(STACKTAP, "record", *arguments, "--max-memory", f"{budget * MIB - 1}")
    assert_one_line(refusal, 2, f"at least {budget}M", "--ring-size")

    recording = start(*arguments, "--max-memory", f"{budget}M")
    assert kernel_memory(recording.process.pid) > 16 * MIB
    recording.stop()


@pytest.mark.parametrize(
    "value", ["0", "101", "-1", "1e1", "nan", "0x1", "1%%", "1.2.3", "%", " 1"]
)
def test_a_bad_share_of_the_cpu_is_refused(cgroup, value):
    assert_one_line(cgroup.run(STACKTAP, "agent", "--max-cpu", value), 2, "--max-cpu", "0.5")


@pytest.mark.parametrize("mode", ["off-cpu", "wall"])
def test_max_cpu_is_refused_for_waits(cgroup, mode):
    outcome = cgroup.run(STACKTAP, "agent", "--max-cpu", "1%", "--mode", mode)
    assert_one_line(outcome, 2, "--max-cpu", "--mode cpu")


def rates_said(log):
    return [float(rate) for rate in re.findall(r"ing the rate to ([\d.]+) Hz\.\n", log)]


def test_totals_stay_right_under_an_impossible_limit(cgroup, target, folder, workload):
    (folder / "windows").mkdir()
    arguments = ["--cgroup", target.path, "-F", 999, "--interval", "1h", "-o", "windows/%d"]
    agent = Agent(cgroup, folder, *arguments, "--max-cpu", "0.000000001%")
    work = target.start(workload("maze", "-DLEVELS=2", name="shallow_maze"), 1000)

    # Stopped, it cannot go on down to a rate at which a few seconds would prove nothing.
    wait_until(lambda: len(rates_said(agent.stderr)) >= 2)
    agent.process.send_signal(signal.SIGSTOP)
    let_work([work.pid], 3)
    work.send_signal(signal.SIGSTOP)
    own, rate = cpu_seconds(work.pid), rates_said(agent.stderr)[-1]
    agent.process.send_signal(signal.SIGCONT)

    snapshot = agent.ctl.snapshot()
    wait_until(lambda: "even at the lowest rate" in agent.stderr)
    assert agent.ctl.status()["rate_hz"] == pytest.approx(999 / 512, rel=0.001)
    agent.stop()
    (window,) = read_windows(folder / "windows")

    assert rates_said(agent.stderr) == pytest.approx([999 / 2**n for n in range(1, 10)], rel=0.001)
    assert any("rate lowered" in text and "512" in text for text in window.comments)
    for profile in (snapshot, window):
        measured = sum(sample.nanoseconds for sample in profile.samples) / 1e9
        assert profile.period == 10**9 // 999
        assert measured == pytest.approx(own, abs=0.05 * own + 5 * math.sqrt(own / rate))


def test_the_rate_comes_back_when_there_is_room(cgroup, target, folder):
    twentieth_of_a_cpu = f"{5 / os.cpu_count():f}"
    arguments = ["--cgroup", target.path, "-F", 4, "--interval", "1s", "-o", folder / "window%d"]
    server = Server(cgroup, folder, *arguments, "--max-cpu", twentieth_of_a_cpu)

    # Answering is work too.
    while server.metrics()["stacktap_sampling_rate_hertz"] == 4:
        assert server.metrics()["process_cpu_seconds_total"] < PATIENCE / 10
    wait_until(lambda: rates_said(server.log.read_text())[-1] == 4)
    server.stop()

    assert "lowering the rate to 2 Hz" in server.log.read_text()
    assert "raising the rate to 4 Hz" in server.log.read_text()
