"""Whole stacks through code that has no unwind data, or whose unwind data is unusual."""

import platform
import subprocess

import pytest

from support.harness import in_exec_or_exit, reaches_entry
from support.moved_code import check_moved_program
from support.nodes import SYSTEM
from support.pprof import share, total

pytestmark = pytest.mark.names_only

NO_CFI = ["-fno-asynchronous-unwind-tables", "-fno-unwind-tables"]

both_unwinders = pytest.mark.parametrize("unwind", ["auto", "snapshot"])


def ending_in(name, result, at_least=100):
    samples = [s for s in result.samples if s.user[-1:] == [name]]
    assert total(samples) >= at_least
    return samples


def assert_whole(samples, calls):
    assert share(samples, lambda s: not s.marker) >= 99
    assert {tuple(s.user[-len(calls) :]) for s in samples if not s.marker} == {tuple(calls)}


@both_unwinders
@pytest.mark.parametrize(
    "calls", [["bare_leaf"], ["bare_realigned", "leaf"], ["scratch", "rounds"]], ids=lambda c: c[0]
)
def test_assembly(record, workload, calls, unwind):
    result = record("--unwind", unwind, "--", workload("assembly"), calls[0])
    samples = ending_in(calls[-1], result)

    assert_whole(samples, ["main", "outer", *calls])
    assert all(s.marker or reaches_entry(s) for s in samples)


@pytest.mark.parametrize("way", ["two_loads", "saved_sp"])
def test_unwind_data_that_leads_to_another_stack(start, workload, cgroup, way):
    """A snapshot has only one of the stacks, so the first run teaches the kernel the tables."""
    target = cgroup.child("target")
    capture = start("--cgroup", target.path)
    for seconds in (0.05, 0.05, 0.05, 0.3):
        last = target.start(workload("assembly"), way, seconds)
        last.wait()
        capture.catch_up()
    samples = [s for s in ending_in("leaf", capture.stop()) if s.labels["pid"] == last.pid]

    assert_whole(samples, ["main", "outer", way, "leaf"])


@both_unwinders
@pytest.mark.parametrize("decoy", ["function", "entry"])
@pytest.mark.parametrize("way", ["misleading", "misleading_stub"])
def test_derived_step_that_arrives_after_no_call_is_not_believed(
    record, workload, way, decoy, unwind
):
    result = record("--unwind", unwind, "--", workload("assembly"), way, 0.3, decoy)

    assert {tuple(s.user) for s in ending_in("rounds", result)} == {("[incomplete]", way, "rounds")}


@pytest.mark.parametrize(("unwind", "marker"), [("auto", "incomplete"), ("snapshot", "gap")])
def test_derived_step_into_generated_code_is_checked(start, target, workload, unwind, marker):
    """A snapshot has no copy of that code, so there the step stays a guess."""
    capture = start("--cgroup", target.path, "--unwind", unwind)
    for seconds in (0.1, 0.1, 0.4):
        target.run(workload("assembly"), "misleading", seconds, "generated")
        capture.catch_up()
    last = target.started[-1].pid
    samples = [s for s in ending_in("rounds", capture.stop()) if s.labels["pid"] == last]

    assert share(samples, lambda s: s.user[-3:] == [f"[{marker}]", "misleading", "rounds"]) > 90
    assert {s.user[-3] for s in samples} <= {"[incomplete]", "[gap]"}


@both_unwinders
@pytest.mark.parametrize("flags", [[], ["-static"], ["-static", "-s", *NO_CFI]], ids=" ".join)
def test_musl(record, workload, flags, unwind):
    program = workload("libraries", *flags, compiler="musl-gcc")
    result = record("--unwind", unwind, "--", program, 0.4)
    samples = [s for s in result.samples if not in_exec_or_exit(s)]
    whole = [s for s in samples if not s.marker]

    assert total(samples) >= 600 and total(whole) >= 0.99 * total(samples)
    assert all(reaches_entry(s) for s in whole if s.labels["tid"] == s.labels["pid"])
    if "-s" in flags:
        return
    in_work = [s for s in whole if "work" in s.user]
    assert total(in_work) >= 0.97 * total(samples)

    # The new thread begins in clone(), and the C library calls work() from its start routine.
    assert {s.user.index("work") for s in in_work if "main" not in s.user} == {2}
    assert_whole(ending_in("memcpy", result, at_least=10), ["memcpy"])


def test_function_with_neither_a_symbol_nor_unwind_data_is_one_row(record, workload, folder):
    program = workload("assembly")
    subprocess.run(["strip", "-o", folder / "stripped", program], check=True)
    symbols = subprocess.check_output(["nm", program], text=True).splitlines()
    (start,) = (int(line.split()[0], 16) for line in symbols if line.endswith(" bare_leaf"))
    result = record("--", folder / "stripped", "bare_leaf")

    assert share(result.samples, lambda s: s.user[-1:] == [f"stripped+{start:#x}"]) >= 90


def test_program_whose_unwind_data_is_only_in_its_debug_file(record, workload, folder):
    program = workload("shapes", "-g", *NO_CFI)
    script = f"""objcopy --only-keep-debug {program} debug
        objcopy --strip-all --add-gnu-debuglink=debug {program} stripped"""
    subprocess.run(["sh", "-ec", script], cwd=folder, check=True)
    result = record("--", folder / "stripped", "large", 0.3)

    assert_whole(ending_in("leaf", result), ["main", "in_large", "touch", "leaf"])


NODE_CIPHER = """
const block = Buffer.alloc(1 << 16);
while (process.cpuUsage().user < 2e6)
    crypto.createCipheriv('aes-128-gcm', Buffer.alloc(16), Buffer.alloc(12)).update(block);
"""


@pytest.mark.parametrize(
    "command",
    [
        ["/usr/bin/openssl", "speed", "-seconds", 1, "-bytes", 16384, "-evp", "aes-128-gcm"],
        ["/usr/bin/openssl", "speed", "-seconds", 1, "ecdsap256"],
        [SYSTEM.program, "-e", NODE_CIPHER],
    ],
    ids=["openssl-aes-gcm", "openssl-ecdsa", "node-aes-gcm"],
)
def test_cryptography(record, command):
    samples = [s for s in record("--", *command).samples if not in_exec_or_exit(s)]

    assert total(samples) >= 500 and share(samples, lambda s: not s.marker) >= 99


@both_unwinders
@pytest.mark.parametrize("way", ["remapped", "copied"])
def test_code_that_has_been_moved_to_anonymous_memory(record, workload, way, unwind):
    samples = ending_in("leaf", record("--unwind", unwind, "--", workload("uprooted"), way))

    assert_whole(samples, ["main", "job", "leaf"])


@both_unwinders
@pytest.mark.parametrize("memory", ["anonymous", "file"])
def test_program_that_has_moved_all_its_code(record, target, workload, memory, unwind):
    check_moved_program(record, target, workload, memory, unwind)


@both_unwinders
def test_fiber_is_whole_up_to_its_entry(record, workload, unwind):
    samples = ending_in("leaf", record("--unwind", unwind, "--", workload("uprooted"), "fiber"))
    root = "__start_context" if platform.machine() == "x86_64" else "__startcontext"

    assert_whole(samples, ["job", "leaf"])
    assert {len(s.user) for s in samples if not s.marker} == {3}
    assert {s.user[0] for s in samples if not s.marker} == {root}


def test_fiber_of_boost_is_whole_up_to_its_entry(record, workload):
    program = workload("uprooted", "-DBOOST", "-Wl,--no-as-needed", "-lboost_context")
    samples = ending_in("leaf", record("--", program, "fiber"))

    assert_whole(samples, ["make_fcontext", "job", "leaf"])


@pytest.mark.parametrize(
    ("way", "caller"), [("huge-main", "main"), ("huge-thread", "start_thread")]
)
def test_snapshot_reaches_past_a_huge_frame(record, workload, way, caller):
    flags = ["--unwind", "snapshot", "--ring-size", "64M", "-F", 499]
    samples = ending_in("leaf", record(*flags, "--", workload("uprooted"), way))

    assert_whole(samples, [caller, "huge_frame", "job", "leaf"])


test_fiber_of_boost_is_whole_up_to_its_entry.__test__ = platform.machine() == "x86_64"
