"""A profile that reaches --max-stacks gives up detail, and never a process's total."""

import re
import signal
import subprocess

import pytest

from support.agent import Agent, read_windows
from support.harness import PATIENCE, STACKTAP, let_work, wait_until
from support.pprof import Profile, nanoseconds, total
from support.serving import PROFILE, Server, receive

pytestmark = pytest.mark.names_only

LIMIT = ["--max-stacks", 100]
RARE = ["[rare stacks]"]


@pytest.fixture
def programs(workload):
    """Two whose samples nearly all differ, and one with few stacks. Each runs for half a second."""
    mazes = [workload("maze", f"-DNAME={name}", name=name) for name in ("alpha", "gamma")]
    return [*mazes, workload("twin", "-DNAME=late_work", name="late")]


def run_all(target, programs, between=lambda: None):
    for program in programs:
        target.run("nice", "-n", -20, program, 0.5)
        between()


def of_process(profile, name):
    return [sample for sample in profile.samples if sample.labels.get("process") == name]


def assert_detail_went_first(profile, target):
    rare = [sample for sample in profile.samples if sample.names == RARE]
    late = of_process(profile, "late")

    assert not [sample for sample in profile.samples if {"pid", "tid"} & set(sample.labels)]
    assert total(rare) > 500 and all(s.labels["cgroup"] == target.name for s in rare)
    assert len({(tuple(s.frames), s.labels.get("state")) for s in profile.samples}) <= 100 + 5
    assert total(s for s in late if "late_work" in s.names) >= 0.9 * total(late)
    assert any(text.startswith(f"rare stacks: {total(rare)} of ") for text in profile.comments)
    for name in ("alpha", "gamma", "late"):
        running = [s for s in of_process(profile, name) if s.labels.get("state") != "runnable"]
        assert nanoseconds(running) / 1e9 == pytest.approx(0.5, rel=0.2), name


def warnings(log):
    return len(re.findall(r"warning: .*reached --max-stacks", log))


@pytest.mark.parametrize("flags", [[], ["--timeline"], ["--mode", "wall"]], ids=" ".join)
def test_every_process_keeps_its_total_and_a_late_hot_stack_is_there(
    start, target, programs, flags
):
    recording = start("--cgroup", target.path, *LIMIT, *flags, "--map-entries", 1024)
    run_all(target, programs[:2])
    wait_until(lambda: warnings(recording.stderr))
    run_all(target, programs[2:])
    result = recording.stop()

    assert_detail_went_first(result.profile, target)
    assert warnings(result.stderr) == 1 and not result.stats["lost"]["max_stacks"]
    assert f"{result.stats['stacks']['rare']} samples, with " in result.stderr
    if "--timeline" in flags:
        times = [[s.labels["timestamp"] for s in of_process(result, p.name)] for p in programs]
        assert max(times[0]) < min(times[1]) and max(times[1]) < min(times[2])


def test_many_processes_of_one_program_lose_their_ids_and_no_stack(record, workload):
    script = f"for i in $(seq 150); do {workload('twin')} 0.004; done"
    result = record("--max-stacks", 140, "--kernel-only", "--", "sh", "-c", script)

    assert result.values("pid") == result.values("tid") == {None}
    assert [s.labels["process"] for s in result.samples if s.names == ["[user]"]].count("twin") == 1
    assert total(result.having("[user]")) > 300


def test_an_agents_window_and_snapshot_of_several_slices(cgroup, target, folder, programs):
    (folder / "windows").mkdir()
    arguments = ["--cgroup", target.path, "-F", 999, "--interval", "1h", "-o", "windows/%d"]
    agent = Agent(cgroup, folder, *arguments, *LIMIT, "--symbols", "names")
    run_all(target, programs, between=agent.ctl.snapshot)
    snapshot, status = agent.ctl.snapshot(), agent.ctl.status()
    agent.stop()
    (window,) = read_windows(folder / "windows")

    for profile in (snapshot, window):
        assert_detail_went_first(profile, target)
    whole = total(sample for sample in window.samples if not sample.marker)
    assert status["samples_rare"] == total(s for s in window.samples if s.names == RARE)
    assert status["whole_percent"] == pytest.approx(100 * whole / total(window.samples), abs=0.11)
    assert warnings(agent.stderr) == 1


def test_top(cgroup, target, folder, programs):
    flags = ["--cgroup", target.path, "-F", 999, "--interval=200ms", *LIMIT, "-o", folder / "p"]
    top = cgroup.start(STACKTAP, "top", *flags, stdout=subprocess.PIPE, text=True)
    top.stdout.readline()
    run_all(target, programs)
    top.terminate()
    top.communicate(timeout=PATIENCE)

    assert_detail_went_first(Profile((folder / "p").read_bytes()), target)


def test_a_request_for_one_pid_gets_all_of_its_samples(cgroup, target, folder, programs):
    server = Server(cgroup, folder, "--cgroup", target.path, *LIMIT, "--symbols", "names")
    mazes = [target.start("nice", "-n", -20, program, 1000) for program in programs[:2]]
    for maze in mazes:
        let_work([maze.pid], 0.02)
        maze.send_signal(signal.SIGSTOP)
    requests = [server.ask(f"{PROFILE}?seconds=5{more}") for more in ("", f"&pid={mazes[0].pid}")]
    server.wait_for(collecting=1, http_profiles_in_progress=2)
    for maze in mazes:
        maze.send_signal(signal.SIGCONT)
    let_work([maze.pid for maze in mazes], 0.1)
    for maze in mazes:
        maze.send_signal(signal.SIGSTOP)
    both, one = (receive(request).profile for request in requests)
    server.stop()

    assert any(sample.names == RARE for sample in both.samples)
    assert total(one.samples) == pytest.approx(total(of_process(both, "alpha")), rel=0.05)
    assert total(of_process(one, "alpha")) == total(one.samples) > 50


@pytest.mark.parametrize(
    ("levels", "flags"),
    [(900, []), (900, ["--timeline"]), (24, ["--map-entries", 2048]), (900, ["--mode", "wall"])],
    ids=["ring", "timeline", "map", "wall"],
)
def test_every_process_keeps_its_total_while_nothing_is_read(
    start, target, workload, levels, flags
):
    """The second program starts when the first has filled the ring or the counts map."""
    mazes = [
        workload("maze", f"-DNAME={name}", f"-DLEVELS={levels}", name=name)
        for name in ("alpha", "gamma")
    ]
    capture = start("--cgroup", target.path, "-F", 1999, "--ring-size", "2M", *flags)
    for maze in 2 * mazes:
        target.run(maze, 0.05)
        capture.catch_up()
    capture.process.send_signal(signal.SIGSTOP)
    target.run(mazes[0], 1.9)
    target.run(mazes[1], 0.9)
    capture.process.send_signal(signal.SIGCONT)
    result = capture.stop()

    running = [s for s in result.samples if s.labels.get("state", "running") == "running"]
    for name, own in (("alpha", 2), ("gamma", 1)):
        samples = [s for s in running if s.labels.get("process") == name]
        assert nanoseconds(samples) / 1e9 == pytest.approx(own, rel=0.1)
        assert all("pid" in s.labels for s in samples)
    rare = total(s for s in result.samples if s.user == RARE)
    assert rare == result.stats["stacks"]["rare"] > 1500 and not result.lost
    assert result.stats["whole_percent"] < 70
    assert result.stderr.count("new stacks come faster than they are read") == 1
