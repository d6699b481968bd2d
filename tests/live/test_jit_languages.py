"""JavaScript, WebAssembly and Java, named from perf maps where stacktap cannot read the runtime."""

import json
import re
import shutil
from pathlib import Path

import pytest

from support import wasm
from support.harness import reaches_entry
from support.jdks import debians_jdk
from support.nodes import SCRIPTS, SYSTEM, with_other_v8
from support.patching import patch
from support.pprof import share, total
from support.runtimes import require

pytestmark = pytest.mark.names_only

SCRIPT = SCRIPTS / "shares.js"
NAMES = wasm.SHARES
METHODS = ["Shares$Half.run", "Shares$ThreeTenths.run", "Shares$OneFifth.run"]
SECONDS = 2


def remove_maps(result):
    for pid in result.values("pid"):
        Path(f"/tmp/perf-{pid}.map").unlink(missing_ok=True)


def check_shares(result, spent):
    """Returns the samples in those functions, which have nearly all of the time that they claim."""
    samples = [s for s in result.samples if spent.keys() & s.names]
    seconds = sum(spent.values())

    assert sum(s.nanoseconds for s in samples) / 1e9 > 0.8 * seconds
    for (name, used), nominal in zip(spent.items(), (50, 30, 20), strict=True):
        assert 100 * used / seconds == pytest.approx(nominal, abs=3)
        found = share(samples, lambda s, name=name: name in s.names)
        assert found == pytest.approx(100 * used / seconds, abs=3), name
    return samples


@pytest.fixture
def unreadable(folder):
    """The start of a command in which node seems to have pointer compression."""
    require("node")
    patch(shutil.copy(SYSTEM.v8_file, folder / "patched"), "v8dbg_TaggedSize", 4)
    return with_other_v8(SYSTEM, folder / "patched")


def frames_named(result, name):
    return [frame for frame in result.profile.locations if frame.name == name]


@pytest.mark.parametrize("flag", ["--perf-basic-prof", "--perf-prof"])
def test_javascript(record, folder, unreadable, flag):
    shutil.copy(SCRIPTS / "work.js", folder)
    script = shutil.copy(SCRIPT, folder / "my shares.js")
    result = record("--", *unreadable, "node", flag, script, SECONDS, cwd=folder)
    remove_maps(result)
    samples = check_shares(result, json.loads(result.stdout))
    lines = SCRIPT.read_text().splitlines()

    assert share(samples, lambda s: reaches_entry(s) and not s.marker) >= 99
    assert result.stderr.count("warning") == result.stderr.count("no JavaScript frames") == 1
    for name in NAMES:
        frames = frames_named(result, name)
        line = lines.index(f"function {name}(rounds) {{") + 1
        assert {tuple(frame.chain) for frame in frames} == {((name, str(script), line),)}
        raw = re.compile(rf"\w+:[*+^']+{name} {re.escape(str(script))}:{line}(:\d+)?")
        assert all(raw.fullmatch(frame.system_name) for frame in frames)


def test_webassembly_in_a_container_that_has_ended(record, folder, unreadable):
    (folder / "shares.wasm").write_bytes(wasm.shares())
    shutil.copytree(SCRIPTS, folder, dirs_exist_ok=True)
    node = f"node --perf-basic-prof shares.js {SECONDS} shares.wasm"
    script = f"mount --bind . /tmp; cd /tmp; exec {node}"
    result = record("--", *unreadable, "unshare", "-mpf", "sh", "-ec", script, cwd=folder)
    samples = check_shares(result, json.loads(result.stdout))

    assert (folder / "perf-1.map").exists()
    assert share(samples, reaches_entry) >= 99
    for name in NAMES:
        raw = {frame.system_name for frame in frames_named(result, name)}
        assert all(text.endswith(("-liftoff", "-turbofan")) for text in raw)


def test_node_without_a_map_gets_a_hint(record, unreadable):
    result = record("--", *unreadable, "node", SCRIPT, 0.5)

    assert total(result.having("[jit]")) > 200
    assert share(result.having("[jit]"), reaches_entry) >= 97

    # V8 vouches for its own frames, but a builtin that is the leaf may have none.
    in_javascript = [s for s in result.samples if s.user[-1:] == ["[jit]"]]
    assert share(in_javascript, lambda s: not s.marker) >= 97
    assert "Run node with --perf-basic-prof" in result.stderr


MAP_AT_EXIT = ["-XX:+UnlockDiagnosticVMOptions", "-XX:+DumpPerfMapAtExit"]


@debians_jdk
def test_java_under_unwind_fp_is_named_from_its_map(record, jdk):
    """The kernel's own walk gives only addresses, so the JVM's frames cannot be read."""
    command = jdk.java("-XX:+PreserveFramePointer", *MAP_AT_EXIT, "Shares", SECONDS)
    result = record("--unwind", "fp", "--", *command)
    remove_maps(result)
    samples = check_shares(result, dict(zip(METHODS, json.loads(result.stdout), strict=True)))
    raw = {frame.system_name for frame in frames_named(result, METHODS[0])}

    assert raw == {"long Shares$Half.run(long, int)"}
    assert share(samples, lambda s: s.names[-2:-1] != ["[gap]"]) >= 99


@debians_jdk
def test_map_of_a_jvm_without_frame_pointers_closes_no_gap(record, jdk):
    """Its compiled methods leave the frame pointer alone, so the walk skips their callers."""
    result = record("--unwind", "fp", "--", *jdk.java(*MAP_AT_EXIT, "Shares", 0.5))
    remove_maps(result)
    samples = [s for s in result.samples if s.user and s.user[-1] in METHODS]

    assert total(samples) > 200
    assert all(s.marker for s in samples)


@debians_jdk
def test_java_that_is_not_read_gets_a_hint_and_is_not_passed_off_as_whole(record, jdk):
    result = record("--unwind", "fp", "--", *jdk.java("Shares", 0.5))
    samples = [s for s in result.samples if s.user[-1:] == ["[jit]"]]

    assert total(samples) > 200
    assert share(samples, lambda s: s.marker in ("[gap]", "[incomplete]")) >= 99
    assert "any --unwind but fp" in result.stderr


LINES = """int main(void) {
    volatile long count = 0;
    count += 1;
    for (count = 0; count < 400000000; count++) ;
    count += 2;
    return 0;
}
"""


def test_lines_of_llvms_jitdump(start, cgroup, folder):
    """LLVM adds 64 to each address of its lines, which is more than this function's length."""
    (folder / "lines.c").write_text(LINES)
    compile_it = ["clang", "-O1", "-g", "-S", "-emit-llvm", "lines.c"]
    assert cgroup.run(*compile_it, cwd=folder).returncode == 0
    command = ["env", f"JITDUMPDIR={folder}", require("lli"), "--jit-kind=mcjit", "lines.ll"]
    result = start("--symbols", "full", "--", *command, cwd=folder).finish()
    samples = [s for s in result.samples if s.names[-1:] == ["main"]]

    assert total(samples) >= 50
    assert share(samples, lambda s: s.frames[-1].chain[0][2] == 4) >= 95
