"""Wrong usage gets one line and no file, with or without privileges."""

import os
import re
import subprocess

import pytest

from support.harness import ROOT, STACKTAP, assert_one_line


@pytest.fixture
def stacktap(tmp_path):
    def run(*arguments):
        command = [STACKTAP, *arguments]
        outcome = subprocess.run(command, capture_output=True, text=True, cwd=tmp_path, timeout=60)
        assert not os.listdir(tmp_path)
        return outcome

    return run


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("", ["no command"]),
        ("recrod", ["recrod"]),
        ("doctor now", ["now"]),
        ("dump", ["needs a target"]),
        ("dump shop", ["--pid", "shop"]),
        ("dump 1 --format pprof", ["--format", "json"]),
        ("dump 1 --mode cpu", ["--mode"]),
        ("trace -p 1", ["no pattern"]),
        ("trace main", ["-p PID", "command"]),
        ("trace main -p 1 -- true", ["either"]),
        ("trace main --", ["no command"]),
        ("trace main -p 1,,2", ["--pid"]),
        ("trace main -p 1 --cgroup /", ["either"]),
        ("trace libc: -p 1", ["'libc:'", "LIBRARY:GLOB"]),
        ("trace :main -p 1", ["':main'"]),
        ("trace main -p 1 --user nobody", ["--user"]),
        ("trace main -p 1 --label pid=2", ["reserved"]),
        ("ctl timing", ["on and off"]),
        ("ctl timing maybe", ["on or off", "'maybe'"]),
        ("record --bogus", ["--bogus"]),
        ("record -x", ["-x"]),
        ("record --dur 1", ["--dur"]),
        ("record --idle=yes", ["--idle"]),
        ("record -d", ["-d", "needs a value"]),
        ("record -d 0", ["--duration", "above zero"]),
        ("record -d -1", ["'-1'"]),
        ("record -d 5x", ["'5x'", "500ms"]),
        ("record -d 1m30", ["'1m30'"]),
        ("record --delay 99999999999d", ["--delay"]),
        ("record -F 0", ["--frequency", "1 to 100000"]),
        ("record -F 9.5", ["'9.5'"]),
        ("record -F 18446744073709551715", ["--frequency"]),
        ("record -p 1,,2", ["--pid"]),
        ("record -p 0", ["--pid"]),
        ("record -p 1-4000000", ["65536"]),
        ("record --cpu 3-1", ["--cpu"]),
        ("record --max-samples 0", ["--max-samples"]),
        ("record --max-stacks many", ["--max-stacks"]),
        ("record --ring-size 1T", ["--ring-size"]),
        ("record --cgroup=", ["--cgroup"]),
        ("record --unwind magic", ["auto|fp"]),
        ("record --mode disk", ["cpu|off-cpu|wall|heap"]),
        ("record --wakers", ["--mode off-cpu"]),
        ("record --period 5", ["--event"]),
        ("record --event cs --period 0", ["--period"]),
        ("record --event cs --mode wall", ["leave out --mode"]),
        ("record --max-slowdown 5", ["--mode heap"]),
        ("record --mode heap --max-slowdown 101", ["1 to 100"]),
        ("record --mode heap --cpu 0", ["--cpu", "heap"]),
        ("record --mode heap --max-samples 9", ["--max-samples", "heap"]),
        ("record --mode heap --label class=a", ["'class'"]),
        ("record --format xml", ["pprof|folded"]),
        ("record --label novalue", ["KEY=VALUE"]),
        ("record --label key=", ["KEY=VALUE"]),
        ("record --label pid=1", ["reserved"]),
        ("record --label a=1 --label a=2", ["twice"]),
        ("record --drop-label pid,colour", ["'colour'", "process"]),
        ("record --keep-label cpu --drop-label cpu", ["both"]),
        ("record --user-only --kernel-only", ["exclude each other"]),
        ("record --user nobody", ["command"]),
        ("record --", ["no command"]),
        ("record out.pb.gz", ["out.pb.gz"]),
        ("record -o -- stray", ["stray"]),
        ("report", ["no file"]),
        ("report x --format svg", ["pprof|folded|html|top|tree"]),
        ("report x --focus (", ["--focus", "parenthesis"]),
        ("report x --tag value", ["--tag", "KEY="]),
        ("report x --tag k=a,[", ["--tag", "character class"]),
        ("report x --hide (", ["--hide", "parenthesis"]),
        ("report x --callers (", ["--callers", "parenthesis"]),
        ("report x --callers a --source b", ["exclude each other"]),
        ("report x --source a -o x.html", ["--source", "table"]),
        ("report x --fail-above 10", ["--base"]),
        ("report x --base y --fail-above -1", ["percentage", "'-1'"]),
        ("report x --base y --fail-above 1,5", ["percentage"]),
        ("report x --base y --format firefox", ["comparison"]),
        ("report x --from peak --to now", ["one window"]),
        ("report x --base-from 1h --base-to 2h", ["--base-from", "later"]),
        ("report x --format firefox -o x.html", ["web page"]),
        ("record -o x.json", ["JSON"]),
        ("record --children", ["-p"]),
        ("report x --normalize", ["--base"]),
        ("report x --debug-dir .", ["--symbolize"]),
        ("report x --unit furlongs", ["--unit", "ms"]),
        ("report x --from yesterday", ["--from", "2h"]),
        ("report x --from 2025-02-30", ["--from"]),
        ("report x --to 25:00", ["--to"]),
        ("report x --from 1h --to 2h", ["later"]),
        ("top --interval 1ms", ["100ms"]),
        ("top -- make", ["record"]),
        ("record -d \x1b[2J", [r"\x1b[2J"]),
    ],
    ids=lambda value: ascii(value) if isinstance(value, str) else "",
)
def test_wrong_usage(stacktap, arguments, words):
    assert_one_line(stacktap(*arguments.split()), 2, *words)


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("-o no/such/folder", ["no/such/folder", "No such file"]),
        ("-o .", ["Is a directory"]),
        ("-o new/", ["new/"]),
        ("-o /proc/profile", ["/proc/profile"]),
        (f"-o {'n' * 300}", ["too long"]),
        ("-o same -o ./same", ["twice"]),
        ("-o - --stats -", ["twice"]),
        ("--stats no/such/folder", ["no/such/folder"]),
        ("--ready-fd 99", ["99", "not open"]),
    ],
    ids=lambda value: value[:20] if isinstance(value, str) else "",
)
def test_output_is_checked_before_anything_else(stacktap, arguments, words):
    assert_one_line(stacktap("record", "--comm", "nothing", *arguments.split()), 1, *words)


@pytest.mark.parametrize("command", ["record", "report", "top", "dump", "trace", "doctor"])
def test_help_has_examples(stacktap, command):
    outcome = stacktap(command, "--help")
    assert outcome.returncode == 0 and re.search(
        rf"Examples:\n.*stacktap {command}", outcome.stdout
    )
    assert command in stacktap("--help").stdout


@pytest.mark.parametrize("arguments", ["--version", "report --help"])
def test_help_that_cannot_be_written_is_a_failure(arguments):
    with open("/dev/full", "w") as full:
        command = [STACKTAP, *arguments.split()]
        outcome = subprocess.run(command, stdout=full, stderr=subprocess.PIPE, text=True)
    assert_one_line(outcome, 1, "No space")


@pytest.mark.parametrize("pages", ["record", "report", "top record"])
def test_the_manual_has_every_flag(stacktap, pages):
    help_text = stacktap(pages.split()[0], "-h").stdout
    flags = set(re.findall(r"^ +(?:-\w, )?(--[\w-]+)", help_text, re.M))
    manual = "".join((ROOT / "docs" / f"{page}.md").read_text() for page in pages.split())
    assert len(flags) > 15 and flags <= set(re.findall(r"--[\w-]+", manual))
