"""A real agent pushes every mode and language to a real Pyroscope, by both protocols."""

import pytest

from live.test_all_runtimes import workloads
from support.agent import Agent, read_windows
from support.golang import build_go
from support.harness import BUILD, WORKLOADS, wait_until
from support.installing import run
from support.pushing import FLAGS
from support.pyroscope import CPU, Pyroscope, Querier

pytestmark = pytest.mark.slow

# The names of a heap profile that came by --push, and by --otlp.
HEAPS = "memory", "space"


@pytest.fixture(scope="module")
def url(tmp_path_factory):
    with Pyroscope(tmp_path_factory.mktemp("pyroscope"), has_tenants=True) as server:
        yield server.url


@pytest.fixture
def push(url, cgroup, target, folder, out):
    """Calls `work` under an agent. Gives its samples, and a Querier for each protocol."""

    def under_agent(work, *flags):
        queriers = {protocol: Querier(url, f"{folder.name}-{protocol}") for protocol in FLAGS}
        for protocol, flag in FLAGS.items():
            (folder / protocol).write_text(queriers[protocol].name)
            flags += (flag, url, f"{flag}-tenant-file", protocol)
        flags += (
            "--cgroup",
            target.path,
            "-o",
            out / "%d.pb.gz",
            "--spool",
            "spool",
            "--interval",
            "3s",
        )
        agent = Agent(cgroup, folder, *flags, prefix=["env", "no_proxy=*"])
        work()
        (target.path / "cgroup.kill").write_text("1")
        agent.ctl.wait_for_more("windows_written", 2)
        for name in FLAGS:
            wait_until(lambda name=name: not agent.ctl.status()[f"{name}_samples_waiting"])
        agent.stop()
        samples = [sample for window in read_windows(out) for sample in window.samples]
        assert "dropped" not in agent.stderr
        return samples, queriers

    return under_agent


def by_stack(samples, service, value):
    sums = {}
    for sample in samples:
        if sample.labels.get("systemd_unit") == service and value(sample):
            stack = tuple(sample.with_inlined)
            sums[stack] = sums.get(stack, 0) + value(sample)
    return sums


def test_every_language(push, target):
    work = workloads(1.5)

    def run_all():
        started = [target.child(f"{n}.service").start(*command) for n, (command, _) in work.items()]
        assert not any(process.wait() for process in started)

    samples, queriers = push(run_all, "-F", 99)
    for name, (_, half) in work.items():
        expected = by_stack(samples, f"{name}.service", lambda sample: sample.count)
        assert any(half in stack for stack in expected)
        for querier in queriers.values():
            assert querier.stacks(f"{name}.service", kind=CPU, unit=10**9 // 99) == expected


@pytest.mark.parametrize(
    ("flags", "pyroscope", "otlp", "column"),
    [
        (["--mode", "off-cpu"], *["off_cpu:off_cpu:nanoseconds:off_cpu:nanoseconds"] * 2, 1),
        (["--mode", "wall"], *["wall:wall:nanoseconds:wall:nanoseconds"] * 2, 1),
        (["--event", "page-faults"], *["page_faults:page_faults:count:page_faults:count"] * 2, 1),
        (["--mode", "heap"], *[f"{n}:alloc_space:bytes:space:bytes" for n in HEAPS], 1),
        (["--mode", "heap"], *[f"{n}:inuse_space:bytes:space:bytes" for n in HEAPS], 3),
    ],
    ids=["off-cpu", "wall", "event", "allocated", "in use"],
)
def test_every_mode(push, target, flags, pyroscope, otlp, column):
    script = "import time; time.sleep(1); kept = [bytearray(10**6) for _ in range(99)]; "
    script += "sum(range(10**7)); time.sleep(0.5); print(flush=True); time.sleep(1000)"
    command = ["env", f"LD_PRELOAD={BUILD}/libstacktap-heap.so", "/usr/bin/python3", "-c", script]

    def work():
        assert target.child("a.service").start(*command, stdout=-1).stdout.readline()

    samples, queriers = push(work, *flags)
    expected = by_stack(samples, "a.service", lambda s: (s.count, s.nanoseconds, *s.in_use)[column])
    assert any("<module>" in stack for stack in expected)
    assert queriers["pyroscope"].stacks("a.service", kind=pyroscope, unit=1) == expected
    assert queriers["otlp"].stacks("a.service", kind=otlp, unit=1) == expected


def test_go_builds_with_an_agents_window(cgroup, target, folder):
    """It is here because the build compiles all of Go's library again."""
    target.start(build_go("newest", "plain"), 1000, "leaf")
    flags = ["--cgroup", target.path, "--interval", "5s", "--count", 1, "-o", "%d.pb.gz"]
    Agent(cgroup, folder, *flags).finish()
    (target.path / "cgroup.kill").write_text("1")
    (window,) = folder.glob("*.pb.gz")
    flags = [f"-pgo={window}", "-gcflags=-d=pgodebug=1", "-o", folder / "chain"]
    built = run("go", "build", *flags, WORKLOADS / "chain.go")

    # The compiler says this only of a profile in which it has found calls.
    assert "hot-callsite-thres" in built.stderr
