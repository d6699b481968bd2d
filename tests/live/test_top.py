"""stacktap top in a real terminal, which tmux provides."""

import fcntl
import os
import signal
import subprocess
import time

import pytest

from support.harness import PATIENCE, STACKTAP, wait_until
from support.pprof import Profile, total
from support.pythons import DEBIAN
from support.reports import report
from support.terminal import Terminal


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

    terminal.press("2", r"\*total.* process$")
    terminal.wait_for_names(lambda names: names == {"alpha", "gamma"})
    terminal.press("Tab", r"\*total.* cgroup$")
    terminal.select(f"{work.name}/two")
    terminal.press("Enter", f"^In cgroup {work.name}/two")
    terminal.wait_for_names(lambda names: "gamma_work" in names and "alpha_work" not in names)

    terminal.select("gamma_work")
    terminal.press("Enter", "Callers of gamma_work$")
    terminal.wait_for_names(lambda names: names - {"[incomplete]"} == {"work"})
    terminal.press("Right", r"(?s)Callers of work > gamma_work$.* main$")
    terminal.press("Left BSpace t", r"self +\*total")
    terminal.press("Escape", r"\*total.* cgroup$")

    terminal.press("q", "^ended 0")
    assert (folder / "before").read_text() == (folder / "after").read_text()


def test_pause_save_and_clear(cgroup, folder, work):
    terminal = Terminal(cgroup, folder, "--cgroup", work.path)
    terminal.wait_for(r" \d{3,} samples  ")
    terminal.press("p", "PAUSED")
    name, count = terminal.press("s", r"^Wrote (stacktap-\w+\.pb\.gz), with (\d+) ").groups()
    samples = Profile((folder / name).read_bytes()).samples
    assert total(samples) == int(count) >= 100
    assert {sample.labels["process"] for sample in samples} <= {"alpha", "gamma"}

    terminal.press("c", r"(?s)PAUSED +last 0\.0s +0 samples.*No samples")

    # It has run while we were paused, so a sample of it would be from then or from before.
    (work.path / "one" / "cgroup.kill").write_text("1")
    wait_until(lambda: "populated 0" in (work.path / "one" / "cgroup.events").read_text())
    assert "alpha" not in terminal.press("p", r"(?s) \d{3,} samples  .* gamma_work$").string
    terminal.press("C-c", "^ended 0")


def test_load_that_has_ended_leaves_the_screen(cgroup, folder, work):
    terminal = Terminal(cgroup, folder, "--cgroup", work.path, interval=None)
    terminal.wait_for(r"(?s)last (1\.9|2\.\d)s.* alpha_work$")
    (work.path / "one" / "cgroup.kill").write_text("1")
    time.sleep(3)

    assert "alpha" not in terminal.press("p", r"(?s)PAUSED  last.* gamma_work$").string
    assert "alpha_work" in terminal.press("a", r"(?s)PAUSED  all .*^q quit").string


def test_rows_say_where_they_are_from(cgroup, folder, target, twins):
    first, second = (target.start(twins[0], 1000) for _ in range(2))
    python = target.start(DEBIAN, "-c", "def spin():\n  while True: pass\nspin()")
    terminal = Terminal(cgroup, folder, "--cgroup", target.path)
    terminal.wait_for(r"(?s)^alpha +native [^\n]* alpha_work$")
    terminal.wait_for(r"^python3\S* +python .* spin$")
    terminal.press("2", rf"^({first.pid}|{second.pid})\+ +native .* alpha$")
    terminal.wait_for(rf"^{python.pid} +python .* python3\S*$")
    terminal.press("4", rf"^{second.pid} +alpha .* alpha \({second.pid}\)$")
    terminal.press(
        f"/ {' '.join(str(python.pid))} Enter Enter",
        rf"(?s)^In thread python\S+ \({python.pid}\).* spin$",
    )


def test_search_and_help(cgroup, folder, work):
    terminal = Terminal(cgroup, folder, "--cgroup", work.path)
    terminal.wait_for(r"(?s)^(?=.* alpha_work$)(?=.* gamma_work$)")
    terminal.press("/ A _ w q BSpace o", "^Search: A_wo")
    terminal.wait_for_names(lambda names: names == {"alpha_work", "gamma_work"})
    terminal.press("x", "No row matches")
    terminal.press("Escape", " main$")
    terminal.press("?", "search in names")
    terminal.press("Escape", " main$")
    terminal.press("q", "^ended 0")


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


def test_keys_work_when_stdin_is_not_the_terminal(cgroup, folder, twins):
    target = cgroup.start(twins[0], 1000)
    terminal = Terminal(cgroup, folder, "-p", target.pid, redirect=" < /dev/null")
    terminal.wait_for("alpha_work$")
    terminal.press("2", " alpha$")
    for backspace in "BSpace", "C-h":
        terminal.press("Enter", "^In process alpha")
        terminal.press(backspace, r"\*total.* process$")
    target.kill()
    target.wait()
    terminal.wait_for("TARGET ENDED")
    terminal.press("q", "^ended 0")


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
        "--interval=1d",
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
    )
    top.stdout.close()
    assert top.wait(PATIENCE) == 0 and not top.stderr.read()


def test_a_reader_that_takes_nothing_does_not_keep_it_from_stopping(cgroup, folder, work):
    ours, theirs = os.pipe()
    os.write(theirs, bytes(fcntl.fcntl(theirs, fcntl.F_GETPIPE_SZ)))
    arguments = ["--cgroup", work.path, "--interval=100ms", "--ready-fd=2", "-o", folder / "p"]
    top = cgroup.start(STACKTAP, "top", *arguments, stdout=theirs, stderr=subprocess.PIPE)
    while top.stderr.readline().strip():
        pass
    top.terminate()
    assert top.wait(PATIENCE) == 0 and report(folder / "p").startswith("cpu: ")
    os.close(ours)
    os.close(theirs)


def test_a_full_stdout_does_not_cost_the_profile(cgroup, folder, work):
    with open("/dev/full", "w") as full:
        arguments = ["--cgroup", work.path, "--interval=100ms", "-o", folder / "p"]
        outcome = cgroup.run(STACKTAP, "top", *arguments, stdout=full)
    assert outcome.returncode == 1 and "stdout: No space" in outcome.stderr
    assert report(folder / "p").startswith("cpu: ")


@pytest.mark.parametrize("ending", ["q", "C-c", "duration", "hangup"])
def test_on_a_terminal_the_output_is_written_at_the_end(cgroup, folder, work, ending):
    duration = ["-d", "1s"] if ending == "duration" else []
    terminal = Terminal(cgroup, folder, "--cgroup", work.path, "-o", "p.pb.gz", *duration)
    shown = 1 if duration else int(terminal.wait_for(r" (\d{3,}) samples  ")[1])
    if ending == "hangup":
        terminal.tmux("kill-server")
        wait_until((folder / "p.pb.gz").exists)
    else:
        terminal.press("" if duration else ending, r"(?s)^Wrote p\.pb\.gz.*^ended 0")
    assert total(Profile((folder / "p.pb.gz").read_bytes()).samples) >= shown


def test_samples_that_were_saved_and_cleared_are_not_overwritten(cgroup, folder, work):
    terminal = Terminal(cgroup, folder, "--cgroup", work.path, "-o", "p.pb.gz")
    terminal.wait_for(r" \d{3,} samples  ")
    saved = int(terminal.press("s", r"^Wrote p\.pb\.gz, with (\d+) ")[1])
    terminal.press("c q", r"(?s)^Kept p\.pb\.gz.*^ended 0")
    assert total(Profile((folder / "p.pb.gz").read_bytes()).samples) == saved
