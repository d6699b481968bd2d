"""`stacktap report` gives all of its result or a clear error, whichever allocation fails."""

import os
import random
import signal
import subprocess

import pytest

from support.debug_data import build_id, install_by_id, split
from support.faults import (
    NO_DESCRIPTORS,
    Fault,
    Outcome,
    build_injector,
    judge_shortage,
    sample,
    sweep,
)
from support.harness import PATIENCE, STACKTAP, compile_workload
from support.pprof_build import Builder, File, Place
from support.reports import random_profile
from support.timelines import mark, timed_samples, timeline, write_marks

OLD = b"what was there before"

COMMANDS = {
    "top": "a.pb.gz --lines",
    "tree": "a.folded plain.pb --format tree --sample-type samples",
    "files": "a.pb.gz -o out/a.html -o out/a.folded -o out/a.pb.gz",
    "filters": "a.pb.gz --focus row --ignore hash_key --tag zone=east --tag size=1kb: --by process",
    "compare": "--base a.pb.gz --normalize plain.pb --tagroot zone --tagleaf pid -o- -o out/a.html",
    "folder": "windows --from 2001-01-01 -o out/a.pb.gz",
    "marks": "timeline.pb.gz --marks marks.csv --from load --to stop -o - -o out/a.html",
    "symbolize": "bare.pb.gz --symbolize --debug-dir debug --lines",
}


def write_bare_profile(folder):
    program, debug = split(compile_workload("twin", folder / "twin", "-g", "-gz"), folder)
    symbols = subprocess.check_output(["nm", debug], text=True).splitlines()
    start = next(int(line.split()[0], 16) for line in symbols if line.endswith(" alpha_work"))
    install_by_id(debug, program, folder / "debug")
    file = File("/gone/program", build_id(program), 0x1000, 0x100000, 0x1000, has_functions=False)
    Builder().add([Place((), file, start + 40)], 1, 1000).write(folder / "bare.pb.gz")


@pytest.fixture(scope="module")
def inputs(tmp_path_factory):
    folder, chance = tmp_path_factory.mktemp("faults"), random.Random(1)
    for name in ("out", "windows"):
        (folder / name).mkdir()
    for name in ("a.pb.gz", "windows/1.pb.gz", "windows/2.pb.gz"):
        random_profile(chance, 12, comments=["host: one"], drop_frames="sort_key").write(
            folder / name
        )
    (folder / "plain.pb").write_bytes(random_profile(chance, 6).encode())
    (folder / "a.folded").write_text("main;read_row 3\nmain;sort_row;hash_key 4\n")
    timeline(timed_samples(12)).write(folder / "timeline.pb.gz")
    write_marks(folder / "marks.csv", mark("load", 0, "a, b"), mark("serve", 2), mark("stop", 7))
    write_bare_profile(folder)
    build_injector(folder / "inject.so")
    return folder


class Command:
    def __init__(self, folder, line):
        self.folder, self.words = folder, line.split()
        self.outputs = [folder / word for word in self.words if word.startswith("out/")]
        survey = Fault(folder / "inject.so")
        self.clean = None
        self.clean = self.run(survey)
        self.allocations = range(1, survey.read_log().allocations + 1)
        assert self.clean.status == 0 and not self.clean.complaints, self.clean.stderr

    def run(self, fault=None, prefix=(), **options):
        for path in (self.folder / "out").iterdir():
            path.unlink()
        for path in self.outputs:
            path.write_bytes(OLD)
        environment = os.environ | (fault.environment if fault else {})
        options |= {"cwd": self.folder, "env": environment, "start_new_session": True}
        options |= {"capture_output": True, "text": True, "timeout": PATIENCE}
        done = subprocess.run([*prefix, STACKTAP, "report", *self.words], **options)
        files = {(path, path.read_bytes()) for path in (self.folder / "out").iterdir()}
        outcome = Outcome(done.returncode, done.stderr, files | {done.stdout})

        assert {path for path, _ in files} == set(self.outputs), "a stray file"
        if self.clean and done.returncode:
            assert all(data == OLD or (path, data) in self.clean.facts for path, data in files)
        return outcome

    def sweep(self, action, count, in_full=None):
        places = sample(self.allocations, count, action, in_full)
        return sweep(self.run, self.folder / "inject.so", action, places, self.clean)


@pytest.fixture(params=COMMANDS)
def command(request, inputs):
    return Command(inputs, COMMANDS[request.param])


@pytest.mark.parametrize(("action", "in_full"), [("fail", None), ("starve", 100)])
def test_failed_allocation(command, action, in_full):
    assert command.sweep(action, 40, in_full)["clear error"]


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL])
def test_signal_leaves_each_file_old_or_whole(inputs, number):
    assert set(Command(inputs, COMMANDS["files"]).sweep(number, 20, 100)) == {"ended at once"}


def test_every_limit_on_descriptors(command):
    kinds = []
    for limit in range(4, 16):
        outcome = command.run(prefix=["prlimit", f"--nofile={limit}"])
        kinds.append(judge_shortage(outcome, command.clean, NO_DESCRIPTORS))
    assert kinds[0] == "clear error" and kinds[-1] == "unharmed"
