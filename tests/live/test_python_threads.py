"""Python threads that sleep throughout, or whose frames are not in one plain list."""

import os
import subprocess
from pathlib import Path

import pytest

from support.frames import breaks
from support.harness import WORKLOADS, let_work, reaches_entry
from support.pprof import share, total
from support.pythons import DEBIAN, PYTHONS, each_python, python_frames, start_sleepers, with_python

pytestmark = pytest.mark.names_only

WORK = """
import time
def inner():
    value = 0
    for step in range(100000): value += step * step
def outer(pause=lambda: 0):
    end = time.thread_time() + 0.5
    while time.thread_time() < end: inner(), pause()
"""
HAS_JIT_CODE = """
def has_jit_code(code):
    import _opcode, contextlib
    for offset in range(0, len(code.co_code), 2):
        with contextlib.suppress(ValueError):
            return bool(_opcode.get_executor(code, offset).get_jit_code())
"""


def on_pythons(*versions):
    return pytest.mark.parametrize("python", [with_python(v, PYTHONS[v]) for v in versions])


def functions(sample):
    return [name for name, _, _ in python_frames(sample)]


@each_python
@pytest.mark.parametrize("mode", ["off-cpu", "wall"])
def test_threads_that_sleep_throughout_have_their_tracebacks(record, target, python, mode):
    """There are more of them than one request holds."""
    told = start_sleepers(target, python, 70)
    result = record("--mode", mode, "--cgroup", target.path, "--keep-label", "tid", "-d", "100ms")
    samples = [sample for sample in result.samples if sample.labels["tid"] in told]

    assert {sample.labels["tid"]: python_frames(sample) for sample in samples} == told
    assert not any(sample.marker for sample in samples) and "warning" not in result.stderr


@on_pythons("3.13")
@pytest.mark.slow
def test_thousands_of_sleepers_have_room_while_they_wait_for_a_worker(record, target, python):
    told = start_sleepers(target, python, 3000)
    result = record("--mode", "off-cpu", "--cgroup", target.path, "-d", "100ms")
    found = {sample.labels["tid"]: python_frames(sample) for sample in result.samples}

    assert sum(found[tid] == stack for tid, stack in told.items()) == 3000, result.stderr


def test_sleepers_without_the_right_to_read_memory_are_marked(record, target):
    told = start_sleepers(target, DEBIAN, 2)
    flags = ["--mode", "off-cpu", "--cgroup", target.path, "--keep-label", "tid", "-d", "100ms"]
    result = record(*flags, prefix=["setpriv", "--bounding-set", "-sys_ptrace"])
    samples = [sample for sample in result.samples if sample.labels["tid"] in told]

    assert [sample.marker for sample in samples] == ["[incomplete]"] * 2
    assert result.stderr.count("they need CAP_SYS_PTRACE") == 1


def test_thread_that_has_run_on_does_not_get_its_later_frames(start, target):
    """Each nap has its own name, in the thread's name too, and is over before a worker can look."""
    script = """if True:
        import ctypes, time
        rename = ctypes.CDLL(None).prctl
        naps = {}
        for n in range(50): exec(f"def nap{n}(): time.sleep(0.0005)", globals(), naps)
        print(flush=True)
        while True:
            for name, nap in naps.items(): rename(15, name.encode()), nap()"""
    process = target.start(DEBIAN, "-Ic", script, stdout=subprocess.PIPE)
    process.stdout.readline()
    naps = []
    for _ in range(5):
        result = start("--mode", "off-cpu", "-p", process.pid, "-d", "50ms").finish()
        naps += [(s, name) for s in result.samples for name in functions(s) if "nap" in name]

    assert naps and all(sample.labels["thread"] == name for sample, name in naps)


@pytest.fixture
def in_work(record_met):
    """The samples of a script that calls outer(), from its first in Python code to its last."""

    def run(python, script, **variables):
        samples, _, _ = record_met(python, "-Bc", script, env=os.environ | variables)
        assert total(samples) > 300
        return [sample for sample in samples if "outer" in functions(sample)], total(samples)

    return run


@on_pythons("3.13", "3.14", "3.15", "3.14t")
def test_subinterpreters_frames_follow_their_callers(in_work, python):
    """The inner interpreter is the older one, so that the order of their list is no guide."""
    middle = f"def guest(): _interpreters.run_string(old, {WORK + 'outer()'!r})\nguest()"
    script = f"""if True:
        import _interpreters
        old, new = _interpreters.create(), _interpreters.create()
        def host(): _interpreters.run_string(new, f"import _interpreters; {{old=}}\\n" + {middle!r})
        host()"""
    samples, _ = in_work(python, script)
    expected = ["<module>", "host", "<module>", "guest", "<module>", "outer"]

    def is_right(sample):
        return functions(sample)[:6] == expected and not sample.marker and reaches_entry(sample)

    assert total(samples) > 200 and share(samples, is_right) >= 99, breaks(samples)


# conda-forge builds the JIT only for x86-64.
GENERATORS = ["PYTHON_JIT"] * (os.uname().machine == "x86_64") + ["PYTHONPERFSUPPORT"]


@on_pythons("3.13", "3.14", "3.15")
@pytest.mark.parametrize("generated", GENERATORS)
def test_generated_code_leaves_stacks_whole(record_met, python, generated):
    """Those switch on the JIT, and a trampoline between any two Python functions."""
    proof = "import sys; print(sys.is_stack_trampoline_active() or has_jit_code(inner.__code__))"
    script = f"{WORK}{HAS_JIT_CODE}sorted([0], key=lambda _: outer())\n{proof}"
    samples, printed, _ = record_met(python, "-Bc", script, env=os.environ | {generated: "1"})
    Path(f"/tmp/perf-{samples[0].labels['pid']}.map").unlink(missing_ok=True)
    in_work = [sample for sample in samples if "outer" in sample.names]

    def is_right(sample):
        is_whole = not sample.marker and reaches_entry(sample) and "[jit]" not in sample.names
        return is_whole and functions(sample)[:3] == ["<module>", "<lambda>", "outer"]

    assert printed == "True\n" and total(in_work) > 0.8 * total(samples)
    assert share(in_work, is_right) >= 99, breaks(in_work)


def test_code_that_an_extension_has_generated_is_not_taken_for_pythons(start, target):
    process = target.start(DEBIAN, "-IB", WORKLOADS / "generated.py", stdout=subprocess.PIPE)
    process.stdout.readline()
    capture = start("-p", process.pid)
    let_work([process.pid], 0.5)
    result = capture.stop()

    assert share(result.samples, lambda s: s.user[-2:] == ["[gap]", "[jit]"]) > 90
    assert functions(max(result.samples, key=lambda s: s.count)) == ["<module>"]


def test_greenlet_is_whole_from_its_own_entry(in_work):
    """The second one begins deeper in the C stack, and both are resumed from elsewhere."""
    script = f"""{WORK}
from greenlet import getcurrent, greenlet
hub, workers = getcurrent(), [greenlet(outer), greenlet(outer)]
workers[0].switch(hub.switch)
sorted([0], key=lambda _: workers[1].switch(hub.switch))
while any(workers): [worker.switch() for worker in workers]"""
    samples, everything = in_work(DEBIAN, script)

    def is_right(sample):
        is_own = "inner_bootstrap" in sample.user[0] and functions(sample)[0] == "outer"
        return is_own and not sample.marker and "_PyEval_EvalFrameDefault" not in sample.user

    assert total(samples) > 0.8 * everything and share(samples, is_right) >= 99, breaks(samples)
