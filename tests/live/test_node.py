"""JavaScript and WebAssembly, read from real Node.js processes that have no flag for profiling.

The options that some tests give only choose a compiler or a heap size.
"""

import json
import os
import re
import shutil
import socket
import subprocess
from pathlib import Path

import pytest

from support import wasm
from support.frames import (
    breaks,
    check_agent_windows,
    check_shares,
    functions,
    inside,
    percent_named,
    source_frames,
)
from support.harness import PATIENCE, STACKTAP, let_work, wait_until
from support.nodes import (
    NODES,
    SCRIPTS,
    each_node,
    each_node_and_two_in_ci,
    is_whole,
    line_of,
    newest_node,
    on_nodes,
    profiled_stacks,
    systems_node,
    with_other_v8,
)
from support.patching import patch
from support.pprof import nanoseconds, share, total

pytestmark = pytest.mark.names_only


@pytest.fixture
def record(start):
    """A script exits only once stacktap has caught up with it, however busy the machine is."""

    def run(*arguments, **options):
        environment = os.environ | {"NODE_OPTIONS": f'--require "{SCRIPTS}/linger.js"'}
        ours, theirs = socket.socketpair()
        with ours:
            with theirs:
                capture = start(*arguments, stdin=theirs, env=environment, **options)
            ours.settimeout(PATIENCE)
            while ours.recv(1):
                capture.catch_up()
                ours.send(b"\n")
        return capture.finish()

    return run


def start_until_ready(target, node, *words):
    process = target.start(*node.run(*words), stdout=subprocess.PIPE)
    assert process.stdout.readline() == b"ready\n"
    return process


def check_known_shares(result, names=wasm.SHARES):
    spent = list(json.loads(result.stdout).values())
    expected = {name: 100 * used / sum(spent) for name, used in zip(names, spent, strict=True)}

    assert list(expected.values()) == pytest.approx([50, 30, 20], abs=3)
    check_shares(inside(result, "burn"), expected, is_whole)
    assert "warning" not in result.stderr and "[jit]" not in result.stderr


@each_node_and_two_in_ci
def test_known_shares(record, node):
    result = record("--", *node.run("shares.js", 2))
    check_known_shares(result)

    hot = max(inside(result, "half"), key=lambda sample: sample.count)
    file = str(SCRIPTS / "shares.js")
    assert functions(hot)[-3:] == ["(anonymous shares.js:1)", "burn", "half"]
    assert source_frames(hot)[-1] == ("half", file, line_of("shares.js", "function half") + 2)
    assert not any(frame.system_name for frame in hot.frames if not frame.mapping)


@each_node_and_two_in_ci
def test_known_shares_in_webassembly(record, folder, node):
    (folder / "shares.wasm").write_bytes(wasm.shares(name="größe"))
    result = record("--", *node.run("shares.js", 2, folder / "shares.wasm"))

    check_known_shares(result)
    assert {source_frames(s)[-1] for s in inside(result, "half")} == {
        ("half", "wasm://wasm/größe", 0)
    }


@each_node
def test_webassembly_without_names_is_named_by_index(record, folder, node):
    (folder / "shares.wasm").write_bytes(wasm.shares(has_names=False))
    result = record("--", *node.run("--liftoff-only", "shares.js", 1.5, folder / "shares.wasm"))

    check_known_shares(result, [f"wasm-function[{index}]" for index in range(3)])


@each_node
@pytest.mark.alone
def test_scripts_that_run_for_half_a_second_are_named(start, node):
    script = 'for _ in 1 2 3; do "$@"; done'
    result = start("--", "sh", "-c", script, "sh", *node.run("shares.js", 0.4)).finish()
    samples = inside(result, "burn")

    assert len({sample.labels["pid"] for sample in samples}) == 3
    assert total(samples) > 900 and share(samples, is_whole) >= 99
    assert percent_named(result.samples) >= 99


TIERS = {
    "interpreted": ["--no-opt", "--no-sparkplug", "--no-maglev"],
    "baseline": ["--always-sparkplug", "--no-opt", "--no-maglev"],
    "optimised": ["--no-turbo-inlining", "--no-maglev"],
    "inlined": ["--no-maglev"],
}


def is_whole_in_v8(sample):
    """At these rates, the first samples outrun the building of tables for the C++ above that."""
    return "Builtins_JSEntry" in sample.names and not {"[gap]", "[unknown]"} & {*sample.names}


@pytest.fixture
def climb(record, target, node):
    """A stack that is not marked must have every rung up to its leaf, each once."""

    def check(words, *flags):
        process = start_until_ready(target, node, *words)
        let_work([process.pid], 0.2)
        result = record("--pid", process.pid, "--max-samples", 2500, *flags)
        samples = [s for s in result.samples if any("rung" in name for name in functions(s))]

        assert total(samples) > 1000
        assert share(samples, is_whole_in_v8) >= 98, breaks(samples)
        assert percent_named(samples) >= 99.9
        for sample in filter(is_whole_in_v8, samples):
            rungs = [int(name[-1]) for name in functions(sample) if "rung" in name]
            assert rungs == list(range(len(rungs))), ";".join(sample.with_inlined)
        return result

    return check


@each_node
@pytest.mark.parametrize("tier", TIERS)
def test_no_caller_is_skipped_in_prologues_epilogues_and_builtins(climb, tier):
    climb([*TIERS[tier], "ladder.js"], "-F", 1999)


@on_nodes(["24", "26"])
def test_no_caller_is_skipped_in_the_middle_tier(climb):
    climb(["--no-turbofan", "--no-maglev-inlining", "ladder.js"], "-F", 1999)


@each_node
@pytest.mark.parametrize("options", [["--liftoff-only"], []], ids=["baseline", "optimised"])
def test_no_caller_is_skipped_in_webassembly(climb, folder, options):
    (folder / "ladder.wasm").write_bytes(wasm.ladder())

    assert inside(climb([*options, "ladder.js", folder / "ladder.wasm"], "-F", 1999), "rung4")


@each_node
def test_snapshots_give_the_same_stacks(climb):
    result = climb([*TIERS["optimised"], "ladder.js"], "--unwind", "snapshot", "-F", 1999)

    assert result.stats["unwound"]["kernel"] == 0


def places(sample):
    return [[file, line] for _, file, line in source_frames(sample)]


def check_places(record, node, *options):
    """The scene's last call prints V8's backtrace in place of the work."""
    result = record("--", *node.run(*options, "scenes.js", "names", 0.5))
    expected = json.loads(result.stdout)
    samples = inside(result, "spin")

    def is_right(sample):
        return is_whole(sample) and places(sample)[:-1] == expected

    others = [(s.count, s.marker, s.user[-3:], places(s)[-3:]) for s in samples if not is_right(s)]

    assert total(samples) > 100 and len(expected) > 20
    assert share(samples, is_right) >= 99, str(others)
    return samples


@each_node_and_two_in_ci
@pytest.mark.parametrize("tier", ["interpreted", "baseline"])
def test_files_and_lines_are_those_of_a_backtrace(record, node, tier):
    check_places(record, node, *TIERS[tier])


def has_inlined_calls(sample):
    return any(len(frame.chain) > 1 for frame in sample.frames if not frame.mapping)


@each_node
def test_inlined_calls_are_those_of_a_backtrace(record, node):
    options = ["--no-maglev", "--no-concurrent-recompilation"]
    options += [
        "--interrupt-budget=1000" if node.version < 22 else "--invocation-count-for-turbofan=9"
    ]

    assert share(check_places(record, node, *options), has_inlined_calls) > 50


@newest_node
def test_inlined_calls_of_the_middle_tier_are_those_of_a_backtrace(record, node):
    options = ["--no-turbofan", "--no-concurrent-recompilation", "--invocation-count-for-maglev=60"]

    assert share(check_places(record, node, *options), has_inlined_calls) > 20


@each_node
def test_functions_are_named_as_by_v8s_own_profiler(record, folder, node):
    options = ["--no-maglev", "--cpu-prof", f"--cpu-prof-dir={folder}", "--cpu-prof-name=profile"]
    result = record("--", *node.run(*options, "scenes.js", "names", 0.3))
    stack, _ = max(profiled_stacks(folder / "profile"), key=lambda pair: pair[1])
    hot = max(inside(result, "spin"), key=lambda sample: sample.count)
    names = [name for name, file, _ in source_frames(hot) if file != "<anonymous>"]

    assert names == [name for name, _ in stack]
    assert {"Cart", "#secret", "make", "get price", "shop.till.open"} <= set(names)
    assert "\N{MATHEMATICAL SCRIPT CAPITAL A}größe" in names


@each_node
def test_inlined_functions_have_their_shares(record, node):
    """The loops are far shorter than a period, so it takes many samples to rule out chance."""
    result = record("-F", 3999, "--", *node.run("--no-maglev", "scenes.js", "inlined", 2))
    samples = inside(result, "allThree")

    assert share(samples, lambda s: s.user[-1] == "allThree") > 90
    check_shares(samples, dict(zip(wasm.SHARES, (50, 30, 20), strict=True)), is_whole)


@each_node_and_two_in_ci
def test_regular_expressions_are_named_by_their_source(record, node):
    samples = inside(record("--", *node.run("scenes.js", "regexp", 0.5)), "match")

    assert total(samples) > 200 and share(samples, is_whole) >= 99
    assert share(samples, lambda s: r"RegExp: ^(?:[a-z]+ )+\d$" in s.names) > 90


@each_node
def test_collector_is_under_the_function_that_allocates(record, node):
    result = record("--", *node.run("scenes.js", "garbage", 2))
    samples = [s for s in result.having("v8::internal::Heap::CollectGarbage") if functions(s)]

    assert total(samples) > 50
    assert share(samples, lambda s: is_whole(s) and "repeat" in functions(s)) >= 95
    assert percent_named(samples) >= 99


@each_node
def test_add_on_in_both_directions(record, workload, node):
    library = workload("node_addon", "-shared", "-fPIC", name="calls.node")
    result = record("--", *node.run("scenes.js", "addon", 0.5, library))
    chain = ["repeat", "call_c", "spin_in_c", "calledFromC", "spin"]

    for leaf, expected in ("spin_in_c", chain[:3]), ("spin", chain[:2] + chain[3:]):
        samples = [sample for sample in result.samples if leaf in sample.with_inlined]

        def is_right(sample, expected=expected):
            return is_whole(sample) and [n for n in sample.with_inlined if n in chain] == expected

        assert total(samples) > 20 and share(samples, is_right) >= 99


@each_node
def test_worker_threads(record, node):
    result = record("--", *node.run("scenes.js", "workers", 1))
    samples = inside(result, "spin")

    assert share(samples, is_whole) >= 99 and percent_named(samples) >= 99
    assert {(s.labels["tid"] != s.labels["pid"]) for s in samples} == {True}
    assert len({s.labels["tid"] for s in inside(result, "left") + inside(result, "right")}) == 2
    assert min(total(inside(result, name)) for name in ("left", "right")) > 100


def count_made_scripts(result):
    """Checks that each has the name, the file and the line that its callers expect."""
    named = set()
    for sample in result.samples:
        calls = source_frames(sample)
        made = [call for call in calls if re.match(r"made\d|inner\d", call[0])]
        for name, file, line in made:
            number = int(name[-7:])
            callers = [n for n, _, _ in calls if re.match(r"first\d|second\d", n)]
            assert set(callers) <= {f"first{number % 7}", f"second{number % 11}"}, calls
            assert (file, line) == (f"script{number}.js", number % 5 + 1), calls
            assert name[-7:] == made[0][0][-7:], calls
            named.add(number)
    return len(named)


SMALL_HEAP = ["--max-old-space-size=16", "--max-semi-space-size=1", "--no-compilation-cache"]


@pytest.mark.slow
@on_nodes(NODES, in_ci=[])
def test_scripts_that_take_each_others_place_keep_their_own_names(record, target, node):
    process = target.start(*node.run(*SMALL_HEAP, "churn.js", 1000))
    result = record("--pid", process.pid, "-F", 3999, "--max-samples", 100_000)

    assert total(result.samples) == 100_000 and count_made_scripts(result) > 1000
    assert total(result.having("v8::internal::Heap::MarkCompact")) > 100


@each_node
@pytest.mark.parametrize("unwind", ["auto", "snapshot"])
def test_moved_functions_and_dropped_bytecode_give_no_wrong_name(record, node, unwind):
    options = [*SMALL_HEAP, "--compact-on-every-full-gc", "--stress-flush-code"]
    result = record("--unwind", unwind, "--", *node.run(*options, "churn.js", 1.5))

    assert count_made_scripts(result) > 50


@each_node
@pytest.mark.parametrize("mode", ["off-cpu", "wall"])
def test_blocked_thread_has_the_stack_of_its_backtrace(record, target, node, mode):
    process = start_until_ready(target, node, "scenes.js", "blocked", 1000)
    expected = json.loads(process.stdout.readline())
    wait_until(lambda: "futex" in Path(f"/proc/{process.pid}/wchan").read_text())
    samples = inside(record("--mode", mode, "--pid", process.pid, "-d", "500ms"), "nap")

    assert nanoseconds(s for s in samples if is_whole(s) and places(s)[:-1] == expected) > 400e6


@each_node
def test_event_loop_that_sleeps_throughout(record, target, node):
    process = start_until_ready(target, node, "scenes.js", "idle", 1000)
    result = record("--mode", "wall", "--tid", process.pid, "-d", "500ms")

    assert nanoseconds(filter(is_whole, result.having("uv_run"))) > 400e6


@pytest.fixture
def running(target, node):
    return start_until_ready(target, node, "scenes.js", "announced", 1000)


@newest_node
def test_agent_names_frames_in_each_window(cgroup, folder, out, target, running):
    check_agent_windows(cgroup, folder, out, target, "spin", is_whole)


@systems_node
def test_top_shows_functions(cgroup, target, running):
    assert "spin" in cgroup.run(STACKTAP, "top", "--cgroup", target.path, "-d", "1s").stdout


@on_nodes(["24", "26"])
def test_process_goes_by_its_programs_name(record, target, workload, running):
    thread = Path(f"/proc/{running.pid}/comm").read_text().strip()
    other = target.start(workload("twin"), 1000)
    flags = ["--cgroup", target.path, "--max-samples", 100]

    assert thread.endswith("MainThread")
    for name in "node", thread:
        result = record(*flags, "--comm", name)
        assert (result.values("pid"), result.values("process")) == ({running.pid}, {"node"})
        assert thread in result.values("thread")
    assert record(*flags, "--exclude-comm", "node").values("pid") == {other.pid}


@systems_node
@pytest.mark.parametrize("language", ["javascript", "wasm", "jit", "native"])
def test_language_chooses_its_samples(record, folder, node, language):
    (folder / "shares.wasm").write_bytes(wasm.shares())
    script = '"$@"; "$@" shares.wasm'
    command = ["sh", "-c", script, "sh", *node.run("shares.js", 0.3)]
    result = record("--language", language, "--", *command, cwd=folder)
    files = {source_frames(sample)[-1][1] for sample in inside(result, "half")}
    both = {str(SCRIPTS / "shares.js"), "wasm://wasm/"}

    assert total(result.samples) > 5
    assert files == {"wasm": {"wasm://wasm/"}, "native": set()}.get(language, both)


@each_node
def test_stripped_build_has_named_builtins(record, folder, node):
    subprocess.run(["strip", "-o", folder / "stripped", node.v8_file], check=True)
    command = node.run(*TIERS["baseline"], "scenes.js", "names", 0.3)
    samples = inside(record("--", *with_other_v8(node, folder / "stripped"), *command), "spin")
    builtins = {"Builtins_JSEntry", "Builtins_ArrayMap", "Builtins_GeneratorPrototypeNext"}

    assert total(samples) > 100
    assert share(samples, lambda s: is_whole(s) and builtins <= set(s.names)) >= 99


@newest_node
def test_another_users_renamed_node_in_a_container(record, folder, node):
    """Its files are in a mount that only it sees, and its pid is 1."""
    (folder / "mount").mkdir()
    script = f"""mount -t tmpfs none {folder}/mount; cd {folder}/mount
        mkdir lib bin; mount --bind {node.v8_file.parent} lib; cp {SCRIPTS}/*.js .
        cp {node.program} bin/shop; NODE_OPTIONS='--require ./linger.js'
        exec setpriv --reuid 4321 --regid 4321 --clear-groups bin/shop shares.js 1.5"""

    check_known_shares(record("--", "unshare", "-mpf", "--mount-proc", "sh", "-ec", script))


@systems_node
def test_renamed_program_whose_builtins_are_copied(record, folder, node):
    """V8 maps its builtins again if it can open its own file, and else it copies them."""
    shutil.copy(node.program, folder / "shop")
    script = 'exec 3<shop; rm shop; exec /proc/self/fd/3 "$@"'
    command = node.run(*TIERS["baseline"], "scenes.js", "names", 0.5)[1:]
    samples = inside(record("--", "sh", "-ec", script, "sh", *command, cwd=folder), "spin")

    assert total(samples) > 100
    assert share(samples, lambda s: is_whole(s) and "Builtins_ArrayMap" in s.names) >= 99


@newest_node
@pytest.mark.parametrize(
    ("symbol", "value"), [("v8dbg_TaggedSize", 4), ("v8dbg_type_Script__SCRIPT_TYPE", 0)]
)
def test_other_build_gets_native_frames_and_one_warning(record, folder, node, symbol, value):
    patch(shutil.copy(node.v8_file, folder / "patched"), symbol, value)
    command = ["sh", "-ec", '"$@"; "$@"', "sh", *node.run("shares.js", 0.2)]
    result = record("--", *with_other_v8(node, folder / "patched"), *command)

    assert result.stderr.count("no JavaScript frames") == 1
    assert "it is a V8 with pointer compression, or without" in result.stderr
    assert total(result.having("[jit]")) > 200 and not any(map(functions, result.samples))


@newest_node
def test_unknown_version_gets_one_warning(start, target, folder, node):
    """V8 checks its version as it starts, so the file is changed afterwards, where it is read."""
    copy = shutil.copy(node.v8_file, folder / "patched")
    command = [*with_other_v8(node, copy), *node.run("scenes.js", "announced", 1000)]
    processes = [target.start(*command, stdout=subprocess.PIPE) for _ in range(2)]
    assert [process.stdout.readline() for process in processes] == [b"ready\n"] * 2
    patch(copy, "_ZN2v88internal7Version6minor_E", 99)
    capture = start("--cgroup", target.path)
    wait_until(lambda: "no JavaScript frames" in capture.stderr)
    let_work([process.pid for process in processes], 0.2)
    result = capture.stop()

    assert result.stderr.count("it is not the V8 of Node.js 18") == 1
    assert total(result.having("[jit]")) > 100 and not any(map(functions, result.samples))


@each_node
def test_flags_for_a_perf_map_do_no_harm(record, folder, node):
    flags = ["--perf-basic-prof", "--perf-prof", "--interpreted-frames-native-stack"]
    script = 'mount --bind . /tmp; exec "$@"'
    command = ["unshare", "-m", "sh", "-ec", script, "sh", *node.run(*flags, "shares.js", 1.5)]

    check_known_shares(record("--", *command, cwd=folder))
