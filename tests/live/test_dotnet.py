""".NET, read from real runtimes that have no setting for profiling.

The settings that some tests give only choose a tier of the JIT.
"""

import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest

from support.dotnets import (
    SOURCES,
    Dotnet,
    each_dotnet,
    each_dotnet_and_two_in_ci,
    is_whole,
    newest_dotnet,
    scenes,
)
from support.dumps import dump, source_stack
from support.frames import (
    breaks,
    check_agent_windows,
    check_shares,
    functions,
    inside,
    source_frames,
)
from support.harness import STACKTAP, task_status, wait_until
from support.pprof import nanoseconds, share, total

pytestmark = pytest.mark.names_only

TASKS = ["Shop.Shares.Half", "Shop.Shares.ThreeTenths", "Shop.Shares.OneFifth"]
TIERS = {
    "tiered": [],
    "optimised": ["DOTNET_TieredCompilation=0"],
    "unoptimised": ["DOTNET_JITMinOpts=1"],
}


def check_tasks(result):
    spent = json.loads(result.stdout)
    expected = {name: 100 * used / sum(spent) for name, used in zip(TASKS, spent, strict=True)}

    assert list(expected.values()) == pytest.approx([50, 30, 20], abs=3)
    check_shares(inside(result, "Shop.Shares.Burn"), expected, is_whole)
    assert "warning" not in result.stderr and "[jit]" not in result.stderr


@each_dotnet_and_two_in_ci
def test_known_shares(record, dotnet):
    check_tasks(record("--", *dotnet.scene("shares", 1.5)))


def places(stack):
    """The files and lines that come from a PDB."""
    return [[file, line] for _, file, line in stack if line]


def check_scene(result):
    """The scene prints the runtime's own backtrace after its work."""
    samples = inside(result, "Shop.Work.Spin")
    expected = json.loads(result.stdout)

    def is_right(sample):
        stack = source_frames(sample)[: functions(sample).index("Shop.Work.SpinAndTell")]
        return is_whole(sample) and places(stack) == expected

    hot = max(samples, key=lambda sample: sample.count)
    assert total(samples) > 200 and len(expected) >= 12
    assert share(samples, is_right) >= 99, str(
        (
            [p for p in zip(places(source_frames(hot)), expected, strict=False) if p[0] != p[1]],
            breaks(samples),
        )
    )
    return hot


@each_dotnet_and_two_in_ci
def test_names_files_and_lines_are_those_of_a_backtrace(record, dotnet):
    hot = check_scene(record("--", *dotnet.scene("names", 0.5)))
    ours = [name for name, file, _ in source_frames(hot) if Path(file).parent == SOURCES]

    assert ours == [
        *("Shop.Program.Main", "Shop.Cart.Run", "Shop.Cart..ctor"),
        *("Shop.Cart.System.IDisposable.Dispose", *["Shop.Cart.LoadAsync"] * 2),
        *("Shop.Cart.Items", "Shop.Cart.Items.Count", *["Shop.Cart.get_Total"] * 2),
        *("Shop.Cart.Loop", "Shop.Cart.Finish", "Shop.Cart.Shelf`1.Größe"),
        *("Shop.Work.SpinAndTell", "Shop.Work.Spin"),
    ]
    assert {
        ("System.Linq.Enumerable.Single", "System.Linq.dll", 0),
        ("System.Collections.Generic.List`1.ForEach", "System.Private.CoreLib.dll", 0),
        ("lambda_method1", "[dynamic]", 0),
    } <= set(source_frames(hot))


@each_dotnet
@pytest.mark.parametrize(
    ("settings", "flags"),
    [(TIERS["optimised"], []), (["DOTNET_ReadyToRun=0"], []), ([], ["--unwind", "snapshot"])],
    ids=["optimised", "nothing-precompiled", "snapshots"],
)
def test_other_ways_give_that_backtrace_too(record, dotnet, settings, flags):
    check_scene(record(*flags, "--", *dotnet.scene("names", 0.5, settings=settings)))


@each_dotnet_and_two_in_ci
def test_precompiled_code_has_lines_if_it_has_a_pdb(record, target, folder, dotnet):
    copy = Dotnet(Path(shutil.copytree(dotnet.home, folder / "dotnet")))
    assert target.run(*dotnet.scene("pdb", 0, copy.framework / "System.Linq.dll")).returncode == 0
    hot = check_scene(record("--", *copy.scene("names", 0.5)))

    assert max(line for file, line in places(source_frames(hot)) if file == "/made/up.cs") > 10


@newest_dotnet
@pytest.mark.parametrize("fault", ["another build's", "cut short", "secret", "a pipe"])
def test_pdb_that_cannot_be_used_costs_only_the_lines(record, folder, dotnet, fault):
    shutil.copytree(scenes().parent, folder / "app")
    home = shutil.copytree(dotnet.home, folder / "dotnet")
    pdb = folder / "app/Scenes.pdb"
    data = pdb.read_bytes()
    start = int.from_bytes(data[data.index(b"#Pdb") - 8 :][:4], "little")
    if fault == "another build's":
        pdb.write_bytes(data[:start] + bytes([data[start] ^ 1]) + data[start + 1 :])
    elif fault == "cut short":
        pdb.write_bytes(data[: start + 40])
    elif fault == "secret":
        pdb.chmod(0o600)
    else:
        pdb.unlink()
        os.mkfifo(pdb)
    command = Dotnet(home).run(folder / "app/Scenes.dll", "shares", 0.3)
    result = record("--", "setpriv", "--reuid=4321", "--regid=4321", "--clear-groups", *command)
    frames = {frame for sample in inside(result, TASKS[0]) for frame in source_frames(sample)}

    assert (TASKS[0], "Scenes.dll", 0) in frames and not places(frames)


@each_dotnet
@pytest.mark.parametrize("tier", TIERS)
@pytest.mark.parametrize("throws", [0, 1])
def test_no_caller_is_skipped_in_prologues_epilogues_and_stubs(
    record, target, dotnet, tier, throws
):
    process = target.start(
        *dotnet.scene("ladder", throws, settings=TIERS[tier]), stdout=subprocess.PIPE
    )
    assert process.stdout.readline() == b"ready\n"
    result = record("--pid", process.pid, "--max-samples", 1500)
    samples = [s for s in result.samples if s.labels["tid"] == process.pid]

    assert total(samples) > 700 and share(samples, is_whole) >= 99, breaks(samples)
    assert share(samples, lambda s: "[unknown]" in s.names) < 0.5
    for sample in filter(is_whole, samples):
        rungs = [int(name[-1]) for name in functions(sample) if ".Rung" in name]

        # A handler is a function of its own, which its method or the runtime calls.
        rungs = rungs[:-1] if rungs[-1:] == [5] and 5 in rungs[:-1] else rungs
        assert functions(sample)[:2] == ["Shop.Program.Main", "Shop.Ladder.Run"], sample.user
        assert rungs == list(range(len(rungs))), sample.user


@each_dotnet_and_two_in_ci
def test_calls_into_c_and_back_are_in_one_stack(record, dotnet):
    samples = inside(record("--", *dotnet.scene("native", 0.3)), "Shop.Native.Compare")

    def is_in_order(sample):
        start, end = (sample.names.index(f"Shop.Native.{name}") for name in ("Run", "Compare"))
        return is_whole(sample) and any(
            "qsort" in f.name and "libc" in f.file for f in sample.frames[start:end]
        )

    assert total(samples) > 200 and share(samples, is_in_order) >= 99, breaks(samples)


@each_dotnet
@pytest.mark.parametrize("kind", ["dynamic", "plugins"])
@pytest.mark.parametrize("unwind", ["auto", "snapshot"])
def test_code_that_takes_other_codes_place_keeps_its_own_name(record, dotnet, kind, unwind):
    samples = inside(record("--unwind", unwind, "--", *dotnet.scene(kind, 1.5)), "Shop.Reuse.Pause")
    callers = [(s, s.names[s.names.index("Shop.Reuse.Pause") - 1].split(".")[-1]) for s in samples]
    named = [(sample, caller) for sample, caller in callers if not caller.startswith("[")]

    assert len({caller for _, caller in named}) > 20
    assert {
        (s.labels["thread"], caller) for s, caller in named if caller != s.labels["thread"]
    } == set()
    assert total(sample for sample, _ in named) > (0.9 if unwind == "auto" else 0.5) * total(
        samples
    )


@pytest.fixture
def sleeper(target, dotnet):
    """A process whose main thread sleeps, and that thread's own backtrace."""
    process = target.start(*dotnet.scene("sleep"), stdout=subprocess.PIPE)
    told = json.loads(process.stdout.readline())
    wait_until(
        lambda: (
            "futex" in Path(f"/proc/{process.pid}/wchan").read_text()
            and task_status(process.pid)[0] == "S"
        )
    )
    return process, told


@each_dotnet
def test_dump_has_the_backtrace(cgroup, sleeper):
    (process,) = dump(cgroup, sleeper[0].pid)

    assert sleeper[1] in [places(source_stack(stack))[:-1] for stack in process["stacks"]]


@each_dotnet
@pytest.mark.parametrize("mode", ["off-cpu", "wall"])
def test_thread_that_sleeps_throughout_has_its_backtrace(record, sleeper, mode):
    result = record("--mode", mode, "--pid", sleeper[0].pid, "-d", "300ms")
    same = [s for s in result.samples if places(source_frames(s))[:-1] == sleeper[1]]

    assert nanoseconds(filter(is_whole, same)) > 250e6


@pytest.fixture
def running(target, dotnet):
    process = target.start(*dotnet.scene("ladder"), stdout=subprocess.PIPE)
    assert process.stdout.readline() == b"ready\n"


@newest_dotnet
def test_agent_names_frames_in_each_window(cgroup, folder, out, target, running):
    check_agent_windows(cgroup, folder, out, target, "Shop.Ladder.Rung1", is_whole)


@newest_dotnet
def test_top_shows_methods(cgroup, target, running):
    assert (
        "Shop.Ladder.Rung"
        in cgroup.run(STACKTAP, "top", "--cgroup", target.path, "-d", "1s").stdout
    )


@newest_dotnet
def test_another_users_program_in_a_container(record, folder, dotnet):
    """Its files are in a mount that only it sees, and its pid is 1."""
    (folder / "mount").mkdir()
    script = f"""mount -t tmpfs none {folder}/mount; cd {folder}/mount
        mkdir net; mount --bind {dotnet.home} net; cp -r {scenes().parent} 'my äpp'
        exec setpriv --reuid 4321 --regid 4321 --clear-groups "$@" """
    command = Dotnet(Path("net")).run("my äpp/Scenes.dll", "shares", 1.5)
    result = record("--", "unshare", "-mpf", "--mount-proc", "sh", "-ec", script, "sh", *command)

    check_tasks(result)
    assert share(inside(result, TASKS[0]), lambda s: len(places(source_frames(s))) >= 4) > 99


@newest_dotnet
@pytest.mark.parametrize("language", ["dotnet", "native"])
def test_language_chooses_its_samples(record, dotnet, language):
    result = record("--language", language, "--", *dotnet.scene("shares", 0.3))

    assert total(result.samples) > 10
    assert (total(inside(result, "Shop.Shares.Burn")) > 200) == (language == "dotnet")


@newest_dotnet
def test_other_version_gets_native_frames_and_one_warning(record, folder, dotnet):
    copy = Dotnet(Path(shutil.copytree(dotnet.home, folder / "dotnet")))
    library = copy.framework / "libcoreclr.so"
    library.write_bytes(library.read_bytes().replace(b"@(#)Version 10", b"@(#)Version 77"))
    result = record("--", *copy.scene("shares", 0.3))
    (warning,) = (line for line in result.stderr.splitlines() if "warning" in line)

    assert "no .NET frames" in warning and "not .NET 8 to 10" in warning
    assert not any(map(functions, result.samples)) and "DOTNET_PerfMapEnabled=1" in result.stderr
