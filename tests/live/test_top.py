"""stacktap top in a real terminal, which tmux provides."""

import re
import shlex
import signal
import subprocess

import pytest

from support.harness import PATIENCE, STACKTAP, wait_until
from support.pprof import Profile, total
from support.reports import report


class Terminal:
    def __init__(self, cgroup, folder, *arguments):
        self._tmux = ["tmux", "-u", "-f", "/dev/null", "-S", folder / "tmux"]
        self._cgroup = cgroup
        command = shlex.join(map(str, [STACKTAP, "top", "-F", 999, "--interval=100ms", *arguments]))
        script = f"trap : INT; stty -g > before; {command}; s=$?; stty -g > after; echo ended $s"
        self.tmux(
            "new-session",
            "-d",
            "-x110",
            "-y24",
            "-c",
            folder,
            "env",
            "LC_ALL=C.UTF-8",
            "sh",
            "-c",
            f"{script}; cat",
        )

    def tmux(self, *arguments):
        outcome = self._cgroup.run(*self._tmux, *arguments)
        assert outcome.returncode == 0, outcome.stderr
        return outcome.stdout

    def wait_for(self, pattern):
        return wait_until(lambda: re.search(pattern, self.tmux("capture-pane", "-p"), re.M))

    def press(self, keys, pattern):
        self.tmux("send-keys", *keys.split())
        return self.wait_for(pattern)

    def select(self, name):
        """Only while paused, when rows keep their places."""
        lines = self.wait_for(f"  {name}$").string.splitlines()[4:]
        row = next(n for n, line in enumerate(lines) if line.endswith(f"  {name}"))
        self.tmux("send-keys", "Home", *["Down"] * row)


@pytest.fixture
def work(cgroup, twins):
    top = cgroup.child("work")
    for name, program in zip(("one", "two"), twins, strict=True):
        top.child(name).start(program, 1000)
    return top


def test_from_a_cgroup_down_to_the_callers(cgroup, folder, work):
    terminal = Terminal(cgroup, folder, "--cgroup", work.path)
    terminal.wait_for(r"(?s)^(?=.* alpha_work$)(?=.* gamma_work$)")
    terminal.press("p", "PAUSED")

    screen = terminal.press("2", r"\*total.* process$").string
    assert sorted(re.findall(r"%  [| ]+(\w+)$", screen, re.M)) == ["alpha", "gamma"]
    terminal.press("Tab", r"\*total.* cgroup$")
    terminal.select(f"{work.name}/two")
    screen = terminal.press("Enter", f"^In cgroup {work.name}/two").string
    assert "gamma_work" in screen and "alpha_work" not in screen

    terminal.select("gamma_work")
    screen = terminal.press("Enter", "Callers of gamma_work$").string
    assert set(re.findall(r"%  [| ]+(\S+)$", screen, re.M)) - {"[incomplete]"} == {"work"}
    terminal.press("Right", r"(?s)Callers of work > gamma_work$.* main$")
    terminal.press("Left BSpace t", r"self +\*total")
    terminal.press("Escape", r"\*total.* cgroup$")

    terminal.press("q", "^ended 0")
    assert (folder / "before").read_text() == (folder / "after").read_text()


def test_pause_save_and_clear(cgroup, folder, work):
    terminal = Terminal(cgroup, folder, "--cgroup", work.path)
    terminal.wait_for(r" \d{3,} samples  ")
    terminal.press("p", "PAUSED")
    name, count = terminal.press("s", r"^Wrote (stacktap-\w+\.pb\.gz), with (\d+)").groups()
    samples = Profile((folder / name).read_bytes()).samples
    assert total(samples) == int(count) >= 100
    assert {sample.labels["process"] for sample in samples} <= {"alpha", "gamma"}

    terminal.press("c", r"(?s)PAUSED +0\.0s +0 samples.*No samples yet")

    # It has run while we were paused, so a sample of it would be from then or from before.
    (work.path / "one" / "cgroup.kill").write_text("1")
    wait_until(lambda: "populated 0" in (work.path / "one" / "cgroup.events").read_text())
    screen = terminal.press("p", r" \d{3,} samples  ").string
    assert "gamma_work" in screen and "alpha" not in screen
    terminal.press("C-c", "^ended 0")


def test_any_size_and_any_name(cgroup, folder, twins):
    name = "日本\x1b[2J\x07"
    (folder / name).symlink_to(twins[0])
    work = cgroup.child("work")
    work.start(folder / name, 1000)
    (folder / "out").mkdir()
    terminal = Terminal(cgroup, folder, "--cgroup", work.path, "-o", "out/x.html")
    terminal.wait_for("alpha_work$")
    terminal.press("2", r"日本\\x1b\[2J\\x07$")

    for width, height in (2, 1), (300, 100), (9, 5), (40, 10):
        terminal.tmux("resize-window", "-x", width, "-y", height)
        terminal.tmux("send-keys", "1", "End", "PageUp", "2")
    lines = terminal.wait_for(r"(?s)\A(?=.*^ 100\.0% 日本).*^q quit").string.splitlines()
    assert len(lines) == 10 and lines[9].startswith("q quit")
    terminal.tmux("resize-window", "-x", 100, "-y", 30)
    terminal.wait_for(r"\A(.*\n){29}q quit.* s save")

    (folder / "out").rmdir()
    terminal.press("s", "out/x.html.*No such file")
    (folder / "out").mkdir()
    terminal.press("s", "^Wrote out/x.html")
    assert (folder / "out" / "x.html").read_text().startswith("<!")
    assert "No such file" in terminal.press("q", "^ended 0").string


def test_a_pipe_gets_plain_tables(cgroup, folder, work):
    arguments = [
        "--cgroup",
        work.path,
        "-F",
        999,
        "--interval=200ms",
        "--by=process",
        "-o",
        folder / "p",
    ]
    top = cgroup.start(STACKTAP, "top", *arguments, stdout=subprocess.PIPE, text=True)
    text = ""
    while min(text.count(f"    {name}_work\n") for name in ("alpha", "gamma")) < 2:
        text += next(top.stdout)
    top.send_signal(signal.SIGTERM)
    text += top.stdout.read()

    assert top.wait(PATIENCE) == 0 and text.replace("\n", "").isprintable()
    assert "process=alpha\n" in text
    last = text[text.rindex("cpu: ") :]
    assert last == report(folder / "p", "--by=process", "-n20") + "\n"


def test_it_ends_when_the_reader_does(cgroup, work):
    top = cgroup.start(
        STACKTAP,
        "top",
        "--cgroup",
        work.path,
        "--interval=100ms",
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
    )
    top.stdout.close()
    assert top.wait(PATIENCE) == 0 and not top.stderr.read()
