"""--mode heap on JVMs, whose allocations are sampled when a thread needs a new TLAB."""

import json
import subprocess

import pytest
from pytest import approx

from support.heaps import GO_TYPES, Allocator, allocated, of, one_line
from support.jdks import debians_jdk, each_jdk_and_two_in_ci
from support.pprof import total

pytestmark = pytest.mark.names_only

CLASSES = {"points": "Garbage$Point", "buffers": "byte[]", "tables": "java.lang.String[][]"}


def check_garbage(result, printed):
    for (method, name), expected in zip(CLASSES.items(), json.loads(printed), strict=True):
        samples = [s for s in of(result.samples, f"Garbage.{method}") if s.labels["class"] == name]
        assert allocated(samples) == approx(expected, rel=0.1), method
    assert result.stats["whole_percent"] >= 99 and "warning" not in result.stderr


@each_jdk_and_two_in_ci
def test_bytes_by_method_and_class_agree_with_the_jvms_count(start, target, jdk):
    program = Allocator(target, *jdk.java("-Xmx256m", "Garbage", 1500))
    capture = start("--mode", "heap", "--pid", program.pid)
    printed = program.work()
    result = capture.finish()

    check_garbage(result, printed)
    assert result.profile.sample_types == GO_TYPES[:2]
    assert total(of(result.samples, "Garbage.buffers")) == approx(1_500_000, rel=0.1)
    assert "The source for java is the JVM's TLAB refills." in result.stderr


@debians_jdk
@pytest.mark.parametrize("collector", ["Serial", "Z"])
def test_command_is_probed_as_it_starts(record, folder, jdk, collector):
    command = jdk.java(f"-XX:+Use{collector}GC", "-Xmx256m", "Garbage", 1500)
    with one_line(folder) as line:
        result = record("--mode", "heap", "--", *command, stdin=line)

    check_garbage(result, result.stdout.splitlines()[-1])
    assert result.profile.sample_types == GO_TYPES[:2]


@debians_jdk
def test_many_refills_are_sampled_and_keep_their_total(start, target, jdk):
    small = ["-XX:TLABSize=128k", "-XX:-ResizeTLAB", "-XX:+UseSerialGC"]
    program = Allocator(target, *jdk.java(*small, "Garbage", 4000))
    capture = start("--mode", "heap", "--pid", program.pid, "--max-slowdown", 100)
    expected = sum(json.loads(program.work()))

    assert allocated(capture.finish().samples) == approx(expected, rel=0.15)


@debians_jdk
def test_jvm_without_tlabs_is_left_alone(start, target, jdk):
    program = Allocator(target, *jdk.java("-XX:-UseTLAB", "Garbage", 100))
    capture = start("--mode", "heap", "--pid", program.pid)

    assert json.loads(program.work()) and "give it larger TLABs" in capture.finish(1).stderr


@debians_jdk
def test_stripped_jvm_is_named(start, target, jdk, folder):
    library = jdk.home / "lib" / "server" / "libjvm.so"
    subprocess.run(["strip", "-o", folder / "libjvm.so", library], check=True)
    script = f'mount --bind {folder}/libjvm.so {library}; exec "$@"'
    program = Allocator(target, "unshare", "-m", "sh", "-ec", script, "sh", *jdk.java("Garbage", 1))
    capture = start("--mode", "heap", "--cgroup", target.path)
    program.work()

    assert "libjvm.so: it lacks the symbols" in capture.stop().stderr
