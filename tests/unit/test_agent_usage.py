"""What agent and ctl refuse before they need any privilege, config files included."""

import os
import re
import subprocess

import pytest

from support.harness import PATIENCE, ROOT, STACKTAP, assert_one_line


@pytest.fixture
def stacktap(tmp_path):
    def run(command, *arguments):
        words = [STACKTAP, command, "--control", "control", *arguments]
        outcome = subprocess.run(
            words, capture_output=True, text=True, cwd=tmp_path, timeout=PATIENCE
        )
        assert set(os.listdir(tmp_path)) <= {"agent.conf"}
        return outcome

    return run


@pytest.fixture
def with_config(stacktap, tmp_path):
    def run(content, *arguments):
        (tmp_path / "agent.conf").write_bytes(content)
        return stacktap("agent", "--config", "agent.conf", "--comm", "nothing", *arguments)

    return run


def first_words(value):
    return ascii(value)[:40] if isinstance(value, str | bytes) else ""


@pytest.mark.parametrize(
    ("arguments", "status", "words"),
    [
        ("agent", 2, ["-o PATTERN"]),
        ("agent -o fixed.pb.gz", 2, ["same name"]),
        ("agent -o -", 2, ["same name"]),
        ("agent -o %d-%05d", 2, ["more than one"]),
        *[(f"agent -o {{time}}{form}", 2, ["% form"]) for form in ("%s", "%n", "%5d", "%Y", "%")],
        ("agent -o {date}-%d", 2, ["{time} or {host}"]),
        ("agent -o {time}/cpu", 2, ["folder"]),
        ("agent -o %d\x01", 2, ["control character"]),
        (f"agent -o {'n' * 250}%d", 2, ["too long"]),
        ("agent -o %d.html", 2, ["pprof", "report"]),
        ("agent -o {time} --interval 500ms", 2, ["%d"]),
        ("agent -o %d --interval 10ms", 2, ["--interval", "0.1s"]),
        ("agent -o %d --duration 10ms", 2, ["--duration", "0.1s"]),
        ("agent -o %d --duration 61", 2, ["--duration", "60s"]),
        ("agent -o %d --keep 0", 2, ["--keep"]),
        ("agent -o %d --count 0", 2, ["--count"]),
        ("agent -o %d --max-size lots", 2, ["--max-size"]),
        ("agent --keep 3", 2, ["-o PATTERN"]),
        ("agent -o %d -- true", 2, ["record"]),
        ("agent --config missing", 2, ["missing", "No such file"]),
        ("agent --config .", 2, ["Is a directory"]),
        ("agent --config /dev/zero", 2, ["64 KiB"]),
        ("agent --comm nothing -o missing/%d", 1, ["missing/", "make that folder"]),
        ("agent --comm nothing -o /proc/%d", 1, ["/proc/"]),
        ("agent --comm nothing -o %d --ready-fd 99", 1, ["99", "not open"]),
        ("ctl", 2, ["no request"]),
        ("ctl halt", 2, ["'halt'"]),
        ("ctl stop now", 2, ["no argument"]),
        ("ctl snapshot", 2, ["-o"]),
        ("ctl status -o file", 2, ["snapshot"]),
        ("ctl label", 2, ["KEY=VALUE"]),
        ("ctl label key", 2, ["KEY=VALUE"]),
        ("ctl label =value", 2, ["KEY=VALUE"]),
        ("ctl label a=b\nstop", 2, ["one line"]),
        ("ctl label pid=1", 2, ["reserved"]),
        (f"ctl label a={'v' * 4096}", 2, ["4096"]),
        ("ctl status", 1, ["nothing listens on control"]),
        ("ctl snapshot -o file", 1, ["nothing listens"]),
        ("ctl snapshot -o missing/file", 1, ["missing/file"]),
        (f"ctl status --control {'n' * 108}", 1, ["107 bytes"]),
    ],
    ids=first_words,
)
def test_refused(stacktap, arguments, status, words):
    assert_one_line(stacktap(*arguments.split(" ")), status, *words)


@pytest.mark.parametrize("newline", [b"\n", b"\r\n", b"\r"], ids=["lf", "crlf", "cr"])
def test_lines_are_counted_however_they_end(with_config, newline):
    content = newline.join([b"# comment", b"", b"keep = 3", b"colour = red"])
    assert_one_line(with_config(content), 2, "agent.conf:4: ", "'colour'")


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("interval = soon", ["interval", "'soon'"]),
        ("interval 5s", ["OPTION = VALUE"]),
        ("interval: 5s", ["OPTION = VALUE"]),
        ("= 5s", ["OPTION = VALUE"]),
        ("[agent]", ["unknown option"]),
        ("interval", ["no value", "TIME"]),
        ("interval = # later", ["no value"]),
        ("interval = 1ms", ["at least"]),
        ("duration = 2m", ["--interval"]),
        ("keep = 4", ["line 1"]),
        ("idle = maybe", ["true or false"]),
        ('comm = "open', ["end with"]),
        ('comm = "a" b', ["end with"]),
        ("label = a=2", ["twice"]),
        ("label = pid=2", ["reserved"]),
        ("drop-label = colour", ["'colour'"]),
        ("output = %s", ["% form"]),
        ("config = other", ["another"]),
        ("frequency = 0", ["1 to 100000"]),
        ("keep\0", ["UTF-8"]),
        ("\x1b[2J = 1", [r"\x1b[2J"]),
    ],
    ids=first_words,
)
def test_a_bad_line_is_named(with_config, line, words):
    content = f"keep = 3\nlabel = a=1\n{line}\nlabel = b=1\n".encode()
    assert_one_line(with_config(content, "-F", "5"), 2, "agent.conf:3: ", *words)


@pytest.mark.parametrize(("encoding", "line"), [("utf-16", 1), ("cp1252", 2)])
def test_other_encodings_are_refused(with_config, encoding, line):
    content = "# Zürich\nlabel = site=Zürich\n".encode(encoding)
    assert_one_line(with_config(content), 2, f"agent.conf:{line}: ", "as UTF-8")


@pytest.mark.parametrize(
    ("line", "folder"),
    [
        ("\ufeffoutput=a/%d", "a/"),
        ("  --output\t=\ta b/%d \t", "a b/"),
        ("output\u00a0=\u00a0a/%d", "a/"),
        ("output = a#b=c/%d # comment = x", "a#b=c/"),
        ("output = ' a #b/%d' # comment", " a #b/"),
        ('idle\nuser-only = OFF\nkernel-only = 1\noutput = "it\'s/%d"', "it's/"),
    ],
    ids=first_words,
)
def test_values_as_people_write_them(with_config, line, folder):
    assert_one_line(with_config(line.encode()), 1, "agent.conf:", f"cannot write to {folder}: ")


@pytest.mark.parametrize(
    ("lines", "status", "place"),
    [
        ("interval = 5s\nduration = 9s", 2, "2,3"),
        ("push = ftp://host", 2, "2"),
        ("listen = nowhere", 2, "2"),
        ("marks = %d.json", 2, "2"),
        ("push = http://127.0.0.1:1\nspool = /proc/spool", 1, "2,3"),
        ("debug-dir = missing", 1, "2"),
        ("debuginfod = nowhere", 1, "2"),
        ("ready-fd = 77", 1, "2"),
    ],
    ids=first_words,
)
def test_a_later_check_names_the_lines_of_its_own_options(with_config, lines, status, place):
    outcome = with_config(f"output = %d\n{lines}\nkeep = 3".encode())
    assert_one_line(outcome, status, f"agent.conf:{place}: ")


def test_a_flag_is_not_blamed_on_the_line_that_it_overrules(with_config):
    outcome = with_config(b"output = file/%d", "-o", "flag/%d")

    assert_one_line(outcome, 1, "flag/")
    assert "agent.conf" not in outcome.stderr


@pytest.mark.parametrize("command", ["agent", "ctl"])
def test_the_manual_has_every_flag(stacktap, command):
    help_text = stacktap(command, "--help").stdout
    # The page on pushing gives the files of --otlp as a rule, not one by one.
    flags = set(re.findall(r"^ +(?:-\w, )?(--(?!otlp-)[\w-]+)", help_text, re.M))
    manual = "".join(page.read_text() for page in (ROOT / "docs").glob("*.md"))

    assert "--control" in flags and flags <= set(re.findall(r"--[\w-]+", manual))
    assert re.search(rf"Examples:\n.*stacktap {command}", help_text)
