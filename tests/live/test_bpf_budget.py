"""Each BPF program leaves a quarter of each hard limit spare. `make bpf-budget` shows the table."""

import os
import re
import shutil
import subprocess

import pytest

from support.agent import Agent
from support.bpf_budget import Loads, program_name
from support.bpf_object import BpfObject
from support.harness import STACKTAP, TOY_STACKTAP, WORKLOADS, catch_up, let_work
from support.heaps import PRELOAD
from support.pythons import DEBIAN

pytestmark = [pytest.mark.names_only, pytest.mark.slow]

BPF_ELF_HEADER = re.compile(rb"\x7fELF\x02\x01\x01\0{9}\x01\0\xf7\0")


def programs_in(binary):
    """The names of the programs in the BPF objects that are embedded in it."""
    data = binary.read_bytes()
    objects = [BpfObject(data[found.start() :]) for found in BPF_ELF_HEADER.finditer(data)]
    return {program_name(each.btf_text, name) for each in objects for name in each.programs}


def test_programs_are_within_their_budgets(start, trace, cgroup, target, calls, workload, folder):
    """A runtime's programs load when it is first sampled, so each runtime needs a process here."""
    folders = {}

    def spying(run):
        folders[run] = folder / f"loads-{run}"
        folders[run].mkdir()
        spy = workload("load_spy", "-shared", "-fPIC")
        return ["env", f"LD_PRELOAD={spy}", f"LOADS={folders[run]}"]

    def watch(capture):
        let_work(pids, 0.2)
        catch_up(capture.process.pid)
        capture.stop()

    trace("--timing", "t_*", "--", calls, "loops", 1, prefix=spying("trace")).finish()

    python = target.start(DEBIAN, "-IB", WORKLOADS / "shares.py", 1000)
    pids = [python.pid]

    # The verifier skips the code of an option that is off, so these turn on all that they can.
    listed, cpus = (",".join(map(str, ids)) for ids in (pids, os.sched_getaffinity(0)))
    flags = ["--cgroup", target.path, "--exclude-cgroup", cgroup.child("other").path]
    flags += ["--pid", listed, "--tid", listed, "--cpu", cpus, "--keep-label", "cpu,cmdline"]
    flags += ["--children"]
    flags += ["--comm", DEBIAN.name, "--exclude-comm", "other"]
    limited = [*flags, "--max-samples", 10**9]

    watch(start("--cgroup", target.path, prefix=spying("default")))
    watch(start(*limited, "--mode", "wall", "--wakers", prefix=spying("wall")))
    watch(start(*limited, "--event", "cpu-clock", prefix=spying("event")))
    watch(start(*limited, "--mode", "wall", "--unwind", "fp", prefix=spying("fp")))
    paced = [*flags, "--timeline", "-F", 999, "--max-cpu", 50, "--output", "%d.pb.gz"]
    watch(Agent(cgroup, folder, *paced, prefix=spying("agent")))

    python.kill()
    generating = target.start(DEBIAN, "-IB", WORKLOADS / "generated.py")
    pids = [generating.pid]

    # A program's name is enough to have these loaded, so a guest need not have the runtimes.
    for name in "java", "node", "php", "ruby", "perl", "dotnet", "erl":
        target.start(shutil.copy("/bin/cat", folder / name), stdin=subprocess.PIPE)
    watch(start("--cgroup", target.path, "--mode", "wall", prefix=spying("others")))
    generating.kill()

    preloaded = [
        "env",
        f"LD_PRELOAD={PRELOAD}",
        DEBIAN,
        "-IB",
        WORKLOADS / "generated.py",
        "malloc",
    ]
    allocating = target.start(*preloaded, stdout=subprocess.PIPE)
    allocating.stdout.readline()
    pids = [allocating.pid]
    watch(start("--cgroup", target.path, "--mode", "heap", prefix=spying("heap")))
    allocating.kill()

    pids = [target.start(workload("toy_vm", "-rdynamic"), "outer", "spin").pid]
    watch(start("--pid", *pids, "--mode", "wall", program=TOY_STACKTAP, prefix=spying("toy")))

    loads = Loads(folders)
    print(f"\nLinux {os.uname().release} on {os.uname().machine}\n\n{loads.table()}\n")
    toys = programs_in(TOY_STACKTAP) - {"toy:runtime_probe"}  # the toy allocates nothing
    assert {program.name for program, _ in loads.programs} == programs_in(STACKTAP) | toys
    if excesses := loads.excesses():
        pytest.fail("\n".join(["Over budget:", *excesses]), pytrace=False)
