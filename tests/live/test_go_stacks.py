"""Whole, named stacks in stripped Go programs, also across the runtime's switches of stack."""

import platform

import pytest

from support.golang import NATIVE_VARIANTS, VERSIONS, build_go
from support.pprof import share, total

IS_X86 = platform.machine() == "x86_64"

CHAIN = ["runtime.goexit", "runtime.main", "main.main", "main.outer", "main.middle"]
THREAD_ENTRIES = {"runtime.mstart", "runtime.rt0_go"}

every_version = pytest.mark.parametrize("version", VERSIONS)


@pytest.fixture
def second_run(record, folder):
    """The samples of a run whose tables are known. A snapshot holds only one of its stacks."""

    def run(program, way):
        (folder / "first").symlink_to(program)
        script = f"{folder}/first 0.3 {way}; exec {program} 0.6 {way}"
        return record("--", "sh", "-c", script).labelled("process", program.name)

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


@every_version
@pytest.mark.parametrize("variant", ["external", "external-pie"])
def test_c_code_leads_back_to_its_goroutine(second_run, version, variant):
    samples = having(second_run(build_go(version, variant), "c"), "runtime.asmcgocall")

    # The C functions are stripped of their names: cgo's wrapper, c_outer() and c_leaf().
    in_c_leaf = [s for s in samples if s.user[-4:-3] == ["runtime.asmcgocall"]]
    assert total(in_c_leaf) >= 0.9 * total(samples)
    if not IS_X86:
        assert {tuple(s.user[:2]) for s in in_c_leaf} == {("[incomplete]", "runtime.asmcgocall")}
        return
    caller = [] if version == "1.19" else ["runtime.cgocall"]
    calls = [*CHAIN, "main.callC", "main._Cfunc_c_outer", *caller, "runtime.asmcgocall"]
    assert_whole([s for s in in_c_leaf if s.user[0] not in THREAD_ENTRIES], calls)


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
    if version == "1.19" and not IS_X86:
        assert {s.marker for s in samples} == {"[incomplete]"}
        return
    caller = [] if version == "1.19" else ["runtime.Stack"]
    assert_whole(samples, [*CHAIN, "main.switchStacks", *caller, "runtime.systemstack"])


@every_version
@pytest.mark.parametrize("variant", ["plain", "external"])
def test_signal_handler_leads_back_to_the_interrupted_code(second_run, version, variant):
    samples = second_run(build_go(version, variant), "signal")
    samples = having(samples, "runtime.sigtramp", "runtime.cgoSigtramp", at_least=10)

    # The runtime also sends itself signals, which can arrive anywhere.
    assert share(samples, lambda s: s.user[: len(CHAIN) + 1] == [*CHAIN, "main.signalSelf"]) >= 90


@every_version
def test_scheduler_is_marked_not_passed_off(second_run, version):
    samples = having(second_run(build_go(version, "plain"), "yield"), "runtime.mcall")
    assert {tuple(sample.user[:2]) for sample in samples} == {("[incomplete]", "runtime.mcall")}
