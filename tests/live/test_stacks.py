"""Whole stacks through every awkward kind of frame, in code without frame pointers."""

import platform
import subprocess

import pytest

from support.harness import gather, reaches_entry
from support.pprof import share, total

pytestmark = pytest.mark.names_only

IS_X86 = platform.machine() == "x86_64"

# Each shape, and the frames that its source puts under main().
CALLS = {
    "alloca": ["in_alloca", "touch", "leaf"],
    "realigned": ["in_realigned", "realigned", "touch", "leaf"],
    "large": ["in_large", "touch", "leaf"],
    "register": ["in_register", "clobbers_cfa_register", "leaf"],
    "noreturn": ["in_noreturn", "never_returns", "leaf"],
    "jit": ["in_jit", "[jit]", "leaf"],
}


@pytest.fixture
def record(record):
    """With a ring that holds the first snapshots even if the reader is kept waiting."""
    return lambda *arguments: record("--ring-size", "128M", *arguments)


def below_main(sample, length):
    names = sample.user
    return names[names.index("main") + 1 :][:length] if "main" in names else None


def working(result, name):
    samples = result.having(name)
    assert total(samples) >= 200
    return samples


def assert_all_whole(samples, calls):
    for sample in samples:
        assert reaches_entry(sample) and below_main(sample, len(calls)) == calls, sample.names


@pytest.fixture
def check_whole_once_known(start, workload, cgroup):
    """For stacks that a snapshot cannot hold: they fall short at first, and must say so."""

    def check(shape, calls):
        target = cgroup.child("target")
        capture = start("--cgroup", target.path)

        # Each run teaches the kernel at least one more of the stack's files or chunks.
        for _ in range(8):
            target.run(workload("shapes"), shape, 0.03)
            capture.catch_up()
        last = target.start(workload("shapes"), shape, 1)
        last.wait()
        samples = working(capture.stop(), "leaf")

        assert share([s for s in samples if s.labels["pid"] == last.pid], reaches_entry) >= 97
        assert_all_whole([s for s in samples if s.marker != "[incomplete]"], calls)

    return check


@pytest.mark.parametrize("shape", CALLS)
def test_frame_shapes_are_whole(record, workload, shape):
    result = record("--", workload("shapes"), shape, 0.5)
    assert_all_whole(working(result, "leaf"), CALLS[shape])


@pytest.mark.parametrize("shape", ["alloca", "realigned", "register", "noreturn", "jit"])
def test_snapshots_alone_give_the_same_stacks(record, workload, shape):
    result = record("--unwind", "snapshot", "--", workload("shapes"), shape, 0.5)
    assert_all_whole(working(result, "leaf"), CALLS[shape])
    assert result.stats["unwound"]["snapshot"] >= total(result.having("leaf"))


@pytest.mark.parametrize(
    "flags",
    [
        ["-no-pie"],
        ["-static-pie"],
        ["-fno-omit-frame-pointer"],
        ["-g", "-fno-asynchronous-unwind-tables", "-fno-unwind-tables"],
        ["-g", "-gz", "-fno-asynchronous-unwind-tables", "-fno-unwind-tables"],
        ["-fcf-protection=full" if IS_X86 else "-mbranch-protection=standard"],
    ],
    ids=" ".join,
)
def test_any_way_of_building_is_whole(record, workload, flags):
    result = record("--", workload("shapes", *flags), "realigned", 0.5)
    assert_all_whole(working(result, "leaf"), CALLS["realigned"])


def test_static_binary_without_eh_frame_hdr_is_whole(record, workload):
    program = workload("shapes", "-static", "-Wl,--no-eh-frame-hdr")
    assert "GNU_EH_FRAME" not in subprocess.check_output(["readelf", "-lW", program], text=True)
    assert_all_whole(working(record("--", program, "qsort", 0.5), "compare"), ["in_qsort"])


def test_frame_larger_than_a_snapshot_is_whole(check_whole_once_known):
    check_whole_once_known("huge", ["in_huge", "touch", "leaf"])


def test_callback_from_qsort_is_whole_through_libc(record, workload):
    samples = working(record("--", workload("shapes"), "qsort", 0.5), "compare")
    assert_all_whole(samples, ["in_qsort"])
    for sample in samples:
        caller = sample.frames[sample.names.index("compare") - 1]
        assert caller.file.endswith("/libc.so.6")


def test_samples_in_prologues_are_whole(record, workload):
    command = [workload("shapes"), "prologue", 0.5]
    samples = gather(lambda: record("--", *command).having("saves_registers"), 200)
    assert_all_whole(samples, ["in_prologue", "saves_registers"])
    assert len({s.frames[s.names.index("saves_registers")].address for s in samples}) > 1


def section_range(program, name):
    table = subprocess.check_output(["readelf", "-SW", program], text=True)
    words = next(line.split("]")[1].split() for line in table.splitlines() if f" {name} " in line)
    return range(int(words[2], 16), int(words[2], 16) + int(words[4], 16))


# Only on x86-64 does the linker describe its PLT, unless it is told not to.
UNDESCRIBED = ["-Wl,--no-ld-generated-unwind-info"] * IS_X86


@pytest.mark.parametrize("flags", [[], [*UNDESCRIBED, "-DLONG_PLT"], *[UNDESCRIBED] * IS_X86])
def test_samples_in_plt_stubs_are_whole(record, workload, flags):
    program = workload("shapes", *flags)
    plt = section_range(program, ".plt")
    assert len(plt) > 400_000 or "-DLONG_PLT" not in flags

    def in_stubs():
        samples = record("--user-only", "--", program, "plt", 0.5).samples
        samples = [s for s in samples if s.frames[-1].file == str(program)]
        samples = [s for s in samples if s.frames[-1].address in plt]
        assert all(reaches_entry(s) and not s.marker for s in samples)
        return [s for s in samples if "in_plt" in s.names]

    gather(in_stubs, 5)


def test_samples_in_the_vdso_are_whole(record, workload):
    def in_vdso():
        samples = record("--", workload("shapes"), "vdso", 0.5).samples
        return [s for s in samples if any(f.file == "[vdso]" for f in s.frames)]

    assert_all_whole(gather(in_vdso, 100), ["in_vdso"])


@pytest.mark.parametrize("flags", [[], ["-static"]], ids=["dynamic", "static"])
def test_signal_handler_is_whole_through_the_interrupted_code(record, workload, flags):
    samples = working(record("--", workload("shapes", *flags), "signal", 0.5), "leaf")
    assert_all_whole(samples, ["in_signal", "interrupted"])
    assert all(below_main(s, 5)[3:] == ["handler", "leaf"] for s in samples)


def test_signal_handler_on_another_stack_is_whole(check_whole_once_known):
    check_whole_once_known("altstack", ["in_altstack", "interrupted"])


def test_thread_reaches_its_own_entry(record, workload):
    for sample in working(record("--", workload("shapes"), "thread", 0.5), "leaf"):
        assert not sample.marker and sample.frames[0].file.endswith("/libc.so.6")
        assert sample.user[1:4] == ["start_thread", "thread_main", "leaf"]


@pytest.mark.parametrize("unwind", ["auto", "snapshot"])
@pytest.mark.parametrize("depth", [100, 1000])
def test_recursion_is_whole_up_to_the_limit(record, workload, depth, unwind):
    result = record("--unwind", unwind, "--", workload("shapes"), "recursion", 0.5, depth)
    assert_all_whole(working(result, "leaf"), ["in_recursion", *["recurse"] * depth, "leaf"])


@pytest.mark.parametrize("unwind", ["auto", "snapshot"])
def test_recursion_past_the_limit_keeps_the_leaf_end(record, workload, unwind):
    result = record("--unwind", unwind, "--", workload("shapes"), "recursion", 0.5, 5000)
    for sample in working(result, "leaf"):
        marker, *frames = sample.user
        assert marker == "[truncated]" and len(frames) == 1024
        assert set(frames[: frames.index("leaf")]) == {"recurse"}


@pytest.mark.parametrize(("frames", "marker"), [(1024, None), (1025, "[truncated]")])
def test_the_limit_is_exactly_1024_frames(record, workload, frames, marker):
    def in_leaf(depth):
        result = record("--", workload("shapes"), "recursion", 0.3, depth)
        return [s for s in result.samples if s.user[-1:] == ["leaf"]]

    others = len(in_leaf(1)[0].user) - 1
    assert {s.marker for s in in_leaf(frames - others)} == {marker}


def test_code_without_any_unwind_data_is_whole(record, workload):
    program = workload("shapes", "-fno-asynchronous-unwind-tables", "-fno-unwind-tables")
    samples = working(record("--", program, "large", 0.5), "leaf")

    assert_all_whole(samples, ["in_large", "touch", "leaf"])


def test_frame_pointer_mode_follows_frame_pointers(record, workload):
    program = workload("shapes", "-fno-omit-frame-pointer")
    samples = record("--unwind", "fp", "--", program, "large", 0.5).samples
    samples = [s for s in samples if s.user[-1:] == ["leaf"]]
    assert total(samples) >= 200
    assert share(samples, lambda s: s.user[-4:] == ["main", "in_large", "touch", "leaf"]) >= 99
    assert all(s.marker == "[incomplete]" or reaches_entry(s) for s in samples)


def test_32_bit_process_gets_its_frame_pointer_stack_named(record, workload, cgroup):
    flags = ["-nostdlib", "-static", "-fno-omit-frame-pointer", "-Wl,-e,entry"]
    program = workload("narrow", "-m32", *flags) if IS_X86 else None
    if not program:
        # The kernel walks 32-bit Arm frames in the old APCS layout.
        arm = ["-marm", "-mapcs-frame"]
        program = workload("narrow", *arm, *flags, compiler="arm-linux-gnueabihf-gcc")
    try:
        process = cgroup.start(program)
    except OSError as error:
        # Many arm64 processors have no 32-bit mode, and then no such process can exist.
        assert not IS_X86 and error.errno == 8
        return
    result = record("-p", process.pid, "--max-samples", 300)
    calls = ["entry", "outer", "inner"] if IS_X86 else ["entry", "[gap]", "outer", "[gap]", "inner"]
    assert share(result.samples, lambda s: s.user[-len(calls) :] == calls) >= 95


def test_kernel_frames_sit_on_top_of_user_frames(record, workload):
    result = record("--", workload("shapes"), "syscall", 0.5)
    samples = [s for s in working(result, "in_syscall") if s.kernel]
    assert share(samples, lambda s: any("mmap" in n or "munmap" in n for n in s.kernel)) >= 80
    assert all(s.names == s.user + s.kernel for s in samples)
    assert_all_whole(samples, ["in_syscall"])


def test_user_mode_sample_has_no_kernel_frames_and_is_no_error(record, workload):
    result = record("--", workload("shapes"), "large", 0.5)
    assert share(working(result, "leaf"), lambda s: not s.kernel and not s.marker) >= 50
    assert result.lost == 0 and "warning" not in result.stderr


def test_user_only_and_kernel_only_keep_every_sample(record, workload):
    user = record("--user-only", "--", workload("shapes"), "syscall", 0.5)
    assert working(user, "in_syscall") and not any(s.kernel for s in user.samples)

    kernel = record("--kernel-only", "--", workload("shapes"), "large", 0.5)
    assert working(kernel, "[user]")
    assert all(s.names == ["[user]"] or not s.user for s in kernel.samples)
