"""Which processes, files and functions `stacktap trace` takes, and which it refuses."""

import os
import shutil
import subprocess

import pytest

from support.agent import Control
from support.golang import build_go
from support.harness import STACKTAP, assert_one_line
from support.tracing import Server


@pytest.fixture
def attempt(cgroup):
    return lambda *arguments, **options: cgroup.run(STACKTAP, "trace", *arguments, **options)


@pytest.fixture
def library(workload):
    return workload("oddities", "-DLIBRARY", "-shared", "-fPIC", name="libodd.so")


def needing(workload, source, library, *flags):
    return workload(source, "-Wl,--no-as-needed", f"-L{library.parent}", "-lodd", *flags)


@pytest.fixture
def oddities(workload, library):
    return needing(workload, "oddities", library, f"-Wl,-rpath,$ORIGIN/../{library.parent.name}")


def code_of(server, program, function):
    symbols = subprocess.check_output(["nm", program], text=True).split()
    with open(f"/proc/{server.pid}/mem", "rb", buffering=0) as memory:
        memory.seek(int(symbols[symbols.index(function) - 2], 16))
        return memory.read(16)


@pytest.mark.parametrize("environment", [{}, {"STACKTAP_SINGLE_UPROBES": "1"}], ids=["", "single"])
def test_other_processes_get_no_probes_and_the_target_gets_its_code_back(
    trace, target, workload, environment
):
    program = workload("calls", "-no-pie", "-fno-pie", "-fno-plt")
    chosen, other = Server(target, program), Server(target, program)
    code = code_of(chosen, program, "t_leaf")
    tracing = trace("t_leaf", "-p", chosen.pid, env=os.environ | environment)
    other.ask(100)
    chosen.ask(7)
    assert code_of(other, program, "t_leaf") == code != code_of(chosen, program, "t_leaf")
    (chain,) = tracing.stop().samples
    assert chain.calls == 7 and chain.frames[0].file == str(program)
    labels = dict(pid=chosen.pid, tid=chosen.pid, process="calls", thread="calls", exe=str(program))
    assert chain.labels.items() >= labels.items()
    assert code_of(chosen, program, "t_leaf") == code


def test_a_commands_descendants_are_counted_and_nobody_else(trace, target, calls):
    other = Server(target, calls)
    script = f"read go; {calls} cost 3; {calls} cost 4; exit 9"
    tracing = trace(f"{calls}:t_leaf", "--", "sh", "-c", script, stdin=subprocess.PIPE)
    other.ask(100)
    profile = tracing.finish(status=9)
    assert sorted(chain.calls for chain in profile.samples) == [3, 4]
    assert [mapping.file for mapping in profile.mappings] == [str(calls)], "the shell has probes"


def test_samples_name_the_program_and_the_cgroup(trace, target, calls, folder):
    names = [str(folder / name) for name in ("first", "second")]
    shutil.copy(calls, names[0])
    os.link(*names)
    container = 32 * "c0"
    inner = target.child(f"docker-{container}.scope")
    script = f"{names[0]} cost 3; echo $$ >{inner.path}/cgroup.procs; exec {names[1]} cost 4"
    profile = trace(f"{names[0]}:t_leaf", "--", "sh", "-c", script).finish()
    first, second = sorted(profile.samples, key=lambda chain: chain.calls)
    assert [first.labels["exe"], second.labels["exe"]] == names
    assert second.labels["cgroup"] == inner.name
    assert second.labels["container_id"] == container != first.labels.get("container_id")


def test_it_ends_with_the_process_even_if_the_program_was_deleted(trace, target, calls, folder):
    server = Server(target, shutil.copy(calls, folder))
    (folder / "calls").unlink()
    tracing = trace("t_leaf", "-p", server.pid)
    server.ask(7)
    server.end()
    assert tracing.finish().calls() == {"t_leaf": 7}


def test_a_program_that_is_overwritten_in_place_loses_its_probes_first(trace, folder):
    """The new one has the middle of an instruction, or a constant, where the old one returns."""
    for name, body in (("old", ""), ("new", "volatile long x = 0x123456789abcdef;")):
        value = "x != 0x123456789abcdef" if body else "0"
        source = f"int main(void) {{ {body} return {value}; }}"
        command = ["gcc", "-O2", "-xc", "-", "-o", folder / name]
        subprocess.run(command, input=source, text=True, check=True)
    script = "./old && cp new old && ./old"
    profile = trace("./old:main", "--", "sh", "-c", script, cwd=folder).finish()
    assert profile.calls() == {"main": 1}
    assert f"{folder}/old is being opened for writing" in profile.stderr


def test_it_ends_after_the_duration(trace, target, calls):
    profile = trace("t_leaf", "-p", Server(target, calls).pid, "-d", "100ms").finish()
    assert not profile.samples and profile.duration >= 1e8


def test_a_profile_on_stdout_has_it_alone(attempt, calls):
    arguments = ["t_leaf", "--format", "folded", "-o", "-", "--user", "nobody"]
    outcome = attempt(*arguments, "--", calls, "cost", 3)
    assert (outcome.returncode, outcome.stdout) == (0, "calls;t_leaf 3\n")
    assert "3  t_leaf" in outcome.stderr


def test_a_library_is_found_by_name_or_path(trace, workload, library, oddities):
    for name in ("odd", "libodd.so", library):
        (chain,) = trace(f"{name}:real_*", "--", oddities).finish().samples
        assert (chain.calls, chain.frames[0].file) == (6, str(library))

    environment = os.environ | {"LD_LIBRARY_PATH": f"/nowhere:{library.parent}"}
    program = needing(workload, "oddities", library)
    assert trace("libodd:nap", "--", program, env=environment).finish().calls() == {"nap": 3}


def test_a_library_is_found_in_a_process(trace, target, workload, library):
    program = needing(workload, "calls", library, f"-Wl,-rpath,{library.parent}")
    profile = trace("libodd:nap", "-p", Server(target, program).pid).stop()
    assert profile.mappings[0].file == str(library)


def test_the_systems_libraries_are_found(attempt, calls):
    """Nothing matches, so nothing of the system's gets a probe."""
    outcome = attempt("libc:no_such_function", "--", calls)
    assert_one_line(outcome, 125, "/libc.so.6 matches 'no_such_function'")


def test_a_tail_call_into_another_file_is_timed_to_its_end(trace, oddities):
    assert trace("--timing", "odd:nap", "--", oddities).finish().seconds()["nap"] >= 3 * 0.02


@pytest.mark.parametrize(
    ("patterns", "chains"),
    [
        (["odd:*_name", "odd:second_name"], {"real_name": 6}),
        (["odd:second_name"], {"second_name": 6}),
        (["split"], {"split": 3, "split.constprop.0.isra.0": 3}),
        (["split*"], {"split": 3, "split;split.part.0": 3, "split.constprop.0.isra.0": 3}),
        (["shop::cart::add"], {"shop::cart::add": 3}),
        (["_ZN4shop*"], {"shop::cart::add": 3}),
        (["locked"], {"locked": 3}),
        (["with_label"], {"with_label": 3}),
    ],
)
def test_each_function_is_counted_once(trace, oddities, patterns, chains):
    assert trace(*patterns, "--", oddities).finish().calls() == chains


def test_all_of_a_program_can_be_traced_but_for_what_holds_data(trace, oddities):
    profile = trace("*", "--", oddities).finish()
    assert profile.calls()["_start;main;locked"] == 3
    assert "left out" in profile.stderr
    assert " 3  over [_Z4overi]\n" in profile.stdout and " 3  locked\n" in profile.stdout


@pytest.mark.parametrize(
    ("pattern", "words"),
    [
        ("absent*", ["no function", "'absent*'", "inlined"]),
        ("split.cold", ["no function"]),
        ("over(int)", ["leave out the parameters"]),
        ("with_table", ["with_table", "told from data"]),
        ("odd:picked", ["picked", "ifunc"]),
        ("libabsent:*", ["'libabsent'", "path"]),
        ("/nowhere/libodd.so:*", ["/nowhere/libodd.so", "No such file"]),
        ("/dev/null:*", ["/dev/null"]),
        (f"{__file__}:*", ["not a 64-bit ELF"]),
    ],
    ids=range(9),
)
def test_a_pattern_that_gives_nothing_to_trace_is_an_error(attempt, oddities, pattern, words):
    assert_one_line(attempt("main", pattern, "--", oddities), 125, *words)


def test_a_pattern_that_matches_too_much_is_an_error(attempt, folder):
    source = "".join(
        f".type f{i}, %function; f{i}: ret; .size f{i}, .-f{i}\n" for i in range(10001)
    )
    program = folder / "many"
    command = ["gcc", "-nostdlib", "-static", "-Wl,-e0", "-xassembler", "-", "-o", program]
    subprocess.run(command, input=source, text=True, check=True)
    assert_one_line(attempt("f*", "--", program), 125, "more than 10000", "narrow")
    environment = os.environ | {"STACKTAP_SINGLE_UPROBES": "1"}
    assert_one_line(attempt("f???", "--", program, env=environment), 125, "more than 256 probes")


def test_go_is_refused_and_goes_on_running(attempt, target, folder):
    running = target.start(shutil.copy(build_go("newest", "plain"), folder), 1000, "leaf")
    assert_one_line(attempt("main.*", "-p", running.pid), 1, "Go program", "stacktap record")
    assert running.poll() is None


def test_a_target_that_is_not_there(attempt, folder):
    assert_one_line(attempt("main", "-p", 2**22 + 1), 1, "no process")
    assert_one_line(attempt("main", "--", "no-such-command"), 127, "no-such-command")
    assert_one_line(attempt("main", "--", folder), 126, "Permission denied")


def test_a_record_refuses_timing(start, target, folder, cgroup):
    ctl = Control(folder / "control")
    recording = start("--cgroup", target.path, "--control", ctl.path)
    outcome = cgroup.run(STACKTAP, "ctl", "--control", ctl.path, "timing", "on")
    assert_one_line(outcome, 1, "stacktap trace")
    recording.stop()
