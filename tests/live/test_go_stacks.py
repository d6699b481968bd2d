"""Whole, named stacks in stripped Go programs, also across the runtime's switches of stack."""

import functools
import platform
import re
from collections import Counter

import pytest

from support.golang import NATIVE_VARIANTS, VERSIONS, build_go
from support.pprof import share, total

IS_X86 = platform.machine() == "x86_64"

CHAIN = ["runtime.goexit", "runtime.main", "main.main", "main.outer", "main.middle"]
INTO_C = ["main._Cfunc_c_outer", "runtime.cgocall", "runtime.asmcgocall"]

every_version = pytest.mark.parametrize("version", VERSIONS)


@pytest.fixture
def record(record):
    """A goroutine's snapshot is of the largest size, so a reader that is late needs the room."""
    return functools.partial(record, "--ring-size", "64M")


@pytest.fixture
def second_run(record, folder):
    """The samples of a run whose tables are known. A snapshot holds only one of its stacks."""

    def run(program, way, *flags):
        (folder / "first").symlink_to(program)
        script = f"{folder}/first 0.3 {way}; exec {program} 0.6 {way}"
        return record(*flags, "--", "sh", "-c", script).labelled("process", program.name)

    return run


def having(samples, *names, at_least=100):
    samples = [sample for sample in samples if set(names) & set(sample.user)]
    assert total(samples) >= at_least
    return samples


def assert_whole(samples, calls):
    """Nearly all start with `calls`, and the others say that they fall short."""
    assert share(samples, lambda s: not s.marker) >= 99
    for sample in samples:
        assert sample.marker or sample.user[: len(calls)] == calls, sample.user


@every_version
@pytest.mark.parametrize("variant", NATIVE_VARIANTS)
def test_leaf_without_a_frame_is_whole(record, version, variant):
    samples = record("--", build_go(version, variant), 0.5, "leaf").samples
    in_leaf = [sample for sample in samples if sample.user[-1:] == ["main.leaf"]]
    assert total(in_leaf) >= 200
    assert_whole(in_leaf, [*CHAIN, "main.leaf"])
    outer = next(s for s in in_leaf if not s.marker).frames[CHAIN.index("main.outer")]
    assert [name for name, _, _ in outer.chain] == ["main.inlined", "main.outer"]


@every_version
def test_snapshots_alone_give_the_same_stacks(record, version):
    result = record("--unwind", "snapshot", "--", build_go(version, "plain"), 0.5, "leaf")
    assert_whole(having(result.samples, "main.leaf"), [*CHAIN, "main.leaf"])


def in_c_leaf(samples):
    """It has lost its name, but is where most of the time goes."""
    leaves = Counter()
    for sample in having(samples, "runtime.asmcgocall"):
        leaves[sample.user[-1]] += sample.count
    ((leaf, count),) = leaves.most_common(1)
    assert count >= 0.9 * leaves.total()
    return [sample for sample in samples if sample.user[-1:] == [leaf]]


def assert_whole_through_cgo(samples, callers):
    assert_whole(samples, [*callers, *INTO_C])


@every_version
@pytest.mark.parametrize("variant", ["external", "external-pie"])
def test_c_code_leads_back_to_its_goroutine(second_run, version, variant):
    samples = in_c_leaf(second_run(build_go(version, variant), "c"))
    assert_whole_through_cgo(samples, [*CHAIN, "main.callC"])

    # Then come cgo's wrapper, c_outer() and c_leaf().
    assert share(samples, lambda s: s.user[-4:-3] == ["runtime.asmcgocall"]) >= 99


@every_version
def test_c_code_leads_back_to_a_stack_that_has_moved(second_run, version):
    samples = in_c_leaf(second_run(build_go(version, "external"), "move"))
    assert_whole_through_cgo(samples, ["runtime.goexit", "main.newGoroutine", "main.callCAndMove"])


@every_version
def test_every_step_to_c_and_back_has_the_right_callers(second_run, version):
    samples = second_run(build_go(version, "external"), "cross", "-F", 4999)

    # The runtime calls C for itself too: before main.main, and to start threads.
    samples = [s for s in samples if s.marker or "main.main" in s.user]
    samples = [s for s in samples if not s.kernel and "runtime.newm1" not in s.user]
    samples = having(samples, "runtime.asmcgocall", at_least=50)
    assert_whole_through_cgo(samples, [*CHAIN, "main.crossOften"])


@every_version
def test_vdso_leads_back_to_its_goroutine(second_run, version):
    samples = second_run(build_go(version, "plain"), "clock")
    samples = [s for s in samples if any(frame.file == "[vdso]" for frame in s.frames)]
    assert total(samples) >= 100
    calls = [*CHAIN, "main.readClock", "time.Now"]
    if IS_X86:
        assert_whole(having(samples, "time.now"), calls)

    # On arm64 the walk may end in the vDSO. The runtime reads the clock for itself too.
    assert share(samples, lambda s: s.marker or s.user[: len(calls)] == calls) >= 90


@every_version
def test_system_stack_leads_back_to_its_goroutine(second_run, version):
    samples = having(second_run(build_go(version, "plain"), "switch"), "runtime.Stack.func1")
    assert_whole(samples, [*CHAIN, "main.switchStacks", "runtime.Stack", "runtime.systemstack"])


@every_version
@pytest.mark.parametrize("variant", ["plain", "external"])
def test_signal_handler_leads_back_to_the_interrupted_code(second_run, version, variant):
    samples = second_run(build_go(version, variant), "signal")
    samples = having(samples, "runtime.sigtramp", "runtime.cgoSigtramp", at_least=10)

    # The runtime also sends itself signals, which can arrive anywhere.
    assert share(samples, lambda s: s.user[: len(CHAIN) + 1] == [*CHAIN, "main.signalSelf"]) >= 90


@every_version
def test_schedulers_stack_begins_where_gos_own_profiles_have_it(second_run, version):
    samples = having(second_run(build_go(version, "plain"), "yield"), "runtime.gosched_m")
    assert_whole(samples, ["runtime.mcall", "runtime.gosched_m"])


@every_version
def test_growing_stack_leads_back_to_its_goroutine(second_run, version):
    samples = having(second_run(build_go(version, "plain"), "grow"), "runtime.copystack")
    samples = [s for s in samples if s.marker or "main.newcomer" in s.user]
    assert total(samples) >= 100 and share(samples, lambda s: not s.marker) >= 99
    for sample in (s for s in samples if not s.marker):
        callers = sample.user[: sample.user.index("runtime.morestack")]
        assert callers[0] == "runtime.goexit"
        assert set(callers[callers.index("main.newcomer") + 1 :]) == {"main.descend"}


@every_version
def test_preemption_leads_back_to_the_very_instruction(record, version):
    program = build_go(version, "plain")
    samples = record("-F", 4999, "--", program, 0.3, "preempt").samples
    samples = having(samples, "runtime.asyncPreempt", at_least=20)

    # Now and then the runtime preempts the goroutine for real, wherever it is.
    calls = [*CHAIN, "main.preemptSelf", "runtime.asyncPreempt"]
    assert share(samples, lambda s: s.user[: len(calls)] == calls) >= 90
    samples = [sample for sample in samples if sample.user[: len(calls)] == calls]
    caller = max(samples, key=lambda sample: sample.count).frames[len(CHAIN)]
    offset = caller.address - caller.mapping.start + caller.mapping.offset
    call_by_register = rb"\xff[\xd0-\xd7]"
    assert re.fullmatch(call_by_register, program.read_bytes()[offset - 2 : offset])


# Elsewhere, asyncPreempt cannot be called like a function.
test_preemption_leads_back_to_the_very_instruction.__test__ = IS_X86
