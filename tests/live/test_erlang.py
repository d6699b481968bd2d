"""Erlang and Elixir, read from real virtual machines that have no flag for profiling."""

import json
import re
import shutil
import signal
import subprocess
from pathlib import Path

import pytest

from support.dumps import dump, source_stack
from support.erlangs import (
    DEBIAN,
    debians_erlang,
    each_erlang,
    each_erlang_and_two_in_ci,
    is_whole,
    on_erlangs,
    scenes,
)
from support.frames import (
    breaks,
    check_agent_windows,
    check_shares,
    functions,
    inside,
    percent_named,
    source_frames,
)
from support.harness import STACKTAP, in_exec_or_exit, wait_until
from support.pprof import nanoseconds, share, total
from support.runtimes import needs

pytestmark = pytest.mark.names_only

SHARES = {"scenes:half/2": 50, "scenes:three_tenths/2": 30, "scenes:one_fifth/2": 20}


def check_tasks(result):
    check_shares(inside(result, "scenes:burn/1"), SHARES, is_whole)
    assert "warning" not in result.stderr and "[jit]" not in result.stderr


@each_erlang_and_two_in_ci
def test_known_shares(record, erlang):
    check_tasks(record("--", *erlang.scene("shares", 1.5)))


@on_erlangs(["29"], ["29"])
def test_stripped_machine_that_exports_nothing(record, folder, erlang):
    stripped = shutil.copy(erlang.machine, folder)
    subprocess.run(["strip", stripped], check=True)
    script = f'mount --bind {stripped} {erlang.machine}; exec "$@"'

    check_tasks(
        record("--", "unshare", "-m", "sh", "-ec", script, "sh", *erlang.scene("shares", 1.5))
    )


def as_told(stack):
    """A backtrace has no file for a place without a line."""
    return [[name, file if line else "", line] for name, file, line in stack]


def check_scene(samples, printed):
    """The scene prints the backtrace of the function that does its work."""
    expected = json.loads(printed)

    def is_right(sample):
        return is_whole(sample) and as_told(source_frames(sample))[: len(expected)] == expected

    hot = max(samples, key=lambda sample: sample.count)
    assert total(samples) > 200 and len(expected) >= 8
    assert share(samples, is_right) >= 98, str((breaks(samples), source_frames(hot), expected))


@each_erlang_and_two_in_ci
@pytest.mark.parametrize("options", [[], ["+JPperf", "true"]], ids=["plain", "frame-pointers"])
def test_names_files_and_lines_are_those_of_a_backtrace(record, erlang, options):
    result = record("--", *in_own_tmp(erlang.scene("names", 0.5, options=options)))

    check_scene(inside(result, "scenes:spin_until/1"), result.stdout)
    assert inside(result, "scenes:größe/1")


def in_own_tmp(command):
    """+JPperf writes its files there."""
    return ["unshare", "-m", "sh", "-ec", 'mount -t tmpfs none /tmp; exec "$@"', "sh", *command]


@each_erlang
@pytest.mark.parametrize("kind", ["bif", "dirty", "garbage"])
def test_built_in_functions_are_in_the_same_stack(record, erlang, kind):
    result = record("--", *erlang.scene("names", 1, kind))
    samples = inside(result, "scenes:repeat_until/2")

    check_scene(samples, result.stdout)
    assert (
        share(
            samples,
            lambda s: any(f.mapping for f in s.frames[s.names.index("scenes:repeat_until/2") :]),
        )
        > 50
    )


@pytest.fixture
def library(workload):
    flags = ["-shared", "-fPIC", "-I", DEBIAN.home / "usr/include"]
    return workload("nif", *flags, name="nif.so").with_suffix("")


@pytest.fixture(params=["in_c", "dirty"])
def nif(request):
    """The second one runs on a dirty scheduler."""
    return request.param


@each_erlang_and_two_in_ci
def test_nifs_are_in_the_same_stack(record, erlang, library, nif):
    result = record("--", *erlang.scene("sleep", 1, library, "spin", nif))

    check_scene(result.having("spin_in_c"), result.stdout)


@each_erlang
def test_no_caller_is_skipped_or_made_up(record, target, erlang):
    process = target.start(*erlang.scene("ladder"), stdout=subprocess.PIPE)
    assert process.stdout.readline() == b"ready\n"
    samples = inside(record("--pid", process.pid, "--max-samples", 3000), "scenes:climb/1")

    assert total(samples) > 2000 and share(samples, is_whole) >= 99, breaks(samples)
    for sample in filter(is_whole, samples):
        rungs = [
            int(found[1]) for name in functions(sample) if (found := re.search(r":rung(\d)", name))
        ]
        assert rungs == list(range(len(rungs))), source_frames(sample)


@each_erlang_and_two_in_ci
def test_running_machine_with_much_code(record, target, erlang):
    """Its code is in several mappings, which are gigabytes apart."""
    load = "[code:ensure_loaded(list_to_atom(Name)) || {Name, _, _} <- code:all_available()]"
    process = target.start(*erlang.scene("ladder", options=["-eval", load]), stdout=subprocess.PIPE)
    assert b"ready\n" in process.stdout
    result = record("--pid", process.pid, "--max-samples", 1000)
    samples = inside(result, "scenes:climb/1")

    assert total(samples) > 900 and share(samples, is_whole) >= 95, breaks(result.samples)


@each_erlang
def test_call_that_repeats_counts_once(record, erlang):
    samples = inside(record("--", *erlang.scene("deep", 0.5)), "scenes:spin_until/1")

    assert total(samples) > 200 and share(samples, is_whole) >= 95, breaks(samples)
    assert {functions(s).count("scenes:descend/2") for s in samples if is_whole(s)} == {2}


@each_erlang
def test_code_that_takes_other_codes_place_keeps_its_own_name(start, target, erlang):
    """stacktap is stopped for a while, so it reads some names after their modules have gone."""
    capture = start("--cgroup", target.path)
    target.start(*erlang.scene("reload", 1000))

    def wait_for_work(seconds):
        usage = target.path / "cpu.stat"
        wait_until(lambda: int(usage.read_text().split()[1]) > seconds * 1e6)

    wait_for_work(1)
    capture.process.send_signal(signal.SIGSTOP)
    wait_for_work(1.5)
    capture.process.send_signal(signal.SIGCONT)
    wait_for_work(3)
    result = capture.stop()
    jobs = [
        (int(found[1]), functions(s)[-1])
        for s in result.samples
        if (found := re.search(r"job_(\d+):run/1;[^;]*;scenes", ";".join(functions(s))))
    ]

    assert len({number for number, _ in jobs}) > 20
    assert [(number, leaf) for number, leaf in jobs if leaf != list(SHARES)[number % 3]] == []


@pytest.fixture
def sleeper(target, erlang, library, nif):
    """A virtual machine with a scheduler that sleeps in a NIF, and that NIF's callers."""
    command = erlang.scene("sleep", 1000, library, "sleep", nif)
    process = target.start(*command, stdout=subprocess.PIPE)
    told = json.loads(process.stdout.readline())
    threads = Path(f"/proc/{process.pid}/task")
    wait_until(lambda: any("nanosleep" in path.read_text() for path in threads.glob("*/wchan")))
    return process, told


@each_erlang
def test_dump_has_the_backtrace(cgroup, sleeper):
    process, told = sleeper
    (found,) = dump(cgroup, process.pid)

    assert told in [as_told(source_stack(stack))[: len(told)] for stack in found["stacks"]]


@each_erlang
@pytest.mark.parametrize("mode", ["off-cpu", "wall"])
def test_schedulers_that_sleep_throughout_are_whole(record, sleeper, mode):
    process, told = sleeper
    result = record("--mode", mode, "--pid", process.pid, "-d", "300ms")
    schedulers = [s for s in result.samples if re.search("sched|dirty|erts_d", s.labels["thread"])]
    same = [s for s in schedulers if as_told(source_frames(s))[: len(told)] == told]

    assert nanoseconds(same) > 250e6
    assert nanoseconds(filter(is_whole, schedulers)) > 0.99 * nanoseconds(schedulers), breaks(
        schedulers
    )


@pytest.fixture
def running(target, erlang):
    assert target.start(*erlang.scene("ladder"), stdout=subprocess.PIPE).stdout.readline()


@debians_erlang
def test_agent_names_frames_in_each_window(cgroup, folder, out, target, running):
    check_agent_windows(cgroup, folder, out, target, "scenes:rung1/1", is_whole)


@debians_erlang
def test_top_shows_functions(cgroup, target, running):
    assert "scenes:rung" in cgroup.run(STACKTAP, "top", "--cgroup", target.path, "-d", "1s").stdout


@debians_erlang
def test_another_users_machine_in_a_container(record, folder, erlang):
    """Its files are in a mount that only it sees, and its pid is 1."""
    (folder / "mount").mkdir()
    script = f"""mount -t tmpfs none {folder}/mount; cd {folder}/mount
        cp {erlang.machine} {scenes()}/* .; mount --bind beam.smp {erlang.machine}
        HOME=. exec setpriv --reuid 4321 --regid 4321 --clear-groups "$@" """

    check_tasks(
        record(
            "--",
            "unshare",
            "-mpf",
            "--mount-proc",
            "sh",
            "-ec",
            script,
            "sh",
            *erlang.scene("shares", 1.5),
        )
    )


@debians_erlang
@pytest.mark.parametrize("language", ["erlang", "native"])
def test_language_chooses_its_samples(record, erlang, language):
    result = record("--language", language, "--", *erlang.scene("shares", 0.3))

    assert total(result.samples) > 10
    assert (total(inside(result, "scenes:burn/1")) > 200) == (language == "erlang")


@debians_erlang
def test_other_version_gets_native_frames_and_one_warning(record, folder, erlang):
    (folder / "beam.smp").write_bytes(
        erlang.machine.read_bytes().replace(b"(Erlang/OTP 2", b"(Erlang/OTP 7")
    )
    (folder / "beam.smp").chmod(0o755)
    script = f'mount --bind {folder}/beam.smp {erlang.machine}; exec "$@"'
    result = record("--", "unshare", "-m", "sh", "-ec", script, "sh", *erlang.scene("shares", 0.3))
    (warning,) = (line for line in result.stderr.splitlines() if "warning" in line)

    assert "no Erlang frames" in warning and "not Erlang/OTP 25 to 29" in warning
    assert not any(map(functions, result.samples)) and "+JPperf" in result.stderr


@needs("elixir")
def test_elixir(record, folder):
    (folder / "shop.exs").write_text("""defmodule Shop.Cart do
          def total(count), do: Enum.reduce(1..count, 0, &price/2) + 1
          def price(item, sum), do: rem(sum * 31 + item, 1009)
        end
        Shop.Cart.total(100_000_000)""")
    samples = inside(record("--", "elixir", folder / "shop.exs"), "Elixir.Shop.Cart:price/2")
    callers = source_frames(max(samples, key=lambda sample: sample.count))[-3:]

    assert total(samples) > 50 and share(samples, is_whole) >= 98
    assert callers[0][::2] == ("Elixir.Shop.Cart:total/1", 2)
    assert callers[1][:2] == ("Elixir.Enum:reduce_range/5", "lib/enum.ex")


def compile_large_modules(erlang, folder, *options):
    """Some of the standard library's largest."""
    (library,) = erlang.home.glob("lib/stdlib-*")
    names = "erl_lint", "erl_parse", "dets", "dets_v9", "erl_eval", "erl_pp", "qlc", "qlc_pt"
    sources = [library / f"src/{name}.erl" for name in names]
    settings = [f"ERL_FLAGS={' '.join(options)}"] * bool(options)
    return [
        "env",
        *settings,
        erlang.tool("erlc"),
        "-I",
        library / "include",
        "-o",
        folder,
        *sources,
    ]


@each_erlang
@pytest.mark.slow
def test_compiler_is_whole_and_named(record, folder, erlang):
    result = record("--", *compile_large_modules(erlang, folder))
    samples = [sample for sample in result.samples if not in_exec_or_exit(sample)]

    assert total(samples) > 2000 and not result.lost and "warning" not in result.stderr
    assert share(samples, lambda s: any(name.startswith("beam_") for name in functions(s))) > 30
    assert share(samples, lambda s: not s.marker) >= 98, breaks(samples)
    assert percent_named(samples) >= 99


@each_erlang
@pytest.mark.slow
def test_compilers_names_agree_with_the_machines_own_perf_map(record, folder, erlang):
    (folder / "tmp").mkdir()
    command = compile_large_modules(erlang, "/tmp", "+JPperf", "true")
    script = f'mount --bind {folder}/tmp /tmp; exec "$@"'
    result = record("--", "unshare", "-m", "sh", "-ec", script, "sh", *command)
    samples = [sample for sample in result.samples if not in_exec_or_exit(sample)]
    lines = next(folder.glob("tmp/perf-*.map")).read_text().splitlines()
    known = {line.split(" ", 2)[2].removeprefix("$").replace("'", "") for line in lines}
    ours = {name for sample in samples for name in functions(sample)}

    assert share(samples, lambda s: not s.marker) >= 98, breaks(samples)
    assert "warning" not in result.stderr
    assert len(ours) > 1000 and not ours - known, sorted(ours - known)
