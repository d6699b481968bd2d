"""Python frames, from real interpreters."""

import json
import os
import re
import shutil
import struct
import subprocess

import pytest

from support.bpf_budget import Loads
from support.harness import PATIENCE, WORKLOADS, reaches_entry, task_status, wait_until
from support.pprof import share, total
from support.pythons import DEBIAN, PYTHONS, ask, each_python, headers, python_frames, with_python
from support.runtimes import require

pytestmark = pytest.mark.names_only

STACKS, SHARES = WORKLOADS / "stacks.py", WORKLOADS / "shares.py"
LOOP = "_PyEval_EvalFrameDefault"


@pytest.fixture
def environment(workload):
    """With the C extension on the path."""
    module = workload("spinner", "-shared", "-fPIC", "-I", headers(DEBIAN), name="spinner.so")
    return os.environ | {"PYTHONPATH": str(module.parent), "PYTHONDONTWRITEBYTECODE": "1"}


@pytest.fixture
def run_stacks(start, target, environment):
    """Runs stacks.py, with time at its start for stacktap to meet the interpreter."""

    def run(*command, flags=()):
        capture = start("--cgroup", target.path, *flags)
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        process = target.start(*command, STACKS, 0.05, "--wait", env=environment, **pipes)
        warm_up = os.read(process.stdout.fileno(), 1 << 16)
        capture.catch_up()
        told = (warm_up + process.communicate(b"\n", PATIENCE)[0]).splitlines()[1:]
        assert process.returncode == 0
        return capture.stop(), [[tuple(f) for f in json.loads(line)] for line in told]

    return run


def having(samples, name):
    return [sample for sample in samples if name in sample.names]


def check_stacks(result, told):
    """Every stack that Python told of is there, and there is next to nothing else."""
    last_warm_up_line = STACKS.read_text().splitlines().index("    sys.stdin.readline()")
    samples = [
        s
        for s in result.having("spin_in_c")
        if [line for _, _, line in python_frames(s)[:1]] != [last_warm_up_line]
    ]
    main = [s for s in samples if s.labels["pid"] == s.labels["tid"]]

    assert len(told) == 13 and total(samples) > 500
    assert share(samples, lambda s: not s.marker and python_frames(s) in told) >= 99
    assert share(main, lambda s: s.names[0] == "_start") >= 99
    assert all(any(python_frames(s) == stack for s in samples) for stack in told)
    assert "warning" not in result.stderr
    return [s for s in samples if not s.marker]


@each_python
def test_stacks_are_whole_and_agree_with_traceback(run_stacks, environment, workload, python):
    if python.name.endswith("t"):
        # A free-threaded Python has no limited API, and needs telling that the module is safe.
        name = ask(python, "import _imp; print('spinner' + _imp.extension_suffixes()[0])").strip()
        flags = ["-shared", "-fPIC", "-DFULL_API", "-I", headers(python)]
        module = workload("spinner", *flags, name=name)
        environment |= {"PYTHONPATH": str(module.parent), "PYTHON_GIL": "0"}
    samples = check_stacks(*run_stacks(python))

    for sample in samples:
        names = sample.user
        # In 3.9 a generator that is thrown into has no caller, as its traceback shows too.
        first = names.index("outer") if python_frames(sample)[0][0] == "outer" else 0
        assert not any(name.startswith(LOOP) for name in names[first:])
        assert names.index("leaf") < names.index("spinner_spin") < names.index("spin_in_c")
        if "回调" in names:
            assert names.index("<module>") < names.index("spinner_call") < names.index("回调")
            assert names[names.index("回调") + 2] == "leaf"


@pytest.mark.parametrize(
    "build",
    [with_python(name, (python, "0")) for name, python in PYTHONS.items()]
    + [with_python(name, (PYTHONS[name], "1"), f"{name}-jit") for name in ("3.13", "3.14", "3.15")],
)
def test_known_shares(record_met, build):
    python, jit = build
    samples, printed, _ = record_met(python, "-Bs", SHARES, 1, env=os.environ | {"PYTHON_JIT": jit})
    spent = json.loads(printed)
    samples = [s for s in samples if spent.keys() & s.names]

    assert sum(s.nanoseconds for s in samples) / 1e9 > 0.8
    for (name, used), nominal in zip(spent.items(), (50, 30, 20), strict=True):
        assert 100 * used / sum(spent.values()) == pytest.approx(nominal, abs=1)
        assert share(samples, lambda s, name=name: name in s.names) == pytest.approx(nominal, abs=3)
    assert share(samples, lambda s: not s.marker and reaches_entry(s)) >= 99


def test_shared_libpython(run_stacks, workload):
    library = f"-l{DEBIAN.name}"
    program = workload("spinner", "-DEMBED", "-I", headers(DEBIAN), "-Wl,--no-as-needed", library)
    samples = check_stacks(*run_stacks(program))

    assert all(any("libpython" in frame.file for frame in s.frames) for s in samples)


def test_virtual_environment_in_a_container(run_stacks, folder):
    """Its interpreter is a file that only its own mount namespace has, and its pid is 1."""
    (folder / "venv").mkdir()
    script = f"""mount -t tmpfs none {folder}/venv
        {DEBIAN} -m venv --copies --without-pip {folder}/venv
        exec {folder}/venv/bin/python "$@" """

    check_stacks(*run_stacks("unshare", "--mount", "--pid", "--fork", "sh", "-ec", script, "sh"))


def test_a_program_that_was_running_before(start, target, one_cpu):
    DEBIAN.read_bytes()  # Or the program would run on while stacktap waited for a cold disk.
    script = "def work():\n    print(flush=True)\n    while True: pass\nwork()"
    process = target.start(DEBIAN, "-I", "-c", script, stdout=subprocess.PIPE)
    process.stdout.readline()
    result = start("-p", process.pid, "--max-samples", 1500, prefix=["nice", "-n", -20]).finish()
    expected = [("<module>", "<string>", 4), ("work", "<string>", 3)]

    assert share(result.samples, lambda s: python_frames(s) == expected) >= 99
    assert all(python_frames(s) or s.marker == "[incomplete]" for s in result.samples)


def test_scripts_that_live_a_moment(start, target, environment):
    def run(number):
        script = f"import spinner\ndef job_{number}(): spinner.spin(0.01, 0)\njob_{number}()"
        assert target.run(DEBIAN, "-S", "-c", script, env=environment).returncode == 0
        return target.started[-1].pid

    capture = start("--cgroup", target.path)
    for _ in range(3):
        run("warm_up")
        capture.catch_up()
    jobs = {run(number): f"job_{number}" for number in range(40)}
    samples = [s for s in capture.stop().having("spin_in_c") if s.labels["pid"] in jobs]

    def is_right(sample):
        stack = [("<module>", "<string>", 3), (jobs[sample.labels["pid"]], "<string>", 2)]
        return python_frames(sample) == stack and reaches_entry(sample)

    assert {s.labels["pid"] for s in samples} == jobs.keys()
    assert share(samples, is_right) >= 99


def test_code_that_takes_the_place_of_other_code_keeps_its_own_name(record_met, environment):
    script = """if True:
        import spinner
        addresses = set()
        for number in range(100, 200):
            open("/proc/self/comm", "w").write(str(number))
            names = {"spinner": spinner}
            source = f"def f{number}(): spinner.spin(0.004, 0)"
            exec(compile(source, f"{'/dir' * 50}/{number}.py", "exec"), names)
            addresses.add(id(names[f"f{number}"].__code__))
            names[f"f{number}"]()
            names.clear()
        print(len(addresses))"""
    samples, printed, _ = record_met(DEBIAN, "-c", script, env=environment)
    samples = having(samples, "spin_in_c")

    assert int(printed) < 20 and total(samples) > 200
    for sample in samples:
        number = sample.labels["thread"]
        assert python_frames(sample)[1:] in ([], [(f"f{number}", f"{'/dir' * 50}/{number}.py", 1)])
    assert share(samples, python_frames) >= 90


def test_past_the_depth_limit_the_leaf_end_is_kept(record_met, environment):
    script = """if True:
        import spinner, sys
        sys.setrecursionlimit(9999)
        def down(n): return down(n - 1) if n else bottom()
        def bottom(): spinner.spin(0.3, 0)
        down(900)
        down(5000)"""
    samples, _, _ = record_met(DEBIAN, "-c", script, env=environment)
    shapes = {(s.marker, len(python_frames(s))) for s in having(samples, "bottom")}

    assert shapes - {("[incomplete]", 903), ("[incomplete]", 1024)} == {
        (None, 903),
        ("[truncated]", 1024),
    }


def test_any_names_and_sizes(record_met, environment):
    script = """if True:
        import spinner
        def run(name, file, padding=0):
            code = compile("x = 1\\n" * padding + "spinner.spin(0.1, 0)", file, "exec")
            exec(code.replace(co_name=name, co_qualname=name))
        run("a;\\n\\0\\ud800\\U0001f40d", "caf\\xe9\\udcff.py")
        run("n" * 9999, "f" * 9999)
        run("long", "long.py", 2000)
        run("huge", "huge.py", 20000)"""
    samples, _, _ = record_met(DEBIAN, "-c", script, env=environment)

    assert {frame for s in having(samples, "spin_in_c") for frame in python_frames(s)[2:]} == {
        ("a;\n\ufffd\ufffd\U0001f40d", "caf\xe9\\xff.py", 1),
        ("n" * 512, "f" * 1024, 1),
        ("long", "long.py", 2001),
        ("huge", "huge.py", 0),
    }


def copy_with(python, folder, symbol, offset, value):
    """A copy of an interpreter that says something else of itself."""
    symbols = subprocess.check_output(["nm", "-D", python], text=True)
    address = int(re.search(rf"(\w+) \w {symbol}$", symbols, re.M)[1], 16) + offset
    headers = subprocess.check_output(["readelf", "-lW", python], text=True)
    copy = shutil.copy(python, folder / "python")
    for segment in re.findall(r"LOAD +(\w+) (\w+) \w+ (\w+)", headers):
        start, base, size = (int(field, 16) for field in segment)
        if 0 <= address - base < size:
            with open(copy, "r+b") as file:
                file.seek(start + address - base)
                file.write(struct.pack("<Q", value))
    return copy


DISGUISES = {
    "later": (DEBIAN, "Py_Version", 0, 0x031000F0, "not CPython 3.9 to 3.15"),
    "mistaken": (DEBIAN, "Py_Version", 0, 0x030C00F0, "not those of its version"),
}
# It says that it is free-threaded, but its objects have the short header.
UNUSUAL = [
    with_python(v, (PYTHONS[v], "_PyRuntime", 16, 1, "unusual build"), f"unusual-{v}")
    for v in ("3.13", "3.14")
]


@pytest.mark.parametrize(
    "disguise", [pytest.param(value, id=name) for name, value in DISGUISES.items()] + UNUSUAL
)
def test_an_unknown_version_or_build_gets_native_stacks_and_a_warning(record_met, folder, disguise):
    python, *change, reason = disguise
    copy = copy_with(python, folder, *change)
    home = os.environ | {"PYTHONHOME": str(python.parents[1])}
    samples, _, stderr = record_met(copy, "-B", SHARES, 0.7, env=home)
    (warning,) = [line for line in stderr.splitlines() if "warning" in line]

    assert str(copy) in warning and reason in warning
    # Until its exec, the process is a fork of pytest, which has Python frames.
    assert not any(python_frames(s) for s in samples if s.labels.get("exe") == str(copy))
    assert str(copy) in {s.labels.get("exe") for s in having(samples, LOOP)}
    assert share(having(samples, LOOP), reaches_entry) >= 85


def test_an_interpreter_whose_file_changes_passes_no_c_frames_off_as_whole(start, target, folder):
    """A change of mode, like an upgrade's unlink, makes it a file that stacktap has not met."""
    copy = shutil.copy(DEBIAN, folder / "python")
    script = """if True:
        import sys, time
        for _ in sys.stdin:
            until = time.thread_time() + 0.15
            while time.thread_time() < until: pass
            print(flush=True)"""
    capture = start("--cgroup", target.path)
    process = target.start(copy, "-Ic", script, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    for step in range(3):
        if step:
            os.chmod(copy, 0o755)
        os.write(process.stdin.fileno(), b"\n")
        process.stdout.readline()
        capture.catch_up()
    result = capture.stop()

    assert total(result.having("PyEval_EvalCode")) > 300
    assert all(python_frames(s) or s.marker for s in result.having(LOOP))
    assert "warning" not in result.stderr


@pytest.mark.parametrize("mode", ["off-cpu", "wall"])
def test_waits_have_python_frames(record_met, mode):
    script = "import time\ndef nap(): time.sleep(0.01)\nfor _ in range(20): nap()"
    samples, _, _ = record_met(DEBIAN, "-I", "-c", script, flags=["--mode", mode])
    expected = [("<module>", "<string>", 3), ("nap", "<string>", 2)]
    naps = [s for s in samples if python_frames(s) == expected and reaches_entry(s)]

    assert sum(s.nanoseconds for s in naps) / 1e9 > 0.15


def test_max_samples_ends_a_capture_of_another_language(start, target, twins):
    """The program starts first, because it is a copy of this Python until its exec."""
    target.start(twins[0], PATIENCE)
    capture = start("--cgroup", target.path, "--language", "python", "--max-samples", 100)

    assert not capture.finish().samples


def test_language_chooses_samples(start, target, workload):
    captures = {
        name: start("--cgroup", target.path, "--language", name)
        for name in ("native", "python", "jit,native", "jit")
    }
    target.run(DEBIAN, "-I", SHARES, 0.05)
    for capture in captures.values():
        capture.catch_up()
    target.run(DEBIAN, "-I", SHARES, 0.3)
    target.run(workload("twin", "-no-pie", "-DNAME=alpha_work", name="alpha"), 0.3)
    target.run(require("node"), WORKLOADS / "node/shares.js", 0.3)
    results = {name: capture.stop() for name, capture in captures.items()}

    def languages(result):
        marks = {"python": "<module>", "native": "alpha_work", "jit": "Module._compile"}
        return {name for name, mark in marks.items() if result.having(mark)}

    for name, result in results.items():
        assert languages(result) == set(name.split(","))
    assert all(python_frames(s) or s.marker for s in results["python"].samples)
    assert total(results["native"].having("alpha_work")) > 200


@pytest.mark.parametrize("python", ["in the target", "the command", "elsewhere"])
def test_program_is_ready_before_sampling_if_the_target_runs_python(
    start, cgroup, target, workload, folder, python
):
    """No interpreter is sampled: one is asleep, and the command is outside the target."""
    (folder / "loads").mkdir()
    script = [DEBIAN, "-IB", "-c", "print(flush=True); input()"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    sleeper = (target if python == "in the target" else cgroup).start(*script, **pipes)
    sleeper.stdout.readline()
    wait_until(lambda: task_status(sleeper.pid)[0] == "S")
    spy = workload("load_spy", "-shared", "-fPIC")
    command = ["--", DEBIAN, "-c", ""] if python == "the command" else ["-d", "10ms"]
    prefix = ["env", f"LD_PRELOAD={spy}", f"LOADS={folder / 'loads'}"]
    result = start("--cgroup", target.path, *command, prefix=prefix).finish()
    loaded = {program.name for program, _ in Loads({"run": folder / "loads"}).programs}

    assert not result.samples
    assert ("cpython:runtime_tick" in loaded) == (python != "elsewhere")
