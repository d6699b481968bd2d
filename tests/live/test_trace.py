"""`stacktap trace` counts exactly, however calls begin and end."""

import os
import random
import re
import shutil
import subprocess
import time
from collections import Counter

import pytest

from support.agent import Control
from support.harness import WORKLOADS
from support.reports import pprof_top
from support.tracing import Server, TraceProfile

MAX_DEPTH = 128

with_and_without_timing = pytest.mark.parametrize("timing", [[], ["--timing"]], ids=["", "timing"])


@pytest.mark.slow
def test_a_million_calls_over_four_threads(trace, calls):
    profile = trace("t_*", "--", calls, "loops", 2500).finish()
    each = {"t_outer": 1, "t_outer;t_inner": 2500, "t_outer;t_inner;t_leaf": 250_000}
    tids = {chain.labels["tid"] for chain in profile.samples}
    assert [profile.calls(tid=tid) for tid in tids] == 4 * [each]
    assert profile.sample_types == ["calls/count"]
    assert " ".join(profile.stdout.split()[2:]) == "1000000 t_leaf 10000 t_inner 4 t_outer"


def seconds(text):
    number, unit = re.fullmatch(r"([\d.]+)(ns|us|ms|s)", text).groups()
    return float(number) * {"ns": 1e-9, "us": 1e-6, "ms": 1e-3, "s": 1}[unit]


def test_self_times_agree_with_the_workloads_own_clock(trace, calls, folder):
    tracing = trace("--timing", "t_*", "-o", folder / "a.html", "--", calls, "times")
    profile = tracing.finish()
    own, titles, *rows = profile.stdout.split("\n\n")[0].splitlines()
    top, middle, bottom = map(float, own.split())
    assert profile.sample_types == ["calls/count", "self/nanoseconds"]
    assert profile.seconds() == pytest.approx(
        {"t_top": top, "t_top;t_middle": middle, "t_top;t_middle;t_bottom": bottom}, rel=0.1
    )

    expected = {
        "t_top": (1, top, top + middle + bottom),
        "t_middle": (2, middle, middle + bottom),
        "t_bottom": (2, bottom, bottom),
    }
    table = {name: cells for *cells, name in map(str.split, rows)}
    by_pprof = pprof_top(tracing.path)[1]
    assert titles.split() == ["calls", "self", "total", "mean", "function"]
    assert table.keys() == expected.keys()
    for name, (count, self_time, total) in expected.items():
        assert int(table[name][0]) == count
        times = pytest.approx([self_time, total, total / count], rel=0.1)
        assert [seconds(cell) for cell in table[name][1:]] == times
        assert by_pprof[name] == pytest.approx((self_time * 1e9, total * 1e9), rel=0.1)

        histogram = profile.stdout.split(f"Latency of {name}:\n")[1].split("\n\n")[0]
        buckets = [line.split() for line in histogram.splitlines()]
        assert sum(int(bucket[3]) for bucket in buckets) == count
        assert 0.9 * seconds(buckets[0][0]) < total / count < 1.1 * seconds(buckets[-1][2])
    assert (folder / "a.html").read_text().lower().startswith("<!doctype html>")


JUMPS = {
    "t_to_traced": 1,
    "t_to_traced;t_leaf": 1,
    "t_to_untraced": 1,
    "t_to_untraced;t_leaf": 1,
    "t_to_pointer": 1,
    "t_to_pointer;t_leaf": 1,
    "t_to_library": 1,
    "t_to_library;t_compare": 1,
    "t_loop": 1,
    "t_switch": 1,
    "t_switch;t_leaf": 1,
    "t_to_getpid": 2,
    "t_leaf": 2,
}

# What one round of each scene does.
SCENES = {
    "jumps": JUMPS,
    "signals": {
        "t_raise": 1,
        "t_raise;t_handler": 2,
        "t_raise;t_handler;t_leaf": 2,
        "t_raise;t_leaf": 1,
    },
    "leaps": {"t_doomed": 1, "t_doomed;t_leap": 1, "t_leaf": 1},
    "exits": {"t_quit": 1, "t_quit;t_leaf": 1},
    "forks": {
        "t_fork": 1,
        "t_fork;t_leaf": 2,
        "t_recurse": 1,
        "t_recurse;t_recurse": 1,
        "t_leaf": 1,
    },
}


def rounds_of(scene, rounds):
    return {chain: count * rounds for chain, count in SCENES[scene].items()}


@with_and_without_timing
@pytest.mark.parametrize("scene", SCENES)
def test_chains_are_those_of_the_source(trace, calls, scene, timing):
    assert trace(*timing, "t_*", "--", calls, scene, 20).finish().calls() == rounds_of(scene, 20)


@pytest.mark.parametrize(
    ("compiler", "flags"), [("gcc", ["-no-pie", "-fno-pie", "-fno-plt"]), ("clang", ["-Os"])]
)
def test_tail_calls_as_other_builds_make_them(trace, workload, compiler, flags):
    program = workload("calls", *flags, compiler=compiler)
    assert trace("t_*", "--", program, "jumps", 20).finish().calls() == rounds_of("jumps", 20)


def test_probes_can_be_set_one_by_one_as_on_older_kernels(trace, calls):
    environment = os.environ | {"STACKTAP_SINGLE_UPROBES": "1"}
    profile = trace("t_doomed", "t_lea?", "--", calls, "leaps", 20, env=environment).finish()
    assert profile.calls() == rounds_of("leaps", 20)


def test_a_program_that_switches_stacks_lives_and_has_its_calls_counted(trace, calls):
    profile = trace("--timing", "t_yield", "--", calls, "coroutines", 500).finish()
    assert sum(profile.calls().values()) == 1000


def test_threads_that_have_ended_take_no_room(trace, calls):
    assert trace("t_quit", "--", calls, "exits", 4200).finish().calls() == {"t_quit": 4200}


@with_and_without_timing
def test_calls_past_the_depth_limit_are_counted_as_truncated(trace, calls, timing):
    profile = trace(*timing, "t_*", "--", calls, "recursion", 1000).finish()
    whole = {";".join(["t_recurse"] * depth): 1 for depth in range(1, MAX_DEPTH + 1)}
    assert profile.calls() == whole | {"[truncated];t_recurse": 1000 - MAX_DEPTH, "t_leaf": 1}
    assert f"{1000 - MAX_DEPTH} calls were more than {MAX_DEPTH} deep" in profile.stderr


def test_chains_without_room_are_counted_as_lost(trace, calls):
    profile = trace("--max-stacks", 100, "--label", "a=b", "t_*", "--", calls, "tree", 10).finish()
    counts = profile.calls(a="b")
    lost = sum(counts.pop(f"[lost];{name}") for name in ("t_left", "t_right"))
    assert list(counts.values()) == 100 * [1] and lost == 1023 - 100
    assert profile.stdout.split()[2:] == ["512", "t_left", "511", "t_right"]
    assert f"lost: {lost} of 1023 calls" in profile.comments and "--max-stacks" in profile.stderr


def test_exceptions_pass_through_traced_functions(trace, folder):
    program = folder / "throws"
    subprocess.run(["g++", "-O2", "-o", program, WORKLOADS / "throws.cc"], check=True)
    for timing in ([], ["--timing"]):
        assert trace(*timing, "*shop::*", "--", program).finish().calls() == {
            "shop::order<int>": 100,
            "shop::order<int>;shop::pay": 100,
            "shop::order<int>;shop::Basket::~Basket": 100,
            "shop::sweep": 100,
        }


def random_program(seed):
    """C source in which each function calls later ones, and the chains that this makes."""
    rng = random.Random(seed)
    names = [f"{rng.choice('ttu')}_{i}" for i in range(24)] + ["t_last"]
    callees = {name: rng.choices(names[i + 1 :], k=2) for i, name in enumerate(names[:-1])}
    callees["t_last"] = []

    def call(name):
        by_pointer = name[0] == "t" and rng.random() < 0.4
        return f"(pointer = {name}, pointer)();" if by_pointer else f"{name}();"

    source = "static void (*volatile pointer)(void); static volatile int sink;\n"
    for name in reversed(names):
        body = " ".join(map(call, callees[name])) + rng.choice(["", "", "sink++;"])
        source += f"__attribute__((noinline)) void {name}(void) {{ sink++; {body} }}\n"
    source += f"int main(void) {{ {' '.join(map(call, names))} return 0; }}\n"

    chains = Counter()

    def run(name, chain):
        if name[0] == "t":
            chain = (*chain, name)
            chains[";".join(chain)] += 1
        for callee in callees[name]:
            run(callee, chain)

    for name in names:
        run(name, ())
    return source, chains


@pytest.mark.parametrize(
    ("seed", "build"), list(enumerate(["gcc -O0", "gcc -O2", "gcc -Os -static", "clang -O2"]))
)
def test_random_programs(trace, folder, seed, build):
    source, chains = random_program(seed)
    program = folder / "random"
    command = [*build.split(), "-fno-inline", "-xc", "-", "-o", program]
    subprocess.run(command, input=source, text=True, check=True)
    assert trace("t_*", "--", program).finish().calls() == chains


def test_a_call_that_began_before_is_not_seen_and_one_that_goes_on_has_its_time(
    trace, target, calls
):
    server = Server(target, calls)
    before = time.monotonic()
    tracing = trace("--timing", "t_serve", "t_leaf", "-p", server.pid)
    server.ask(7)
    server.ask("r")
    server.ask(5)
    start = time.monotonic()
    time.sleep(0.2)
    waited = time.monotonic() - start
    profile = tracing.stop()
    assert profile.calls() == {"t_leaf": 7, "t_serve": 1, "t_serve;t_leaf": 5}
    assert waited <= profile.seconds()["t_serve"] <= time.monotonic() - before
    assert re.search(r" -  t_serve\n", profile.stdout)
    server.ask(1)
    server.end()


def test_ctl_steers_it_while_the_target_runs(trace, target, calls, folder):
    server = Server(target, calls)
    ctl = Control(folder / "control")
    tracing = trace("t_*", "-p", server.pid, "--control", ctl.path, "--label", "phase=cold")

    def snapshot():
        ctl("snapshot", "-o", folder / "snapshot")
        return TraceProfile((folder / "snapshot").read_bytes())

    assert ctl.status().items() >= {"collecting": True, "has_data": False, "calls": 0}.items()
    server.ask(10)
    ctl("pause")
    server.ask("r")
    server.ask(100)
    assert ctl.status().items() >= {"paused": True, "timing": False, "calls": 10}.items()
    ctl("resume")
    server.ask(3)
    assert snapshot().calls(phase="cold") == {"t_leaf": 10, "t_serve;t_leaf": 3}
    assert snapshot().sample_types == ["calls/count"]

    ctl("timing", "on")
    server.ask(2)
    ctl("timing", "off")
    timed = snapshot().seconds()
    server.ask(2)
    assert timed.keys() == {"t_serve", "t_serve;t_leaf"} and snapshot().seconds() == timed

    ctl("clear")
    assert not snapshot().samples
    before = time.monotonic()
    ctl("timing", "on")
    server.ask(4)
    ctl("label", "phase=warm")
    server.ask(6)
    ctl("stop")
    profile = tracing.finish()
    assert profile.calls(phase="cold") == {"t_serve;t_leaf": 4}
    assert profile.calls(phase="warm") == {"t_serve;t_leaf": 6}
    assert 0 < sum(profile.seconds().values()) <= time.monotonic() - before
    histogram = profile.stdout.split("Latency of t_leaf:\n")[1].splitlines()
    assert sum(int(line.split()[3]) for line in histogram) == 10
    server.end()


@pytest.mark.parametrize("by_cgroup", [False, True], ids=["pids", "cgroup"])
def test_several_processes_and_programs(trace, cgroup, target, calls, folder, by_cgroup):
    """One of them runs a copy of the program, and the shell has none of the functions."""
    chosen = [Server(target, program) for program in (calls, calls, shutil.copy(calls, folder))]
    shell, other = target.start("sh", stdin=subprocess.PIPE), Server(cgroup.child("other"), calls)
    pids = ",".join(str(each.pid) for each in [*chosen, shell])
    tracing = trace("t_leaf", *(["--cgroup", target.path] if by_cgroup else ["-p", pids]))
    late = Server(target, calls)
    for count, server in enumerate([*chosen, late, other], 1):
        server.ask(count)
        server.end()
    shell.communicate()
    profile = tracing.stop() if by_cgroup else tracing.finish()

    expected = {server.pid: count for count, server in enumerate(chosen + [late] * by_cgroup, 1)}
    assert {
        pid: profile.calls(pid=pid)["t_leaf"] for pid in {s.labels["pid"] for s in profile.samples}
    } == expected
