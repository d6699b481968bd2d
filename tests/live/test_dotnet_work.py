"""Real work in .NET: the C# compiler."""

import re
import struct

import pytest

from support.dotnets import SOURCES, each_dotnet, is_whole
from support.frames import breaks, functions, percent_named, source_frames
from support.harness import in_exec_or_exit, let_work
from support.pprof import share, total

pytestmark = [pytest.mark.names_only, pytest.mark.slow]

COPIES = 25


@pytest.fixture
def project(folder):
    """The compiler's arguments, for many copies of the workloads in namespaces of their own."""
    for number in range(COPIES):
        for source in SOURCES.glob("*.cs"):
            text = source.read_text().replace("namespace Shop", f"namespace Shop{number}")
            (folder / f"{number}{source.name}").write_text(text)
    return ["-unsafe", "-debug", "-t:library", f"-out:{folder}/out.dll", *folder.glob("*.cs")]


@each_dotnet
def test_stacks_are_whole_and_named(record, project, dotnet):
    result = record("--", *dotnet.csc(*project))
    samples = [sample for sample in result.samples if not in_exec_or_exit(sample)]

    assert total(samples) > 1000 and not result.lost and "warning" not in result.stderr
    assert share(samples, lambda s: any("CodeAnalysis" in name for name in functions(s))) > 40
    assert share(samples, is_whole) >= 98, breaks(samples)
    assert percent_named(samples) >= 99


@each_dotnet
def test_names_outlive_a_process_that_is_killed(start, target, project, dotnet):
    """So early in its run, nearly every sample has methods that are new."""
    capture = start("--cgroup", target.path)
    for _ in range(3):
        compiler = target.start(*dotnet.csc(*project))
        let_work([compiler.pid], 0.4)
        compiler.kill()
        compiler.wait()
    samples = capture.stop().samples

    assert total(samples) > 1000 and percent_named(samples) >= 99


def loaded_code(jitdump):
    """The names in a jitdump. Unlike the perf map, it also lists the precompiled methods."""
    at = 40
    while at + 56 < len(jitdump):
        kind, size = struct.unpack_from("=2I", jitdump, at)
        if kind == 0:
            yield jitdump[at + 56 : jitdump.index(0, at + 56)].decode()
        at += size


def plain_name(listed):
    """From "int [App] A.B+<>c[T]::<C>b__0(int)[Tier]", its type and the method that holds it."""
    text = listed
    while (shorter := re.sub(r"\[[^][]*\]|\([^()]*\)", "", text)) != text:
        text = shorter
    owner, _, method = text.rpartition("::")
    types = owner.split(" ")[-1].split("+")
    holder = re.match(r"<+([^>]*)>[bdg]", method) or re.match(r"<+([^>]*)>[bd]", types[-1])
    local = re.search(r">g__([^|]*)", f"{types[-1]} {method}")
    method = holder[1].replace("-", ".") if holder else method
    own = [types[0], *(name for name in types[1:] if not name.startswith("<"))]
    return ".".join([*own, method, *(local.groups() if local else ())])


@each_dotnet
def test_names_agree_with_the_runtimes_own_list(record, project, folder, dotnet):
    settings = ["DOTNET_PerfMapEnabled=1", f"DOTNET_PerfMapJitDumpPath={folder}"]
    result = record("--", *dotnet.csc(*project, settings=settings))
    samples = [sample for sample in result.samples if not in_exec_or_exit(sample)]
    listed = next(folder.glob("perf-*.map")).read_text().splitlines()
    listed += loaded_code(next(folder.glob("jit-*.dump")).read_bytes())
    known = set(map(plain_name, listed))
    frames = {frame[:2] for sample in samples for frame in source_frames(sample)}
    compilers = {name for name, file in frames if file.startswith("Microsoft.CodeAnalysis")}
    frameworks = {name for name, file in frames if file.startswith("System.")}

    assert share(samples, is_whole) >= 98 and "warning" not in result.stderr
    assert len(compilers) > 1000 and not compilers - known, sorted(compilers - known)

    # .NET 10 lists no precompiled method, and no version lists a precompiled call to C.
    if any("[PreJIT]" in name for name in listed):
        assert len(frameworks) > 100 and len(frameworks - known) < len(frameworks) / 100
