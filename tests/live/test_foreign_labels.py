"""Labels from publishers that are not libstacktap: OpenTelemetry SDKs, Go, and a liar."""

import platform
import struct
import subprocess
from pathlib import Path

import pytest

from support.golang import LATEST, VERSIONS, build_go, release
from support.harness import PATIENCE, WORKLOADS, let_work, task_status, wait_until
from support.library import WITH_ARCHIVE, WITH_SHARED, assert_labels, published
from support.pprof import total

pytestmark = pytest.mark.names_only

SDK = str(WORKLOADS / "otel_sdk.c")
EXPORT = "-Wl,--export-dynamic-symbol=otel_thread_ctx_v1"
LARGE = "-DSDK_TLS_SIZE=9000"
DIALECTS = ("gnu2", "gnu") if platform.machine() == "x86_64" else ("desc", "trad")
DESCRIPTOR, TRADITIONAL = (f"-mtls-dialect={dialect}" for dialect in DIALECTS)

# Name: (the library's flags, or None for no library; whether it is opened; the program's flags).
MODELS = {
    "descriptor": ([DESCRIPTOR], False, []),
    "descriptor-opened": ([DESCRIPTOR, LARGE], True, []),
    "traditional": ([TRADITIONAL], False, []),
    "traditional-opened": ([TRADITIONAL, LARGE], True, []),
    "initial-exec": (["-ftls-model=initial-exec", "-fuse-ld=lld"], False, []),
    "local-exec": (None, False, [SDK, EXPORT]),
    "static-pie": (None, False, [SDK, EXPORT, "-static-pie"]),
    "after-libstacktap": ([DESCRIPTOR], True, ["-DWITH_LABELS", *WITH_SHARED]),
    "with-libstacktap": (None, False, ["-DWITH_LABELS", SDK, EXPORT, *WITH_ARCHIVE]),
}


@pytest.fixture
def once_known(start, target):
    """Captures a program that waits for the end of stdin, which comes when its files are read."""

    def run(*command, **options):
        recording = start("--cgroup", target.path, "--ring-size", "64M")
        process = target.start(*command, stdin=subprocess.PIPE, **options)
        for _ in range(3):
            let_work([process.pid], 0.02)
            recording.catch_up()
        process.stdin.close()
        assert process.wait(PATIENCE) == 0
        return recording.stop()

    return run


def build_spans(workload, model):
    """The program, and its arguments after the schema."""
    library_flags, is_opened, flags = MODELS[model]
    if library_flags is None:
        return [workload("spans", *flags)]
    library = workload("otel_sdk", "-shared", "-fPIC", *library_flags)
    if is_opened:
        return [workload("spans", *flags), library]
    return [workload("spans", "-Wl,--no-as-needed", library, *flags)]


@pytest.mark.parametrize("model", MODELS)
def test_spans_of_an_sdk_are_read(once_known, workload, model):
    program, *arguments = build_spans(workload, model)
    result = once_known(program, "tlsdesc_v1_dev", *arguments)
    for name in "/cart", "pay":
        trace = bytes(range(ord(name[0]), ord(name[0]) + 16))
        own = {"tenant": name} if "libstacktap" in model else {}
        span = {"trace_id": trace.hex(), "span_id": trace[1::2].hex(), "method": "GET"}
        span |= own | {"route": name}
        phases = {"before_span": own, "in_span": span, "with_new_key": span | {"user": "ann"}}
        for phase, labels in (phases | {"invalid": own, "detached": own}).items():
            assert_labels([s for s in result.having(phase) if s.labels["thread"] == name], labels)


@pytest.mark.parametrize("model", ["descriptor-opened", "local-exec", "after-libstacktap"])
def test_threads_that_sleep_throughout_have_their_spans(record, target, workload, model):
    program, *arguments = build_spans(workload, model)
    options = {"stdout": subprocess.PIPE, "env": {"HANG": ""}}
    process = target.start(program, "tlsdesc_v1_dev", *arguments, **options)
    names = [process.stdout.readline().decode().strip() for _ in range(2)]
    tasks = Path(f"/proc/{process.pid}/task")
    wait_until(lambda: all(task_status(task.name)[0] == "S" for task in tasks.iterdir()))
    result = record("--mode", "off-cpu", "--cgroup", target.path, "-d", "500ms")
    routes = {s.labels["thread"]: s.labels["route"] for s in result.samples if "route" in s.labels}

    assert routes == {name: name for name in names}


def test_unknown_schema_gives_no_labels(once_known, workload):
    (program,) = build_spans(workload, "local-exec")
    assert_labels(once_known(program, "tls_v2").having("in_span"), {})


def test_damaged_labels_cost_no_sample_and_show_no_environment(once_known, workload):
    program = workload("false_labels", SDK, EXPORT)
    result = once_known(program, 1, 1, env={"SECRET": "." * 30 + "hunter2"})
    samples = result.having("lie")
    assert not result.lost and total(samples) >= 500
    assert {"one", "two", "three", "trace_id"} <= {key for s in samples for key in published(s)}
    assert result.stats["labels_dropped"] >= 50
    assert not any("hunter" in str(s.labels) for s in samples)


def assert_goroutines_labelled(result):
    many = {f"key{i}": "v" * (i + 1) for i in range(14)}
    assert_labels(result.having("main.bare"), {})
    assert_labels(result.having("main.few"), {"tenant": "acme", "route": "/cart"})
    assert_labels(result.having("main.many"), many)
    assert_labels(result.having("main.long"), {"tenant": "zed"})


@pytest.mark.parametrize("variant", ["plain", "pie"])
@pytest.mark.parametrize("version", VERSIONS)
def test_goroutines_have_their_pprof_labels(once_known, version, variant):
    assert_goroutines_labelled(once_known(build_go(version, variant, source="goroutines")))


def test_latest_go_has_labels(once_known):
    result = once_known(build_go(LATEST, "plain", source="goroutines"))

    assert_goroutines_labelled(result)
    assert "layout" not in result.stderr


def changed_go(folder, change):
    program = folder / "goroutines"
    program.write_bytes(change(build_go("1.19", "plain", source="goroutines").read_bytes()))
    program.chmod(0o755)
    return program


def test_unknown_release_of_go_gives_no_labels_and_a_warning(once_known, folder):
    program = changed_go(
        folder, lambda known: known.replace(b"go1.%d" % release("1.19"), b"go1.99")
    )
    result = once_known(program)

    assert_labels(result.having("main.few"), {})
    (warning,) = (line for line in result.stderr.splitlines() if "layout" in line)
    assert f"{program}, built with Go 1.99" in warning and warning.endswith("lacks labels")


def test_unknown_layout_of_go_gives_a_warning(once_known, folder):
    def move_end_of_types(known):
        """Go's record of the program starts with the address of its table."""
        table = known.index(b"\xf0\xff\xff\xff\0\0")
        word = known.rindex(struct.pack("<Q", load_address(known) + table)) + 36 * 8
        return known[:word] + struct.pack("<Q", 1 << 40) + known[word + 8 :]

    def load_address(known):
        (address,) = struct.unpack_from("<Q", known, 64 + 16)  # of the program headers
        return address - 64

    result = once_known(changed_go(folder, move_end_of_types))

    assert_goroutines_labelled(result)
    assert "so it lacks inlined calls and their lines" in result.stderr
