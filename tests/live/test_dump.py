"""`stacktap dump`. test_java.py compares it with jstack."""

import os
import re
import signal
import subprocess
from pathlib import Path

from support.dumps import dump, source_stack, stacks_by_tid
from support.harness import STACKTAP, assert_one_line, task_status, wait_until
from support.pythons import DEBIAN, each_python, start_sleepers
from support.runtimes import require


def start_until_ready(target, *command):
    process = target.start(*command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    process.stdout.readline()
    return process


def switches(tids):
    texts = (Path(f"/proc/{tid}/task/{tid}/status").read_text() for tid in tids)
    return [text.partition("voluntary")[2] for text in texts]


@each_python
def test_python_threads_have_their_tracebacks_and_are_not_woken(cgroup, target, python):
    told = start_sleepers(target, python, 100)
    before = switches(told)
    (process,) = dump(cgroup, "--cgroup", target.path)
    stacks = stacks_by_tid(process)

    assert stacks.keys() == told.keys() | {process["pid"]} and switches(told) == before
    assert {tid: source_stack(stacks[tid]) for tid in told} == told
    assert {(stacks[tid]["state"], stacks[tid]["status"]) for tid in told} == {
        ("sleeping", "whole")
    }


def test_equal_stacks_are_grouped_within_each_process(cgroup, target):
    """The workload has 40 tracebacks. Under one, the C frames can change as Python warms up."""
    told = [start_sleepers(target, DEBIAN, count) for count in (100, 41)]
    pids = [process.pid for process in target.started]
    processes = {process["pid"]: process for process in dump(cgroup, *pids, "--user-only")}

    assert list(processes) == sorted(pids)
    for pid, tracebacks in zip(pids, told, strict=True):
        stacks = processes[pid]["stacks"]
        groups = [[thread["tid"] for thread in stack["threads"]] for stack in stacks]

        assert sorted(tid for group in groups for tid in group) == sorted([pid, *tracebacks])
        assert 40 < len({str(stack["frames"]) for stack in stacks}) == len(stacks) < 80
        assert all(len({str(tracebacks.get(tid)) for tid in group}) == 1 for group in groups)
        assert groups == sorted(map(sorted, groups))


def test_thread_that_spins_has_its_frames_at_the_first_try(cgroup, target):
    script = "def spin():\n    print(flush=True)\n    while True: pass\nspin()"
    python = start_until_ready(target, DEBIAN, "-Ic", script)
    script = "function spin() { require('fs').writeSync(1, '\\n'); for (;;); }\nspin()"
    node = start_until_ready(target, require("node"), "-e", script)
    processes = {process["pid"]: process for process in dump(cgroup, python.pid, node.pid)}

    for pid in python.pid, node.pid:
        stack = stacks_by_tid(processes[pid])[pid]

        assert stack["state"] in ("running", "runnable") and stack["status"] == "whole"
        assert "spin" in [name for name, _, _ in source_stack(stack)]


def test_text_has_a_stopped_process_and_escapes_its_names(cgroup, target):
    script = """if True:
        import ctypes, os
        ctypes.CDLL(None).prctl(15, b"a\\x1b[2J\\n")
        code = compile("os.write(1, b'\\\\n'), os.read(0, 1)", "\\x07.py", "exec")
        exec(code.replace(co_qualname="\\x1b]0;"))"""
    process = start_until_ready(target, DEBIAN, "-Ic", script)
    process.send_signal(signal.SIGSTOP)
    wait_until(lambda: task_status(process.pid)[0] == "T")
    outcome = cgroup.run(STACKTAP, "dump", process.pid)
    name = rf"{process.pid} (a\x1b[2J\x0a)"
    lines = outcome.stdout.splitlines()

    assert (outcome.returncode, outcome.stderr) == (0, "")
    assert lines[:3] == [f"Process {name}", "", f"  1 thread, sleeping: {name}"]
    assert lines.index(r"    \x1b]0;  at \x07.py:1") < lines.index("    <module>  at <string>:5")
    assert lines[3].endswith("  in the kernel") and lines[-1] == f"    _start  in {DEBIAN.name}"
    assert not re.search("[\0-\t\v-\x1f]", outcome.stdout)
    assert task_status(process.pid)[0] == "T"


def test_target_without_threads_is_an_error(cgroup, target):
    assert_one_line(cgroup.run(STACKTAP, "dump", "--cgroup", target.path), 1, "no threads")


def test_full_stdout_is_an_error(cgroup, target):
    process = target.start("sleep", 1000)
    full = os.open("/dev/full", os.O_WRONLY)
    outcome = cgroup.run(STACKTAP, "dump", process.pid, stdout=full)
    os.close(full)

    assert_one_line(outcome, 1, "stdout", "No space")
