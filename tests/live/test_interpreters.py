"""PHP, Ruby and Perl frames, from real interpreters, with their JITs off and on."""

import array
import json
import os
import random
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from support.dumps import dump, source_stack
from support.frames import breaks, check_agent_windows, check_shares, functions, source_frames
from support.harness import PATIENCE, in_exec_or_exit, let_work, task_status, wait_until
from support.interpreters import (
    BUILDS,
    DEBIANS,
    EVERY,
    each_interpreter,
    each_language,
    is_whole,
    on_interpreters,
    read_stack,
    scene_of,
    start_scenes,
    up_to_stop,
)
from support.patching import patch
from support.pprof import share, total
from support.runtimes import require

pytestmark = pytest.mark.names_only

SCOPES = {"php": "", "ruby": "Object#", "perl": "main::"}


@pytest.fixture
def run_met(start, target, interpreter):
    """Records a command of an interpreter that stacktap has met. Returns its samples and output."""

    def run(command, flags=(), warm_up=None):
        capture = start("--cgroup", target.path, *flags)
        for _ in range(2):
            assert target.run(*warm_up or interpreter.run("shares", 0.05)).returncode == 0
            capture.catch_up()
        earlier = {process.pid for process in target.started}
        outcome = target.run(*command)
        assert outcome.returncode == 0 and "Warning" not in outcome.stdout, outcome
        result = capture.stop()
        assert "warning" not in result.stderr
        samples = [s for s in result.samples if s.labels["pid"] not in earlier]
        return [s for s in samples if not in_exec_or_exit(s)], outcome.stdout

    return run


def expected_shares(interpreter):
    shares = {"half": 50, "three_tenths": 30, "one_fifth": 20}
    return {SCOPES[interpreter.language] + name: percent for name, percent in shares.items()}


def in_shares(samples, interpreter):
    """Leaves out the start of the interpreter, which can take a fifth of the time."""
    return [
        s
        for s in samples
        if any(f == str(interpreter.script("shares")) for _, f, _ in source_frames(s))
    ]


@each_interpreter
def test_known_shares(run_met, interpreter):
    samples, printed = run_met(interpreter.run("shares", 1.5))

    assert json.loads(printed) == bool(interpreter.jit)
    assert share(samples, is_whole) >= 99, breaks(samples)
    assert sum(s.nanoseconds for s in in_shares(samples, interpreter)) / 1e9 > 0.8 * 1.5
    check_shares(in_shares(samples, interpreter), expected_shares(interpreter), is_whole)


def check_scenes(interpreter, samples, printed):
    told = [interpreter.as_told(read_stack(line)) for line in printed.splitlines()]
    samples = [s for s in samples if any(re.search(r"\bspin$", name) for name in functions(s))]
    found = [interpreter.as_told(scene_of(sample)) for sample in samples if is_whole(sample)]

    assert len(told) >= 15 and total(samples) > 15 * len(told)
    assert [stack for stack in told if stack not in found] == [], breaks(samples)
    assert share(samples, lambda s: is_whole(s) and interpreter.as_told(scene_of(s)) in told) >= 99
    return samples


@each_interpreter
def test_stacks_are_whole_and_agree_with_the_languages_backtrace(run_met, interpreter):
    samples = check_scenes(interpreter, *run_met(interpreter.run("scenes")))

    # C code in another file calls back, and so lies between these two functions.
    outer, library, inner = {
        "php": ("xml_parse", "libxml2", "{closure"),
        "ruby": ("generate", "generator.so", "Shop::Cart#to_json"),
        "perl": ("main::in_callback", "Util.so", "main::__ANON__"),
    }[interpreter.language]
    called_back = [s for s in samples if any(library in f.file for f in s.frames)]

    def is_in_place(sample):
        text = ";".join(f"@{f.file}" if f.mapping else f.name for f in sample.frames)
        return re.search(f"{outer}(;@[^;]*)+{library}[^;]*(;@[^;]*)*;[^;]*{re.escape(inner)}", text)

    assert total(called_back) > 15 and share(called_back, is_in_place) >= 97


@each_interpreter
def test_threads_that_sleep_throughout_have_their_backtraces(record, target, interpreter):
    told = start_scenes(target, interpreter)
    wait_until(lambda: all(task_status(pid)[0] == "S" for pid in told))
    result = record("--mode", "off-cpu", "--cgroup", target.path, "-d", "50ms")
    samples = [sample for sample in result.samples if scene_of(sample)]

    assert len(told) >= 15 and "warning" not in result.stderr
    assert {s.labels["pid"]: interpreter.as_told(scene_of(s)) for s in samples} == {
        pid: interpreter.as_told(stack) for pid, stack in told.items()
    }
    assert all(map(is_whole, samples)), breaks(samples)


@on_interpreters(BUILDS, "ruby", in_ci={"ruby-debian"})
def test_ruby_methods_have_their_classes_in_every_version(run_met, interpreter):
    samples, _ = run_met(interpreter.run("scenes"))
    names = {name for sample in samples for name, _, _ in scene_of(sample)}

    assert names >= {
        *("Shop::Cart.open", "Shop::Cart#total", "block (2 levels) in Shop::Cart#total"),
        *("Shop::Priced#price", "Shop::Cart#<<", "Shop::Cart#größe", "block in <class:Cart>"),
        *("Shop.descend", "Shop::Late#run", "run", "Array#each", "Enumerable#each_with_index"),
    }


@on_interpreters([each for each in EVERY if not each.jit])
def test_the_running_line_is_the_leafs(run_met, interpreter):
    """The second line of the loop does three times the work of the first."""
    work = "$v = ($v * 31 + 7) % 1009; "
    body = f"\n{work * 10}\n{work * 30}\n"
    command = interpreter.evaluate(
        php=f"$v = 1; for ($i = 0; $i < 1200000; $i++) {{ {body} }}",
        ruby=f"v = i = 1; while (i += 1) < 600000 do {body.replace('$', '')} end",
        perl=f"my $v = 1; for (1 .. 300000) {{ {body} }}",
    )
    samples = [s for s in run_met(command)[0] if [f[2] for f in source_frames(s)] in ([2], [3])]

    assert total(samples) > 100
    assert 60 < share(samples, lambda s: source_frames(s)[0][2] == 3) < 90
    assert share(samples, lambda s: not s.frames[-1].mapping) > 50


# The JIT of Debian's Ruby 3.1 leaves this loop to the interpreter.
@on_interpreters([each for each in EVERY if each.jit and str(each) != "ruby-debian-yjit"])
def test_a_leaf_in_the_jits_code_has_the_line_that_defines_it(run_met, interpreter, folder):
    """Such code saves its line only for a call, so the saved one would be that of hrtime()."""
    (folder / "script").write_text(
        {
            "php": """<?php
                function spin() {
                    $v = hrtime(true) % 7;
                    for ($i = 0; $i < 100000; $i++) $v = ($v * 31 + 7) & 1023;
                    return $v;
                }
                for ($end = hrtime(true) + 5e8; hrtime(true) < $end;) spin();""",
            "ruby": """def hrtime = Process.clock_gettime(Process::CLOCK_MONOTONIC)
                def spin
                    v = i = hrtime.to_i & 7
                    v += 3 while (i += 1) < 100000
                end
                start = hrtime
                spin while hrtime < start + 0.5""",
        }[interpreter.language]
    )
    samples, _ = run_met([*interpreter.command, folder / "script"])
    samples = [s for s in samples if s.user[-1].endswith("spin")]

    assert total(samples) > 100
    assert share(samples, lambda s: source_frames(s)[-1][1:] == (str(folder / "script"), 2)) > 95


@each_language
def test_the_first_sample_of_a_running_program_has_its_frames(record, target, interpreter):
    disk = subprocess.check_output(["stat", "-fc", "%T", interpreter.program], text=True)
    if disk.strip() in ("overlayfs", "btrfs"):
        pytest.skip("stat() does not give the device that the kernel knows the file by")
    command = interpreter.evaluate(
        php='echo "\\n"; while (true) $i = 1;',
        ruby="puts; $stdout.flush; i = 1 while true",
        perl='$| = 1; print "\\n"; $i = 1 while 1',
    )
    process = target.start(*command, stdout=subprocess.PIPE)
    process.stdout.readline()
    let_work([process.pid], 0.02)
    samples = record("-p", process.pid, "--max-samples", 50).samples

    assert total(samples) == 50 and all(map(functions, samples)), breaks(samples)


@on_interpreters([each for each in EVERY if each.build == "debian"])
def test_code_that_takes_the_place_of_other_code_keeps_its_own_name(run_met, interpreter):
    """Each function is made in a file of its number, and says in the thread's name that it runs."""
    command = interpreter.evaluate(
        php="""function spin() { for ($t = hrtime(true) + 4e6; hrtime(true) < $t;); }
            for ($n = 100; $n < 200; $n++) {
                file_put_contents('/proc/self/comm', $n);
                eval(str_repeat("\\n", $n) . '(function () { spin(); })();');
            }""",
        ruby="""def spin(last = Time.now + 0.004) = (1 while Time.now < last)
            100.upto(199) do |n|
                File.write('/proc/self/comm', n)
                eval("def f#{n} = spin; f#{n}; undef f#{n}", binding, "#{n}.rb", n)
                GC.start
            end""",
        perl="""use Time::HiRes 'time'; sub spin { my $t = time + 0.004; 1 while time < $t }
            for my $n (100 .. 199) {
                open my $comm, '>', '/proc/self/comm'; syswrite $comm, $n;
                eval "\\n#line $n $n.pl\\nsub f$n { spin() } f$n(); delete \\$::{f$n}";
            }""",
    )
    samples = [
        s for s in run_met(command)[0] if SCOPES[interpreter.language] + "spin" in functions(s)
    ]

    assert total(samples) > 150
    for sample in samples:
        number = int(sample.labels["thread"])
        name, file, line = source_frames(sample)[
            functions(sample).index(SCOPES[interpreter.language] + "spin") - 1
        ]
        if interpreter.language == "php":
            assert "{closure" in name and line == number + 1
        else:
            assert name.endswith(f"f{number}") and (file[:3], line) == (str(number), number)


@each_language
def test_in_a_container(run_met, interpreter, folder):
    """The program is a file that only its own mount namespace has, and its pid is 1."""
    (folder / "bin").mkdir()
    script = f"""mount -t tmpfs none {folder}/bin; cp "$0" {folder}/bin/renamed
        exec {folder}/bin/renamed "$@" """
    contained = ["unshare", "--mount", "--pid", "--fork", "sh", "-ec", script]
    samples, _ = run_met([*contained, *interpreter.run("shares", 1.5)])

    check_shares(in_shares(samples, interpreter), expected_shares(interpreter), is_whole)


@each_interpreter
def test_program_that_was_running_before(start, target, interpreter):
    process = target.start(*interpreter.run("shares", PATIENCE))
    wait_until(lambda: int(task_status(process.pid)[11]) > 30)
    result = start("-p", process.pid, "--max-samples", 1000, prefix=["nice", "-n", -20]).finish()
    half = SCOPES[interpreter.language] + "half"

    assert all(half in functions(s) or s.marker for s in result.samples)
    assert share(result.samples, is_whole) >= 97, breaks(result.samples)


@each_language
@pytest.mark.parametrize("mode", ["off-cpu", "wall"])
def test_waits_that_end(run_met, interpreter, mode):
    command = interpreter.evaluate(
        php="function nap() { usleep(10000); }\nfor ($i = 0; $i < 20; $i++) nap();",
        ruby="def nap = sleep(0.01)\n20.times { nap }",
        perl="sub nap { select undef, undef, undef, 0.01 }\nnap() for 1 .. 20",
    )
    samples, _ = run_met(command, ["--mode", mode], warm_up=command)
    nap = SCOPES[interpreter.language] + "nap"
    naps = [s for s in samples if (nap, 1) in [f[::2] for f in source_frames(s)] and is_whole(s)]

    assert sum(s.nanoseconds for s in naps) / 1e9 > 0.15


@each_language
def test_dump(cgroup, target, interpreter):
    told = start_scenes(target, interpreter)
    wait_until(lambda: all(task_status(pid)[0] == "S" for pid in told))
    found = {
        process["pid"]: interpreter.as_told(scene)
        for process in dump(cgroup, "--cgroup", target.path)
        for stack in process["stacks"]
        if (scene := up_to_stop(source_stack(stack)))
    }

    assert found == {pid: interpreter.as_told(stack) for pid, stack in told.items()}


@each_language
def test_agent(cgroup, folder, out, target, interpreter):
    target.start(*interpreter.run("shares", PATIENCE))

    check_agent_windows(
        cgroup, folder, out, target, SCOPES[interpreter.language] + "half", is_whole
    )


def test_language_chooses_samples(start, target):
    captures = {name: start("--cgroup", target.path, "--language", name) for name in DEBIANS}
    for seconds in (0.05, 0.2):
        for interpreter in DEBIANS.values():
            target.run(*interpreter.run("shares", seconds))
        for capture in captures.values():
            capture.catch_up()

    for name, capture in captures.items():
        result = capture.stop()
        files = {file for sample in result.samples for _, file, _ in source_frames(sample)}
        assert {Path(file).parent.name for file in files if "/shares." in file} == {name}
        assert total(result.having(SCOPES[name] + "half")) > 50


def disguise(interpreter, copy):
    """Copies the file that has the interpreter, and changes its version. Returns the original.

    Ruby would not start with another version, so it loses an export instead.
    """
    libraries = subprocess.check_output(["ldd", interpreter.program], text=True)
    found = re.search(rf"(/\S*lib{interpreter.language}\S*)", libraries)
    original = Path(found[1]).resolve() if found else interpreter.program
    shutil.copy(original, copy)
    if interpreter.language == "perl":
        patch(copy, "PL_version", b"\x63")
    else:
        changed = copy.read_bytes().replace(b"API202", b"API209")
        copy.write_bytes(changed.replace(b"ruby_vm_at_exit", b"ruby_vm_at_quit"))
    return original


@each_language
def test_unknown_version_gets_native_stacks_and_one_warning(start, target, folder, interpreter):
    original = disguise(interpreter, folder / "copy")
    bind = f'mount --bind {folder}/copy {original}; exec "$@"'
    capture = start("--cgroup", target.path)
    outcome = target.run("unshare", "-m", "sh", "-ec", bind, "sh", *interpreter.run("shares", 0.5))
    result = capture.stop()
    (warning,) = [line for line in result.stderr.splitlines() if "warning" in line]

    assert f"no {interpreter.language} frames" in warning.lower() and "it is " in warning
    assert outcome.returncode == 0 and not any(map(source_frames, result.samples))
    assert share(result.samples, is_whole) >= 95


@on_interpreters(DEBIANS.values(), "php")
def test_compiled_regular_expression_is_under_its_call(run_met, interpreter):
    php = """for ($t = hrtime(true) + 5e8; hrtime(true) < $t;)
        preg_match('/(a|b)+[0-9]/', str_repeat('ab', 700) . '-1');"""
    samples, _ = run_met(interpreter.evaluate(php=php))
    samples = [sample for sample in samples if functions(sample) == ["{main}", "preg_match"]]

    assert total(samples) > 100 and share(samples, lambda s: "pcre2_jit" in s.user[-1]) > 80
    assert share(samples, is_whole) >= 99, breaks(samples)


@on_interpreters(DEBIANS.values(), "ruby")
def test_summary_does_not_miss_the_symbols_of_what_only_starts_the_interpreter(record, interpreter):
    result = record("--", *interpreter.run("shares", 1))

    assert result.stats["unnamed"][str(interpreter.program)] > 0.8 * total(result.samples)
    found = re.search(rf"Symbols are missing for {interpreter.program} \(in (\d+)%", result.stderr)
    assert not found or int(found[1]) < 20


@each_language
def test_corrupt_memory_costs_only_the_interpreters_frames(record, target, interpreter):
    """Each round fills the heap and the variables of a stopped process with random words."""
    process = target.start(
        *interpreter.run("scenes", 0), stdin=subprocess.PIPE, stdout=subprocess.PIPE
    )
    told, chance = read_stack(process.stdout.readline()), random.Random(1)
    wait_until(lambda: task_status(process.pid)[0] == "S")
    maps = Path(f"/proc/{process.pid}/maps").read_text()
    ranges = re.findall(r"(?m)^(\w+)-(\w+) rw-p.* 0 +(?:\[heap\])?$", maps)
    ranges = [(int(start, 16), int(end, 16)) for start, end in ranges]
    scenes = []
    with open(f"/proc/{process.pid}/mem", "r+b", buffering=0) as memory:
        for every in 10**9, 1000, 100, 10, 1:
            for start, end in ranges:
                size = min(end - start, 8 << 20)
                words = array.array("Q", os.pread(memory.fileno(), size, start))
                for at in range(every - 1, len(words), every):
                    words[at] = words[at] and chance.choice(words)
                os.pwrite(memory.fileno(), words, start)
            (sample,) = record(
                "--mode", "off-cpu", "-p", process.pid, "--tid", process.pid, "-d", "20ms"
            ).samples
            scenes.append(scene_of(sample))
            assert "__libc_start_main" in sample.names and "read" in sample.user[-1]

    assert interpreter.as_told(scenes[0]) == interpreter.as_told(told)
    assert not scenes[-1] and sample.marker == "[incomplete]"


@pytest.mark.parametrize(
    ("title", "command"),
    [
        ("Lua", ["lua5.4", "-e", "while os.clock() < 0.3 do end"]),
        ("LuaJIT", ["luajit", "-e", "while os.clock() < 0.3 do end"]),
        ("PyPy", ["pypy3", "-Bc", "import time\nwhile time.process_time() < 0.3: pass"]),
    ],
)
def test_summary_names_a_runtime_that_is_not_read(record, title, command):
    result = record("--", require(command[0]), *command[1:])
    (line,) = [line for line in result.stderr.splitlines() if "does not read" in line]

    assert int(re.match(rf"{title} is in (\d+)% of samples", line)[1]) > 50
    assert ("LUAJIT_USE_PERFTOOLS" in line) == (title == "LuaJIT")
    assert not re.search(r"Symbols are missing for \S*(lua|pypy)", result.stderr)
