"""A runtime whose frames lie on the native stack and have no frame pointers; see toy/toy.h.

The expected stacks are the words that the workload is started with.
"""

import signal
import subprocess

import pytest

from support.bpf_budget import Loads
from support.harness import TOY_STACKTAP, let_work, reaches_entry, task_status, wait_until
from support.pprof import nanoseconds, share, total

pytestmark = pytest.mark.names_only

CHAIN = ["outer", "middle", "bridge", "inner", "bridge", "inner"]


@pytest.fixture
def toy(workload, target):
    def run(*words):
        process = target.start(workload("toy_vm", "-rdynamic"), *words, stdout=subprocess.PIPE)
        assert process.stdout.readline() == b"ready\n"
        return process

    return run


@pytest.fixture
def watch(start, target):
    return lambda *flags, **options: start(
        "--cgroup", target.path, *flags, program=TOY_STACKTAP, **options
    )


def sample_for_a_while(process, capture):
    """The second part comes after every table and program that the first part asks for."""
    let_work([process.pid], 0.05)
    capture.catch_up()
    let_work([process.pid], 0.3)
    return capture.stop()


def has_whole_stack(words):
    def holds(sample):
        called = sample.user[sample.user.index("main") + 1 :] if "main" in sample.user else []
        return not sample.marker and reaches_entry(sample) and called[: len(words)] == words

    return holds


@pytest.mark.parametrize("leaf", ["spin", "work"])
@pytest.mark.parametrize("unwind", ["auto", "snapshot"])
def test_stacks_are_whole_and_named(toy, watch, unwind, leaf):
    process = toy(*CHAIN, leaf)
    result = sample_for_a_while(process, watch("--unwind", unwind))
    unwound = result.stats["unwound"]

    assert total(result.samples) > 200
    assert share(result.samples, has_whole_stack([*CHAIN, leaf])) == 100
    assert "warning" not in result.stderr
    if unwind == "auto":
        assert unwound["kernel"] > 200
    else:
        assert unwound["kernel"] == 0


def test_frames_have_their_files_lines_and_inlined_calls(toy, watch):
    result = sample_for_a_while(toy("outer", "middle", "spin"), watch())
    chains = {tuple(f.chain) for s in result.samples for f in s.frames if not f.mapping}

    assert chains == {
        (("outer", "main.toy", 10),),
        (("helper", "main.toy", 21), ("middle", "main.toy", 20)),
        (("spin", "main.toy", 50),),
    }


def test_thread_that_sleeps_throughout(toy, watch):
    process = toy(*CHAIN, "hang")
    wait_until(lambda: task_status(process.pid)[0] == "S")
    result = watch("--mode", "off-cpu", "-d", "200ms").finish()

    assert nanoseconds(result.samples) >= 200e6
    assert all(map(has_whole_stack([*CHAIN, "hang"]), result.samples))


def test_waits_that_end_are_stepped_in_the_kernel(toy, watch):
    process = toy(*CHAIN, "nap")

    def nap(times):
        def naps():
            with open(f"/proc/{process.pid}/status") as status:
                return int(status.read().split("\nvoluntary_ctxt_switches:")[1].split()[0])

        goal = naps() + times
        wait_until(lambda: naps() >= goal)

    capture = watch("--mode", "off-cpu")
    nap(5)
    capture.catch_up()
    nap(60)
    result = capture.stop()
    waits = [sample for sample in result.samples if "nap" in sample.names]

    assert total(waits) >= 50 and all(map(has_whole_stack([*CHAIN, "nap"]), waits))
    assert result.stats["unwound"]["kernel"] >= 50


@pytest.mark.parametrize("unwind", ["auto", "snapshot"])
def test_names_outlive_the_process(toy, watch, unwind):
    process = toy("outer", "spin")
    capture = watch("--unwind", unwind)
    let_work([process.pid], 0.05)
    capture.catch_up()
    let_work([process.pid], 0.3)
    process.send_signal(signal.SIGSTOP)
    capture.catch_up()
    process.kill()
    process.wait()

    assert total(filter(has_whole_stack(["outer", "spin"]), capture.stop().samples)) > 200


@pytest.mark.parametrize("unwind", ["auto", "snapshot"])
def test_name_that_cannot_be_read_is_unknown(toy, watch, unwind):
    result = sample_for_a_while(toy("outer", "nameless", "spin"), watch("--unwind", unwind))

    assert share(result.samples, has_whole_stack(["outer", "[unknown]", "spin"])) == 100


@pytest.mark.parametrize("unwind", ["auto", "snapshot"])
def test_code_that_the_stepper_declines_goes_by_frame_pointer(toy, watch, unwind):
    result = sample_for_a_while(toy("outer", "foreign", "inner", "spin"), watch("--unwind", unwind))
    stacks = {
        tuple(n for n in s.user[s.user.index("main") :] if n != "[gap]") for s in result.samples
    }

    assert stacks == {("main", "outer", "[jit]", "inner", "spin")}


@pytest.mark.parametrize("unwind", ["auto", "snapshot"])
def test_deep_stack_keeps_its_leaf_end(toy, watch, unwind):
    result = sample_for_a_while(toy(*["inner"] * 1500, "spin"), watch("--unwind", unwind))

    assert {tuple(s.user) for s in result.samples} == {("[truncated]", *["inner"] * 1023, "spin")}


def test_unknown_version_gets_native_frames_and_one_warning(toy, watch, workload):
    toy("-2", "outer", "work")
    result = sample_for_a_while(toy("-2", "outer", "work"), watch())
    warning = (
        f"no Toy frames for {workload('toy_vm', '-rdynamic')}, only native ones: it is not Toy 1"
    )

    assert result.stderr.count(warning) == 1
    assert {tuple(s.user) for s in result.samples} == {("[incomplete]", "[jit]", "work")}


def test_language_chooses_its_samples(toy, watch):
    toy("bridge", "work")
    result = sample_for_a_while(toy("outer", "spin"), watch("--language", "toy"))

    assert total(result.samples) > 200 and total(result.having("spin")) == total(result.samples)


@pytest.mark.parametrize("first, expected", [("bridge", set()), ("outer", {"toy:runtime_tick"})])
def test_program_is_loaded_only_for_a_runtime_that_is_met(
    toy, watch, workload, folder, first, expected
):
    (folder / "loads").mkdir()
    spy = workload("load_spy", "-shared", "-fPIC")
    process = toy(first, "work")
    capture = watch(prefix=["env", f"LD_PRELOAD={spy}", f"LOADS={folder / 'loads'}"])
    sample_for_a_while(process, capture)
    loaded = {program.name for program, _ in Loads({"run": folder / "loads"}).programs}

    assert "sampler:stacktap_tick" in loaded
    assert {name for name in loaded if "runtime_" in name} == expected
