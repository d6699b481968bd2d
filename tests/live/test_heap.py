"""--mode heap on programs that fire the otel_memory probes, mostly through our library."""

import os
import platform
import re
import shutil
import subprocess

import pytest
from pytest import approx

from support.harness import STACKTAP, WORKLOADS, assert_one_line
from support.heaps import (
    BLOCK,
    GO_TYPES,
    JEMALLOC,
    MB,
    PRELOAD,
    WAYS,
    Allocator,
    allocated,
    in_use,
    labels_in_use,
    objects_in_use,
    of,
    one_line,
    top_of_use,
)
from support.interpreters import each_language
from support.nodes import systems_node
from support.pprof import total
from support.pythons import DEBIAN

pytestmark = pytest.mark.names_only

each_allocator = pytest.mark.parametrize("allocator", ["", JEMALLOC], ids=["glibc", "jemalloc"])

# Nearly every block of this size is a sample, and stands for little more than itself.
LARGE = 8 << 20


def preloading(*libraries):
    return os.environ | {"LD_PRELOAD": ":".join(str(path) for path in libraries if path)}


@pytest.fixture
def run(record, folder):
    def run(*command, flags=(), **options):
        with one_line(folder) as line:
            return record("--mode", "heap", *flags, "--", *command, stdin=line, **options)

    return run


@pytest.fixture
def service(target, workload):
    """A program that was started with the library, as a service would be."""
    return lambda *words: Allocator(target, workload("leaky"), *words, env=preloading(PRELOAD))


@each_allocator
def test_leak_is_the_top_of_what_is_in_use(run, workload, allocator):
    result = run(workload("leaky"), "leak", BLOCK, 200 * MB, 50, env=preloading(allocator))

    assert result.profile.sample_types == GO_TYPES
    assert result.profile.period_type == "space/bytes" and result.profile.period == 512 * 1024
    assert top_of_use(result.samples) == "leak"
    assert in_use(of(result.samples, "leak")) == approx(200 * MB, rel=0.15)
    assert allocated(result.samples) == approx(51 * 200 * MB, rel=0.1)
    assert not in_use(of(result.samples, "churn"))
    assert labels_in_use(result.samples, "state") == {"exited"}
    assert result.stats["whole_percent"] >= 99
    assert "The source for leaky is otel_memory probes." in result.stderr
    assert re.search(
        r"by bytes in use\n.*%  leak\n(?s:.*)by bytes allocated\n.*%  churn\n", result.stderr
    )


def test_pythons_leak_is_the_top_of_what_is_in_use(start, target):
    environment = preloading(PRELOAD) | {"PYTHONMALLOC": "malloc"}
    script = [DEBIAN, "-B", WORKLOADS / "leaky.py", BLOCK, 200 * MB, 50]
    python = Allocator(target, *script, env=environment)
    capture = start("--mode", "heap", "--pid", python.pid)
    python.work()
    result = capture.stop()

    assert top_of_use(result.samples) == "leak"
    assert in_use(of(result.samples, "leak")) == approx(200 * MB, rel=0.15)
    assert allocated(of(result.samples, "churn")) == approx(50 * 200 * MB, rel=0.1)
    assert labels_in_use(result.samples, "state") == {None}
    assert result.values("heap_source") == {"usdt"}


@pytest.mark.parametrize("size", [24, 4096, 100_000])
def test_estimates_hold_for_small_blocks(run, workload, size):
    """Some 3,800 samples have a standard deviation of 1.6%."""
    result = run(workload("leaky"), "leak", size, 2 * MB, 999)

    assert allocated(result.samples) == approx(2000 * MB, rel=0.1)
    assert total(result.samples) == approx(2000 * MB / size, rel=0.1)


@pytest.mark.parametrize("kind", ["glibc", "jemalloc", "musl"])
def test_each_way_to_allocate_counts_once(run, workload, kind):
    program = workload("leaky", compiler="musl-gcc" if kind == "musl" else "gcc")
    result = run(program, "ways", LARGE, 5, env=preloading(JEMALLOC * (kind == "jemalloc")))

    for way in WAYS:
        samples = result.having(f"by_{way}")
        assert in_use(samples) == approx(5 * LARGE, rel=0.02), way
        assert objects_in_use(samples) == 5
        assert allocated(samples) == approx(15 * LARGE, rel=0.02), way


def build_news(folder, *flags):
    command = ["g++", "-O2", "-std=c++17", *flags, "-o", folder / "news", WORKLOADS / "news.cc"]
    subprocess.run(command, check=True)
    return folder / "news"


def check_news(result):
    assert result.stdout == "caught\n"
    for form in "new", "array_new", "nothrow_new", "aligned_new":
        samples = of(result.samples, f"by_{form}")
        assert in_use(samples) == approx(40 * LARGE, rel=0.02), form
        assert allocated(samples) == approx(80 * LARGE, rel=0.02), form


@each_allocator
def test_each_form_of_new_counts_once(run, folder, allocator):
    check_news(run(build_news(folder), env=preloading(allocator)))


def test_new_works_in_a_plugin_of_a_c_program(run, folder):
    plugin = build_news(folder, "-shared", "-fPIC")
    script = f"import ctypes, time; p = ctypes.CDLL('{plugin}'); p.use_every_new(); time.sleep(0.2)"

    check_news(run(DEBIAN, "-c", script))


@each_allocator
def test_threads_and_forks(run, workload, allocator):
    """Each thread leaks, and hands a block to another to free. Each child ends with one block."""
    result = run(workload("leaky"), "threads", LARGE, 4 * LARGE, 64, env=preloading(allocator))
    children = result.having("by_calloc")

    assert not result.lost
    assert allocated(result.samples) == approx(64 * (44 + 4 + 4) * LARGE, rel=0.02)
    assert in_use(result.having("leak")) == approx(64 * 4 * LARGE, rel=0.05)
    assert in_use(result.having("by_malloc")) < 4 * LARGE
    assert len({sample.labels["pid"] for sample in children}) >= 60
    assert in_use(children) == approx(64 * 4 * LARGE, rel=0.05)


def test_unsampled_call_makes_no_system_call(target, workload, folder):
    def calls(churns):
        tracer = ["strace", "-o", folder / "calls", "-E", f"LD_PRELOAD={PRELOAD}"]
        with one_line(folder) as line:
            target.run(*tracer, workload("leaky"), "leak", 100, 100, churns, stdin=line)
        return len((folder / "calls").read_text().splitlines())

    assert calls(10_000_000) == calls(1) > 10


def test_thread_that_never_rests_is_sampled_coarser_and_keeps_its_total(run, workload):
    """All 2 million blocks would be samples."""
    result = run(workload("leaky"), "leak", LARGE, LARGE, 2_000_000, flags=["--map-entries", 4096])

    assert allocated(result.samples) == approx(2_000_000 * LARGE, rel=0.5)
    assert total(result.samples) == approx(2_000_000, rel=0.5)


def test_full_table_keeps_the_total(run, workload):
    """It has room for a fifth of these blocks. The estimate's standard deviation is about 4%."""
    flags = ["--map-entries", 8192]
    result = run(workload("leaky"), "leak", 2 << 20, 40_000 * (2 << 20), 0, flags=flags)

    assert in_use(of(result.samples, "leak")) == approx(40_000 * (2 << 20), rel=0.2)
    assert objects_in_use(result.samples) == approx(40_000, rel=0.2)


def test_blocks_of_processes_that_have_ended_make_room(run, workload):
    script = 'for _ in $(seq 20); do echo | "$@"; sleep 0.05; done'
    leaky = [workload("leaky"), "leak", LARGE, 100 * LARGE, 0]
    result = run("sh", "-c", script, "sh", *leaky, flags=["--map-entries", 1024])

    assert in_use(result.having("leak")) == approx(2000 * LARGE, rel=0.05)
    assert len(labels_in_use(result.having("leak"), "pid")) == 20


def test_exec_ends_a_programs_blocks(start, target):
    script = f"b = bytes({10 * LARGE}); print('done', flush=True); os.execlp('cat', 'cat')"
    script = f"import os; print('ready', flush=True); input(); {script}"
    python = Allocator(target, DEBIAN, "-c", script, env=preloading(PRELOAD))
    capture = start("--mode", "heap", "--cgroup", target.path)
    assert python.work() == b"done\n" and python.work() == b"\n"
    result = capture.stop()

    assert in_use(result.labelled("state", "exited")) == approx(10 * LARGE, rel=0.05)


def test_only_the_target_is_sampled(start, target, cgroup, workload, service):
    words = "leak", LARGE, 10 * LARGE, 1
    other = Allocator(cgroup.child("other"), workload("leaky"), *words, env=preloading(PRELOAD))
    chosen = service(*words)
    capture = start("--mode", "heap", "--cgroup", target.path)
    other.work()
    chosen.work()

    assert capture.stop().values("pid") == {chosen.pid}


def test_library_that_two_containers_share_counts_once(start, target, workload, folder):
    for name in "lower", "empty", "one", "two":
        (folder / name).mkdir()
    shutil.copy(PRELOAD, folder / "lower")
    programs = []
    for name in "one", "two":
        script = f'mount -t overlay -o lowerdir=lower:empty none {name}; LD_PRELOAD=$0 exec "$@"'
        library, leaky = (
            folder / name / PRELOAD.name,
            [workload("leaky"), "leak", LARGE, 10 * LARGE],
        )
        command = ["unshare", "-m", "sh", "-ec", script, library, *leaky]
        programs.append(Allocator(target, *command, cwd=folder))
    capture = start("--mode", "heap", "--cgroup", target.path)
    for program in programs:
        program.work()
    samples = capture.stop().samples

    assert allocated(samples) == approx(20 * LARGE, rel=0.02)
    assert in_use(samples) == approx(20 * LARGE, rel=0.02)


def test_probes_can_be_set_one_by_one_as_on_older_kernels(run, workload):
    environment = os.environ | {"STACKTAP_SINGLE_UPROBES": "1"}
    result = run(workload("leaky"), "leak", LARGE, 10 * LARGE, 3, env=environment)

    assert in_use(of(result.samples, "leak")) == approx(10 * LARGE, rel=0.02)
    assert allocated(of(result.samples, "churn")) == approx(30 * LARGE, rel=0.02)
    assert not in_use(of(result.samples, "churn"))


def test_another_programs_probes_are_read(run, workload):
    # The header suits any architecture, but a cross compiler does not look where Debian has it.
    folders = [f"-idirafter/usr/include/{name}-linux-gnu" for name in ("x86_64", "aarch64")]
    samples = run(workload("own_sampler", *folders)).samples
    weights = {"in_registers": 2 * MB, "as_constants": 3 * MB, "in_memory": MB // 2}

    for name, weight in weights.items():
        assert allocated(of(samples, name)) == 100 * weight
        assert total(of(samples, name)) == 100 * weight / 1000
        assert in_use(of(samples, name)) == (50 if name == "in_registers" else 100) * weight


def test_absurd_weights_are_cut(run, workload):
    samples = run(workload("own_sampler"), 9e18).samples

    assert allocated(of(samples, "in_registers")) == 100 << 40
    assert allocated(of(samples, "as_constants")) == 300 * MB


@pytest.mark.skipif(platform.machine() != "x86_64", reason="only its compiler does that")
def test_arguments_that_cannot_be_read_are_named(run, workload):
    result = run(workload("own_sampler", "-DBY_NAME"))

    assert "own_sampler: its probes have arguments of a form that" in result.stderr


@each_language
def test_interpreters_functions_are_the_leaves(run, interpreter):
    command = interpreter.evaluate(
        php="function hoard() { return str_repeat('x', 9000000); } $a = hoard(); usleep(200000);",
        ruby="def hoard = 'x' * 9_000_000; a = hoard; sleep 0.2",
        perl="sub hoard { 'x' x $_[0] } $a = hoard(9000000); select undef, undef, undef, 0.2",
    )
    samples = run(*command, env=os.environ | {"USE_ZEND_ALLOC": "0"}).samples
    largest = max(samples, key=lambda sample: sample.nanoseconds)

    assert largest.nanoseconds >= 9 * MB and not largest.marker
    assert any("hoard" in name for name in largest.names[-2:]), largest.names


@systems_node
def test_javascript_keeps_its_names_in_later_slices(start, target, node, folder):
    script = f"""const kept = []; function hoard() {{ kept.push(Buffer.allocUnsafeSlow({LARGE})); }}
        process.stdin.on('data', () => {{ hoard(); console.log('done'); }}); console.log('ready')"""
    program = Allocator(target, node.program, "-e", script, env=preloading(PRELOAD))
    capture = start("--mode", "heap", "--pid", program.pid, "--control", folder / "control")
    for _ in range(5):
        program.work()
        capture.catch_up()
        snapshot = [STACKTAP, "ctl", "--control", folder / "control", "snapshot", "-o", "-"]
        subprocess.run(snapshot, check=True, stdout=subprocess.DEVNULL)

    assert in_use(capture.stop().having("hoard")) == approx(5 * LARGE, rel=0.05)


def test_user_who_cannot_read_the_library_is_told(cgroup, folder):
    (folder / "private").mkdir(mode=0o700)
    for path in STACKTAP, PRELOAD:
        shutil.copy(path, folder / "private")
    words = ["record", "--mode", "heap", "--user", "nobody", "-o", folder / "out", "--", "true"]

    outcome = cgroup.run(folder / "private" / STACKTAP.name, *words)
    assert_one_line(outcome, 125, "true cannot load", PRELOAD.name)


def test_missing_library_is_named(run, folder):
    result = run("true", program=shutil.copy(STACKTAP, folder))

    assert f"since {PRELOAD.name} is not installed" in result.stderr
    assert "has no source of allocations" in result.stderr
