"""The limit of a memory cgroup is the default budget, and a budget is used."""

import os
from pathlib import Path

import pytest

from support.harness import cgroup2_root, cpu_seconds, let_work, wait_until
from support.pprof import nanoseconds

MIB = 1 << 20

pytestmark = pytest.mark.names_only

# The limits below are for a small machine. Every further CPU takes its rings and scratch space.
MORE_CPUS = max(os.sysconf("SC_NPROCESSORS_CONF") - 2, 0) * 600 * 1024


def own_memory_cgroup():
    """Its folder, and the name of the file with the limit."""
    lines = [line.split(":", 2) for line in Path("/proc/self/cgroup").read_text().splitlines()]
    mounts = [line.split() for line in Path("/proc/self/mountinfo").read_text().splitlines()]
    for _, controllers, path in lines:
        if "memory" in controllers.split(","):
            mount = next(m for m in mounts if m[-3] == "cgroup" and "memory" in m[-1].split(","))
            return Path(mount[4], os.path.relpath(path, mount[3])), "memory.limit_in_bytes"
    return cgroup2_root(), "memory.max"


@pytest.fixture
def limited(folder):
    """limited(size) gives a prefix that runs a command in a child of a cgroup with that limit."""
    parent, name = own_memory_cgroup()
    outer = parent / f"{folder.name}-memory"
    inner = outer / "inner"
    inner.mkdir(parents=True)

    def limit(size):
        if not (outer / name).exists():
            pytest.skip("the memory controller is not enabled")
        (outer / name).write_text(str(size))
        return ["sh", "-c", f'echo 0 > {inner}/cgroup.procs && exec "$@"', "sh"]

    yield limit
    for pid in (inner / "cgroup.procs").read_text().split():
        os.kill(int(pid), 9)
    wait_until(lambda: not (inner / "cgroup.procs").read_text())
    inner.rmdir()
    outer.rmdir()


@pytest.fixture
def deep_maze(workload):
    """Each of its samples is a new stack of 3.6 KB."""
    return workload("maze", "-DLEVELS=900", name="deep_maze")


def deep_stacks(result):
    return sum(len(sample.frames) > 900 for sample in result.samples)


@pytest.mark.slow
def test_deep_stacks_in_64_mib_end_in_a_profile(start, target, limited, deep_maze):
    recording = start("--cgroup", target.path, "-F", 3999, prefix=limited(64 * MIB + MORE_CPUS))
    maze = target.start(deep_maze, 1000)
    let_work([maze.pid], 4)
    wait_until(lambda: "the memory limit of stacktap's cgroup" in recording.stderr)
    own = cpu_seconds(maze.pid)
    result = recording.stop()

    assert deep_stacks(result) > 4 * MIB / 3600 and not result.lost
    assert nanoseconds(result.samples) / 1e9 == pytest.approx(own, rel=0.15)


@pytest.mark.slow
def test_a_command_in_the_same_cgroup_keeps_its_room(record, limited, deep_maze):
    job = f"{deep_maze} 4 && dd if=/dev/zero of=/dev/null bs=45M count=1"
    result = record("-F", 3999, "--", "sh", "-c", job, prefix=limited(96 * MIB + 2 * MORE_CPUS))

    assert result.stats["stacks"]["rare"] and "1+0 records out" in result.stderr


def test_a_limit_below_the_least_budget_is_not_refused(record, limited, workload):
    flags = ["--max-stacks", 10**6, "--", workload("twin"), 0.2]
    result = record(*flags, prefix=limited(64 * MIB + MORE_CPUS))

    assert result.having("alpha_work") and not result.lost


def test_most_of_max_memory_is_used(start, target, deep_maze):
    budget = 60 * MIB + MORE_CPUS
    recording = start("--cgroup", target.path, "-F", 3999, "--max-memory", budget)
    target.start(deep_maze, 1000)
    wait_until(lambda: "reached --max-memory" in recording.stderr)
    result = recording.stop()
    cost = result.stats["self"]

    assert 0.7 * budget < cost["peak_rss_bytes"] + cost["bpf_memory_bytes"] < budget
    assert deep_stacks(result) > 4 * MIB / 3600 and not result.stats["lost"]["max_stacks"]
