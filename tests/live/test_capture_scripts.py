"""The scripts in scripts/capture/, and the cron line that runs one."""

import os
import re
import signal
import subprocess

import pytest

from support.harness import PATIENCE, ROOT, STACKTAP, wait_until
from support.pprof import Profile, total

SCRIPTS = ROOT / "scripts" / "capture"
ROTATE, TRIGGER = SCRIPTS / "stacktap-rotate.sh", SCRIPTS / "stacktap-trigger.sh"
ENVIRONMENT = os.environ | {"STACKTAP": str(STACKTAP)}
QUICK = ["-F", 999, "--symbols", "names"]


def profiles(folder):
    return sorted(folder.glob("record-2*Z.pb.gz"))


def work_in(path):
    return total(s for s in Profile(path.read_bytes()).samples if "alpha_work" in s.names)


@pytest.fixture
def out(folder):
    return folder / "a b*"


def test_rotation_prunes_only_its_own_oldest_files(cgroup, twins, out):
    old = [f"record-2001010{day}T000000Z.pb.gz" for day in (1, 2, 3)]
    others = ["record-1.pb.gz", "record-19990101T000000Z.pb.gz.saved", "notes"]
    out.mkdir()
    for name in old + others:
        (out / name).touch()
    command = [ROTATE, "--duration", "1h", "--keep", 2, out, *QUICK, "--", twins[0], 0.1]
    outcome = cgroup.run(*command, env=ENVIRONMENT)

    assert outcome.returncode == 0, outcome.stderr
    new = profiles(out)[-1]
    assert {path.name for path in out.iterdir()} == {*others, old[-1], new.name}
    assert work_in(new) >= 50


def test_a_run_is_skipped_until_the_last_has_ended_however_it_ends(cgroup, target, out):
    aim = ["--cgroup", target.path, *QUICK]
    command = [ROTATE, "--duration", "1h", out, *aim, "--ready-fd", 1]
    first = cgroup.start(*command, env=ENVIRONMENT, stdout=subprocess.PIPE)
    assert first.stdout.read(1) == b"\n"

    def again():
        return cgroup.run(ROTATE, "--duration", "1ms", out, *aim, env=ENVIRONMENT)

    skipped = again()
    assert skipped.returncode == 75 and "skipped" in skipped.stderr and not profiles(out)
    first.kill()
    wait_until(lambda: again().returncode == 0)
    assert again().returncode == 0
    assert len(profiles(out)) == 2, "two runs in one second must not share a name"
    assert out.stat().st_mode & 0o777 == 0o700


def test_the_cron_line_records(cgroup, target, folder):
    lines = (ROOT / "scripts" / "deploy" / "stacktap.cron").read_text().splitlines()
    *_, user, command = lines[-1].split(maxsplit=6)
    assert user == "root" and "%" not in command, "cron takes % for a newline"

    aim = f"{folder}/out --cgroup {target.path} --duration 1ms"
    command = command.replace("/var/lib/stacktap-record", aim).replace("logger -t stacktap", "cat")
    path = f"{SCRIPTS}:{STACKTAP.parent}:/usr/bin:/bin"
    outcome = cgroup.run("sh", "-c", command, env={"PATH": path})
    (written,) = profiles(folder / "out")
    assert not Profile(written.read_bytes()).samples and written.name in outcome.stdout


class Trigger:
    def __init__(self, cgroup, out, *options, record=()):
        self.log = out.with_name(out.name + ".log")
        command = [TRIGGER, "--every", 1, "--verbose", *options, out, *QUICK, *record]
        with open(self.log, "w") as log:
            self.process = cgroup.start(
                *command, env=ENVIRONMENT, stdout=subprocess.PIPE, stderr=log
            )

    def count(self, pattern):
        return len(re.findall(pattern, self.log.read_text(), re.MULTILINE))

    def wait_for(self, pattern, count=1):
        wait_until(lambda: self.count(pattern) >= count or self.process.poll() is not None)
        assert self.process.poll() is None, self.log.read_text()

    def stop(self):
        self.process.send_signal(signal.SIGTERM)
        assert self.process.wait(PATIENCE) == 0, self.log.read_text()


def is_sleeping(cgroup, seconds):
    pids = ",".join((cgroup.path / "cgroup.procs").read_text().split())
    commands = subprocess.run(["ps", "-o", "args=", "-p", pids], capture_output=True, text=True)
    return f"sleep {seconds}" in commands.stdout.splitlines()


def test_cpu_use_triggers_once_and_then_cools_down(cgroup, target, twins, out):
    cgroup.child("neighbour").start(twins[1], PATIENCE)
    options = ["--cgroup", target.name, "--cpu", 2, "--duration", "1h", "--cool-down", 3600]
    trigger = Trigger(cgroup, out, *options, record=["--max-samples", 100])
    trigger.wait_for("CPU 0%$")
    assert not profiles(out)

    target.start(twins[0], PATIENCE)
    trigger.wait_for("cooling down")
    wait_until(lambda: is_sleeping(cgroup, 3600))
    trigger.stop()
    (written,) = profiles(out)
    assert work_in(written) >= 90


def test_pressure_triggers_in_a_remade_cgroup_and_stopping_writes(cgroup, target, twins, out):
    options = ["--cgroup", target.path, "--pressure", 10, "--duration", "1h"]
    trigger = Trigger(cgroup, out, *options, record=["--ready-fd", 1])
    trigger.wait_for("watching")
    target.path.rmdir()
    trigger.wait_for("no reading")
    target.path.mkdir()

    # With two on one CPU, one of them is always waiting.
    for _ in range(2):
        target.start("taskset", "-c", min(os.sched_getaffinity(0)), twins[0], PATIENCE)
    assert trigger.process.stdout.read(1) == b"\n"
    target.run(twins[0], 0.1)
    trigger.stop()
    assert work_in(profiles(out)[0]) >= 50


def test_the_machine_triggers_again_and_files_stay_bounded(cgroup, target, twins, out):
    target.start(twins[0], PATIENCE)
    aim = ["--cgroup", target.path]
    options = ["--duration", "10ms", "--cool-down", 1, "--keep", 1]
    low = Trigger(cgroup, out, "--cpu", 10, *options, record=aim)
    high = Trigger(cgroup, out.with_name("high"), "--cpu", 999999, *options, record=aim)
    low.wait_for("cooling down", 2)
    high.wait_for(r"CPU \d+%$")
    low.stop()
    high.stop()
    assert len(profiles(out)) <= 1 and low.count(r"record-\w+\.pb\.gz") >= 2
    assert not high.count("recording")


@pytest.mark.parametrize(
    ("command", "status", "words"),
    [
        ([ROTATE], 2, "FOLDER is missing"),
        ([ROTATE, "--keep"], 2, "needs a value"),
        ([ROTATE, "--keep", 0, "out"], 2, "--keep takes"),
        ([ROTATE, "--keep", "x[$(touch made)]", "out"], 2, "--keep takes"),
        ([ROTATE, "out", "--keep", 672], 2, "before FOLDER"),
        ([TRIGGER, "out"], 2, "no threshold"),
        ([TRIGGER, "--cpu", "1.5", "out"], 2, "--cpu takes"),
        ([TRIGGER, "--pressure", 101, "out"], 2, "at most 100"),
        ([TRIGGER, "--cpu", 1, "--cgroup", "", "out"], 2, "needs a value"),
        ([TRIGGER, "--cpu", 1, "--cgroup", "no/such", "out"], 1, "no v2 cgroup"),
        ([TRIGGER, "--cpu", 1, "--duration", "soon", "."], 2, "soon"),
        ([TRIGGER, "--cpu", 1, ".", "--no-such-flag"], 2, "--no-such-flag"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_mistakes_are_refused_at_the_start(cgroup, folder, command, status, words):
    outcome = cgroup.run(*command, env=ENVIRONMENT, cwd=folder)
    (line,) = outcome.stderr.splitlines()
    assert outcome.returncode == status and words in line and not list(folder.iterdir())
