"""From an incident to its cause in one step, on real workloads."""

import os
import re
import shutil
import signal
import subprocess
import time
from pathlib import Path

import pytest

from support.agent import INDEX
from support.browser import Browser
from support.flame_page import FlamePage, write_page
from support.harness import BUILD, wait_until
from support.pprof import total
from support.reports import as_json, report, run_report
from support.runtimes import require
from support.serving import PROFILE, Server

pytestmark = pytest.mark.names_only


@pytest.fixture
def page(folder):
    browser = Browser(folder)
    yield FlamePage(browser)
    browser.close()


def keep_a_little_busy(target, program):
    """A light load leaves room for a spike, even on a machine that is busy."""
    target.start("sh", "-c", 'while :; do "$0" 0.01; sleep 0.04; done', program)


@pytest.mark.parametrize(
    ("window", "spike"),
    [
        (1, 0.4),
        pytest.param(
            60, 10, marks=[pytest.mark.other_version, pytest.mark.slow, pytest.mark.timeout(900)]
        ),
    ],
)
def test_spike_is_found_without_its_time(cgroup, target, twins, folder, out, page, window, spike):
    """The spike comes in the third of five windows. The first case is the same in fast motion."""
    keep_a_little_busy(target, twins[0])
    flags = [
        "--cgroup",
        target.path,
        "--interval",
        window,
        "-o",
        out / "%d.pb.gz",
        "--symbols",
        "names",
    ]
    server = Server(cgroup, folder, *flags, "--listen-no-token")
    for count, seconds in (2, spike), (5, 0):
        while len(list(out.glob("*.gz"))) < count:
            assert server.process.poll() is None
            time.sleep(0.01)
        target.start(twins[1], seconds).wait()

    assert report("--from", "peak", "--base", out, out).splitlines()[3].endswith(" gamma_work")
    assert "gamma_work" in report("--format", "windows", "-n", 1, out)

    for open_page in (
        lambda: page.open(write_page(folder / "x.html", out)),
        lambda: page.visit(f"{server.url}/history"),
    ):
        open_page()
        assert set(page.texts("#strip-services .entry")) >= {"alpha", "gamma"}
        page.click_at(*page.highest_bar())
        wait_until(lambda: page.shows("gamma_work"))
        page.choose("#strip-compare select", "rest")
        wait_until(lambda: page.shows("gamma_work", "#table.comparison"))
        assert page.table()[0][0] == "gamma_work" and not page.complaints()


def test_agent_answers_from_its_stored_windows(cgroup, target, twins, folder, out):
    target.start(twins[0], 1000)
    server = Server(
        cgroup,
        folder,
        "--cgroup",
        target.path,
        "--interval",
        "100ms",
        "-o",
        out / "%05d.gz",
        "--symbols",
        "names",
    )
    wait_until(lambda: (out / INDEX).exists())
    server.ctl("pause")
    wait_until(lambda: server.metrics()["stacktap_windows_total"] == len(list(out.glob("*.gz"))))
    last = max(out.glob("*.gz"))
    foreign = shutil.copy(out / "00002.gz", out / "00900.gz")
    os.chown(foreign, 65534, 65534)
    served = total(server.get(f"{PROFILE}?from=1h&to=now").profile.samples)
    os.unlink(foreign)

    assert (
        served >= as_json("--sample-type", "samples", *sorted(out.glob("*.gz"))[:-2])["total"] > 0
    )
    assert served <= as_json("--sample-type", "samples", out)["total"]
    assert last.name in (out / INDEX).read_text() and "900.gz" not in (out / INDEX).read_text()
    assert b"alpha_work" in server.get("/?from=1h").body
    server.get("/?from=3h&to=2h").assert_error(404, "no stored window")
    server.get("/history?from=soon").assert_error(400, "a time like")
    server.get("/?from=1h&seconds=1").assert_error(400, "take no seconds")
    server.get("/history?from=1h&to=2h").assert_error(400, "later")


def test_agent_that_stores_nothing_has_no_history(cgroup, target, folder):
    Server(cgroup, folder, "--cgroup", target.path).get("/history").assert_error(400, "--output")


@pytest.fixture
def postgres(target, folder):
    """Runs one of PostgreSQL's programs. The server listens only on a socket in its folder."""
    programs = max(
        Path("/usr/lib/postgresql").glob("*/bin/pgbench"), default=BUILD / "postgresql/bin/pgbench"
    )
    home = folder / "postgres"
    home.mkdir()
    os.chown(home, 65534, 65534)
    user = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"]
    user += ["--inh-caps=+dac_read_search", "--ambient-caps=+dac_read_search"]
    environment = {
        "PGHOST": home,
        "PGDATA": home / "data",
        "PGDATABASE": "postgres",
        "PATH": os.defpath,
    }

    def start(name, *words):
        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        return target.start(
            *user, require(programs).parent / name, *words, env=environment, cwd=home, **quiet
        )

    assert start("initdb", "--no-sync").wait() == 0
    start("postgres", "-h", "", "-k", home, "-F")
    wait_until(lambda: start("pgbench", "-i").wait() == 0)
    return start


def test_postgres_waits_for_rows_on_the_first_screen(postgres, record, target):
    """At scale 1, every transaction updates the same row."""
    postgres("pgbench", "-c", 8, "-T", 1000)
    wait_until(lambda: len((target.path / "cgroup.procs").read_text().split()) >= 15)
    screen = record("--mode", "off-cpu", "--cgroup", target.path, "-d", "2s").stderr.splitlines()[
        :24
    ]
    print(*screen, sep="\n")
    working, idle = "\n".join(screen).split("\n\n")[:2]

    assert "XactLockTableWait" in working and "epoll" not in working
    assert "CheckpointerMain" in idle and "CheckpointerMain" not in working


def test_gate_catches_a_regression_and_passes_reruns(record, twins, folder):
    def run(name, seconds):
        record("-o", folder / name, "--", twins[0], seconds)
        return run_report("--base", folder / "base", "--fail-above", 10, folder / name).returncode

    run("base", 0.3)
    assert run("slower", 0.39) == 3
    assert [run("again", 0.3) for _ in range(20)] == 20 * [0]


def test_empty_capture_points_to_the_children(record, target, twins):
    shell = target.start("sh", "-c", '"$0" 1000; :', twins[0])
    wait_until(lambda: len((target.path / "cgroup.procs").read_text().split()) == 2)

    assert re.search(
        "its children are busy.*; add --children", record("-p", shell.pid, "-d", "50ms").stderr
    )


def test_empty_capture_says_what_else_is_wrong(record, target, twins):
    process = target.start(twins[0], 1000)
    process.send_signal(signal.SIGSTOP)
    os.waitpid(process.pid, os.WUNTRACED)

    assert "the process is stopped" in record("-p", process.pid, "-d", "50ms").stderr
    assert "no process is called 'alhpa'" in record("--comm", "alhpa", "-d", "50ms").stderr


@pytest.mark.parametrize("mode", ["cpu", "wall"])
def test_children_are_those_of_now_and_later(start, target, twins, mode):
    script = '"$0" 1000 & read _; sh -c \'"$0" 0.1; :\' "$1"; kill $!'
    shell = target.start("sh", "-c", script, *twins, stdin=subprocess.PIPE)
    stranger = target.start(twins[0], 1000)
    capture = start("--mode", mode, "-p", shell.pid, "--children")
    shell.communicate(b"\n")
    result = capture.finish()

    assert {"alpha", "gamma"} <= result.values("process") and stranger.pid not in result.values(
        "pid"
    )


@pytest.mark.parametrize("mode", ["cpu", "wall"])
def test_children_stay_chosen_when_their_parents_end(start, target, twins, mode):
    """One orphan is older than the capture, and one younger. Both work once the shell is gone."""
    orphan = 'while [ -e /proc/$SHELL_PID ]; do sleep 0.02; done; exec "$0" 0.2'
    script = """export SHELL_PID=$$; sh -c "$2" "$0" & echo; read _; (sh -c "$2" "$1" &)"""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    shell = target.start("sh", "-c", script, *twins, orphan, **pipes)
    shell.stdout.readline()
    capture = start("--mode", mode, "-F", 999, "-p", shell.pid, "--children")
    stranger = target.start("sh", "-c", '"$0" 1000 & echo $!', twins[0], stdout=subprocess.PIPE)
    shell.stdin.close()
    shell.wait()
    result = capture.finish()

    for name in "alpha", "gamma":
        assert sum(sample.count for sample in result.having(f"{name}_work")) > 100
    assert int(stranger.stdout.readline()) not in result.values("pid")


def test_cmdline_tells_processes_apart(record, twins):
    script = '$0 = "first title"; 1 while times < 0.1;'
    script += '$0 = "second " . "x" x 300; 1 while times < 0.2'
    command = ["sh", "-c", '"$0" 0.05; "$0" 0.051; perl -e "$1"', twins[0], script]
    result = record("--keep-label", "cmdline", "--", *command)
    titles = {f"{twins[0]} 0.05", f"{twins[0]} 0.051", "first title", ("second " + "x" * 300)[:255]}

    assert titles <= {text and text[:255] for text in result.values("cmdline")}
    assert record("--", twins[0], 0.05).values("cmdline") == {None}


def test_thread_that_never_wakes_has_its_cmdline(record, target):
    process = target.start("sleep", 1000)
    wait_until(lambda: "nanosleep" in Path(f"/proc/{process.pid}/wchan").read_text())
    result = record("--mode", "off-cpu", "--keep-label", "cmdline", "-p", process.pid, "-d", "50ms")

    assert result.values("cmdline") == {"sleep 1000"}


def test_stripped_file_is_named_with_its_package(record, workload):
    packaged = record("--", "sh", "-c", "head -c 200M /dev/zero | gzip >/dev/null").stderr
    own = record("--", workload("twin", "-s"), 0.1).stderr

    assert (
        "\n  Install gzip-dbgsym, or add --debuginfod https://debuginfod.debian.net\n" in packaged
    )
    assert "--debug-dir" in own and "debuginfod" not in own
