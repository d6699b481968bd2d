"""JavaScript, WebAssembly and Java, named from the perf maps of the real node and java."""

import json
import re
import shutil
from pathlib import Path

import pytest

from support.harness import WORKLOADS, reaches_entry
from support.jdks import debians_jdk
from support.pprof import share, total
from support.runtimes import require

pytestmark = pytest.mark.names_only

SCRIPT = WORKLOADS / "shares.js"
NAMES = ["half", "three_tenths", "one_fifth"]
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


def frames_named(result, name):
    return [frame for frame in result.profile.locations if frame.name == name]


@pytest.mark.parametrize("flag", ["--perf-basic-prof", "--perf-prof"])
def test_javascript(record, folder, flag):
    script = shutil.copy(SCRIPT, folder / "my shares.js")
    result = record("--", require("node"), flag, script, SECONDS, cwd=folder)
    remove_maps(result)
    samples = check_shares(result, json.loads(result.stdout))
    lines = SCRIPT.read_text().splitlines()

    assert share(samples, lambda s: reaches_entry(s) and not s.marker) >= 99
    assert "warning" not in result.stderr
    for name in NAMES:
        frames = frames_named(result, name)
        line = lines.index(f"function {name}(rounds) {{") + 1
        assert {tuple(frame.chain) for frame in frames} == {((name, str(script), line),)}
        raw = re.compile(rf"\w+:[*+^']+{name} {re.escape(str(script))}:{line}(:\d+)?")
        assert all(raw.fullmatch(frame.system_name) for frame in frames)


def wasm_module():
    """Exports NAMES, each of which goes round a loop as often as its argument says."""

    def sized(data):
        assert len(data) < 128
        return bytes([len(data)]) + data

    def listed(items):
        return bytes([len(items)]) + b"".join(items)

    def body(step):
        square_and_add = b"\x20\x01\x20\x01\x6c\x41" + bytes([step]) + b"\x6a\x21\x01"
        count_down = b"\x20\x00\x41\x01\x6b\x22\x00\x0d\x00"
        return sized(b"\x01\x01\x7f\x03\x40" + square_and_add + count_down + b"\x0b\x20\x01\x0b")

    named = [(bytes([index]), sized(name.encode())) for index, name in enumerate(NAMES)]
    sections = {
        1: listed([b"\x60\x01\x7f\x01\x7f"]),
        3: listed([b"\x00"] * 3),
        7: listed([name + b"\x00" + index for index, name in named]),
        10: listed([body(step) for step in (1, 3, 5)]),
        0: sized(b"name") + b"\x01" + sized(listed([index + name for index, name in named])),
    }
    return b"\0asm\1\0\0\0" + b"".join(bytes([n]) + sized(data) for n, data in sections.items())


def test_webassembly_in_a_container_that_has_ended(record, folder):
    (folder / "shares.wasm").write_bytes(wasm_module())
    shutil.copy(SCRIPT, folder)
    node = f"{require('node')} --perf-basic-prof shares.js {SECONDS} shares.wasm"
    script = f"mount --bind . /tmp; cd /tmp; exec {node}"
    result = record("--", "unshare", "-mpf", "sh", "-ec", script, cwd=folder)
    samples = check_shares(result, json.loads(result.stdout))

    assert (folder / "perf-1.map").exists()
    assert share(samples, reaches_entry) >= 99
    for name in NAMES:
        raw = {frame.system_name for frame in frames_named(result, name)}
        assert all(text.endswith(("-liftoff", "-turbofan")) for text in raw)


def test_node_without_a_map_gets_a_hint(record):
    result = record("--", require("node"), SCRIPT, 0.5)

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
