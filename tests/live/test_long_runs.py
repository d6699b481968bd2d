"""What a capture has to let go of, or keep up with, when it runs for a long time."""

import contextlib
import os
import re
import shutil
import signal
import socket
import subprocess
from pathlib import Path

import pytest

from support.agent import Agent, read_windows
from support.debug_data import build_id, split
from support.harness import PATIENCE, STACKTAP, let_work, wait_until
from support.pprof import Profile, share, total


@pytest.fixture
def agent(cgroup, folder, target):
    """With the default interval, it cuts only when a test tells it to."""
    (folder / "out").mkdir()

    def begin(*arguments, interval="1h", choice=("--cgroup", target.path), **options):
        own = ["-F", 999, "--interval", interval, "-o", folder / "out/%05d", *choice]
        return Agent(cgroup, folder, *own, *arguments, **options)

    return begin


@pytest.fixture
def tmpfs(folder):
    path = folder / "mount"
    path.mkdir()
    subprocess.run(["mount", "-t", "tmpfs", "tmpfs", path], check=True)
    yield path
    subprocess.run(["umount", "-lq", path], check=False)


def take(running):
    """The samples since the last call."""
    samples = running.ctl.snapshot().samples
    running.ctl("clear")
    return samples


def having(samples, name):
    return [sample for sample in samples if name in sample.names]


def number_in(running, file, key):
    text = Path(f"/proc/{running.process.pid}/{file}").read_text()
    return int(re.search(rf"^{key}:\s*(\d+)", text, re.M)[1])


def cost(running):
    """The CPU time of the agent, and of the workers that have ended."""
    return sum(map(int, stat_of(running.process.pid)[11:15])) / os.sysconf("SC_CLK_TCK")


def stat_of(pid):
    return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()


def time_of(process):
    _, status, usage = os.wait4(process.pid, 0)
    assert status == 0
    return usage.ru_utime + usage.ru_stime


def workers(running):
    pid = running.process.pid
    return list(map(int, Path(f"/proc/{pid}/task/{pid}/children").read_text().split()))


def own_descriptors(running):
    """Without libc and the like, which are rightly held while some process has them mapped."""
    count = 0
    for link in Path(f"/proc/{running.process.pid}/fd").iterdir():
        with contextlib.suppress(FileNotFoundError):
            count += not os.readlink(link).startswith("/usr/")
    return count


@pytest.mark.slow
def test_5000_programs_leave_memory_and_descriptors_level(agent, target, workload, tmpfs, folder):
    program = workload("twin")
    running = agent("-F", 1999, "--user-only", prefix=["prlimit", "--nofile=256"])
    memory, descriptors, runs = [], [], 0
    for batch in range(20):
        programs = tmpfs / str(batch)
        programs.mkdir()
        unseen = {str(shutil.copy(program, programs / str(number))) for number in range(250)}

        # On a fast machine, some outrun the limit on snapshots and need a second turn.
        while len(unseen) > 25:
            runs += len(unseen)
            assert runs < 20000
            target.run("sh", "-c", "for p; do $p 0.0006; done", "-", *unseen)
            unseen -= {sample.labels["exe"] for sample in having(take(running), "alpha_work")}
        memory.append(number_in(running, "status", "RssAnon"))
        descriptors.append(own_descriptors(running))
        shutil.rmtree(programs)

    # Workers that are still naming, or have yet to be reaped, hold descriptors for a moment.
    def is_level():
        take(running)
        return own_descriptors(running) <= max(descriptors[:3])

    print(f"{runs} runs; KiB: {memory}; descriptors: {descriptors}")
    wait_until(is_level)
    running.stop()

    assert max(descriptors) <= 2 * os.cpu_count() + 64
    assert min(memory[-3:]) - max(memory[:10]) < 1024
    assert len(read_windows(folder / "out")) == 1


@pytest.mark.parametrize("how", ["running", "paused", "chroot"])
def test_tmpfs_can_be_unmounted_once_its_samples_are_out(agent, target, workload, tmpfs, how):
    program = shutil.copy(workload("twin", "-static"), tmpfs / "program")
    running = agent()
    process = target.start(*(["chroot", tmpfs, "/program"] if how == "chroot" else [program]), 1000)
    let_work([process.pid], 0.1)
    running.ctl.snapshot()
    let_work([process.pid], 0.1)
    if how == "paused":
        running.ctl("pause")
    process.kill()
    process.wait()
    samples = running.ctl.snapshot().samples

    subprocess.run(["umount", tmpfs], check=True)
    assert total(having(samples, "alpha_work")) >= 100


def test_deleted_program_is_found_again_after_its_release(agent, target, twins, folder):
    """The first process is the one for whose sake the file is held, and a pause releases it too."""
    program = shutil.copy(twins[0], folder / "program")
    first, second = (target.start(program, 1000) for _ in range(2))
    second.send_signal(signal.SIGSTOP)
    os.unlink(program)
    running = agent()
    let_work([first.pid], 0.1)
    first.kill()
    first.wait()
    take(running)
    second.send_signal(signal.SIGCONT)
    for _ in range(2):
        let_work([second.pid], 0.1)
        running.ctl("pause")
        samples = take(running)
        running.ctl("resume")
        assert total(samples) >= 50
        assert share(samples, lambda s: "alpha_work" in s.names and not s.marker) >= 90
    assert "no names" not in running.stderr


def test_loop_of_true_is_cheap_to_follow(agent, target):
    def loop(count):
        return time_of(target.start("sh", "-c", f"for i in $(seq {count}); do /bin/true; done"))

    running = agent("-F", 19, "--user-only")
    before = cost(running)
    work = loop(2000)
    samples = take(running)
    spent = cost(running) - before

    print(f"{spent:.2f}s beside {work:.2f}s")
    assert total(samples) and spent < 0.25 * work


def test_60000_mappings_are_cheap_to_follow(agent, target, workload):
    program = workload("mappings")
    running = agent("-F", 99, "--user-only")
    before = cost(running)
    work = time_of(target.start(program, 60000, 3, 0.5))
    samples = having(take(running), "crowded_work")
    spent = cost(running) - before

    print(f"{spent:.2f}s beside {work:.2f}s")
    assert total(samples) >= 20 and share(samples, lambda s: "main" in s.names) == 100
    assert spent < 0.25 * work


def test_memory_comes_back_after_a_burst_outside_the_target(agent, cgroup, workload):
    """Tests beside this one cause bursts too, so it takes the first time that all is calm."""
    running = agent(interval="0.2s")
    running.ctl.wait_for_more("windows_finished", 2)
    before = number_in(running, "status", "RssAnon")
    time_of(cgroup.child("other").start(workload("mappings"), 60000))
    running.ctl.wait_for_more("windows_finished", 2)

    wait_until(lambda: number_in(running, "status", "RssAnon") < before + 4096)


def test_pause_leaves_it_asleep(agent, target, twins):
    running = agent()
    target.run(twins[0], 0.1)
    running.ctl("pause")
    samples = total(running.ctl.snapshot().samples)
    before = number_in(running, "status", "voluntary_ctxt_switches")
    target.run("sh", "-c", f"for i in $(seq 1000); do /bin/true; done; {twins[0]} 0.5")
    wakeups = number_in(running, "status", "voluntary_ctxt_switches") - before

    assert wakeups <= 5
    assert running.ctl.status()["samples"] == samples


@pytest.mark.parametrize("flag", ["--cgroup", "--systemd-unit", "--exclude-cgroup"])
def test_cgroup_that_is_made_again_is_followed(agent, target, twins, folder, flag):
    name = f"{folder.name}.service"
    service, other = target.child(name), target.child("other")
    choice = [flag, name if flag == "--systemd-unit" else service.path]
    excluded = flag == "--exclude-cgroup"
    running = agent(choice=[*choice, "--cgroup", target.path] if excluded else choice)
    service.remove()
    take(running)
    service = target.child(name)
    pids = [service.start(twins[0], 1000).pid, other.start(twins[1], 1000).pid]

    def is_followed():
        take(running)
        let_work(pids, 0.1)
        processes = {sample.labels["process"] for sample in having(take(running), "work")}
        return processes == {"gamma" if excluded else "alpha"}

    wait_until(is_followed)
    assert is_followed()


def test_frames_met_before_are_named_without_reading_anything(agent, target, workload):
    """A slice reads this program's symbols only for a new frame, which soon becomes rare."""
    program = workload("twin", "-static")
    pids = [
        target.start(program, 1000).pid,
        target.start("dd", "if=/dev/zero", "of=/dev/null", "bs=1M").pid,
    ]
    running = agent()
    bytes_read, little = [], 16384
    while sum(size < little for size in bytes_read) < 3:
        assert len(bytes_read) < 300
        before = number_in(running, "io", "rchar")
        let_work(pids, 0.03)
        samples = take(running)
        assert having(samples, "alpha_work") and having(samples, "vfs_read")
        bytes_read.append(number_in(running, "io", "rchar") - before)

    assert bytes_read[0] > 10 * little


def test_bpf_programs_that_come_and_go_keep_their_own_names(agent, target, workload):
    """They tend to get the same address. The last comes while the agent is paused."""
    running = agent()
    for factor in (3, 5, 7):
        if factor == 7:
            running.ctl("pause")
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "bufsize": 0}
        process = target.start(workload("bpf_user", f"-DFACTOR={factor}"), 0.2, **pipes)
        tag = process.stdout.readline().decode().strip()
        running.ctl("resume")
        take(running)
        process.stdin.write(b"\n")
        assert process.stdout.readline() == b"done\n"
        samples = take(running)
        process.communicate()
        take(running)

        names = {name for s in samples for name in s.names if name.endswith("_busy_filter")}
        assert names == {f"bpf_prog_{tag}_busy_filter"}


@pytest.fixture
def stuck(agent, target, workload, folder):
    """Starts an agent and a stripped program, whose namer waits for a server that says nothing."""
    program, _ = split(workload("twin", "-static"), folder)
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.settimeout(PATIENCE)
        url = f"http://127.0.0.1:{server.getsockname()[1]}"
        flags = ["--debuginfod", url, "--debuginfod-timeout", "1h"]
        prefix = ["env", f"DEBUGINFOD_CACHE_PATH={folder}/cache"]

        def begin(**options):
            running = agent(*flags, prefix=prefix, **options)
            return running, target.start(program, 1000), server

        yield begin


def by_offset(samples):
    """Only a namer finds the build id."""

    def is_offset(frame):
        return re.fullmatch(r"program\+0x\w+", frame.name) and not frame.mapping.build_id

    return [sample for sample in samples if any(map(is_offset, sample.frames))]


def accept_request_for(server, program):
    while True:
        connection = server.accept()[0]
        if build_id(program).encode() in connection.recv(4096):
            return connection
        connection.close()


def test_windows_keep_coming_while_a_namer_is_stuck(stuck, folder):
    running, process, server = stuck(interval="100ms")
    with accept_request_for(server, folder / "program"):
        let_work([process.pid], 0.1)
        goal = len(os.listdir(folder / "out")) + 20
        wait_until(lambda: len(os.listdir(folder / "out")) >= goal)
        server.close()
    running.ctl("pause")
    taken = running.ctl.status()["samples"]
    running.stop()

    samples = [sample for window in read_windows(folder / "out") for sample in window.samples]
    assert total(samples) == taken and total(by_offset(samples)) >= 50
    assert not any(sample.marker == "[lost]" for sample in samples)
    assert running.stderr.count("naming has fallen behind") == 1


def test_slice_whose_namer_dies_still_comes_out(stuck, cgroup, folder):
    running, process, server = stuck()
    let_work([process.pid], 0.2)
    running.ctl("pause")
    path = folder / "snapshot"
    request = cgroup.start(STACKTAP, "ctl", "--control", running.ctl.path, "snapshot", "-o", path)
    with accept_request_for(server, folder / "program"):
        for worker in workers(running):
            with contextlib.suppress(ProcessLookupError):
                os.kill(worker, signal.SIGKILL)

        # A stray sample in another stripped file, as before the exec, would wait for it too.
        server.close()
        assert request.wait(PATIENCE) == 0

    samples = Profile(path.read_bytes()).samples
    assert total(samples) == running.ctl.status()["samples"] and total(by_offset(samples)) >= 100
    assert running.stderr.count(f"{folder}/program: reading it failed") == 1
