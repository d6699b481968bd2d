"""Processes that are short, or that take over another's pid or addresses."""

import shutil
import subprocess

import pytest

from support.harness import STACKTAP, in_exec_or_exit, reaches_entry
from support.pprof import share, total

pytestmark = pytest.mark.names_only

BOTH_UNWINDERS = pytest.mark.parametrize("unwind", ["auto", "snapshot"])


def assert_each_under_its_own(result, names, at_least, key="process"):
    for name in names:
        samples = result.having(f"{name}_work")
        assert total(samples) >= at_least
        assert {s.labels[key] for s in samples} == {name}
        assert all(map(reaches_entry, samples))


@BOTH_UNWINDERS
@pytest.mark.parametrize(("count", "seconds"), [(200, 0.005), (20, 0.05)])
@pytest.mark.slow
def test_short_processes_are_whole_and_named(record, twins, count, seconds, unwind):
    loop = f"for i in $(seq {count}); do {twins[0]} {seconds}; {twins[1]} {seconds}; done"
    result = record("--unwind", unwind, "--", "sh", "-c", loop)

    assert_each_under_its_own(result, ["alpha", "gamma"], 0.8 * count * seconds * 999)
    for program in twins:
        samples = result.labelled("process", program.name)
        assert share([s for s in samples if not in_exec_or_exit(s)], reaches_entry) >= 99
        working = result.having(f"{program.name}_work")
        assert {s.labels["exe"] for s in working} == {str(program)}
        assert len({s.labels["pid"] for s in working}) >= 0.95 * count


def test_programs_that_run_once_for_5_ms_are_whole_and_named(record, twins, folder):
    """No tables from an earlier run can help here."""
    for number in range(100):
        shutil.copy(twins[0], folder / f"once{number}")
    result = record("--", "sh", "-c", f"for program in {folder}/once*; do $program 0.005; done")
    samples = result.having("alpha_work")

    assert total(samples) >= 400 and all(map(reaches_entry, samples))
    assert all(s.frames[0].file == s.labels["exe"] for s in samples)


@BOTH_UNWINDERS
def test_children_of_an_older_process_that_never_exec(start, workload, cgroup, unwind):
    target = cgroup.child("target")
    parent = target.start(workload("spawn"), "fork", 300, 0.005, stdin=subprocess.PIPE)
    capture = start("--unwind", unwind, "--cgroup", target.path)
    parent.communicate(b"\n")
    assert_each_under_its_own(capture.stop(), ["even", "odd"], 600)


@BOTH_UNWINDERS
def test_exec_at_the_same_addresses(record, twins, unwind):
    chain = [word for _ in range(100) for program in twins for word in (program, 0.005)]
    result = record("--unwind", unwind, "--", *chain)

    assert len(result.values("pid")) == 1
    assert_each_under_its_own(result, ["alpha", "gamma"], 400)


@BOTH_UNWINDERS
def test_pid_reuse(record, workload, twins, unwind):
    result = record("--unwind", unwind, "--", workload("spawn"), "reuse", 200, 0.005, *twins)

    assert len(set(result.stdout.split())) == 1
    assert_each_under_its_own(result, ["alpha", "gamma"], 400)


@BOTH_UNWINDERS
def test_another_library_at_the_same_address(record, workload, unwind):
    names = ["alpha", "gamma"]
    libraries = [workload("twin", "-shared", "-fPIC", f"-DNAME={n}_work", name=n) for n in names]
    result = record("--unwind", unwind, "--", workload("spawn"), "reload", 200, 0.005, *libraries)

    assert len(set(result.stdout.split())) == 1
    assert_each_under_its_own(result, names, 400, key="thread")


def test_more_libraries_than_one_sweep_sends(record, workload, folder):
    """Later preloads have lower addresses, so the one that works is sent last."""
    library = workload("twin", "-shared", "-fPIC", "-DNAME=gamma_work", name="gamma")
    copies = [str(shutil.copy(library, folder / f"copy{number}")) for number in range(300)]
    command = ["env", f"LD_PRELOAD={':'.join(copies)}", workload("spawn"), "reload", 1, 0.2]
    samples = record("--", *command, copies[0]).having("gamma_work")

    assert total(samples) >= 150 and all(map(reaches_entry, samples))
    assert {f.file for s in samples for f in s.frames if f.name == "gamma_work"} == {copies[0]}


@pytest.mark.parametrize(("unwind", "listens"), [("auto", False), ("snapshot", True)])
def test_the_kernel_reports_every_mmap_only_if_it_must(cgroup, folder, unwind, listens):
    tracing = ["strace", "-v", "-e", "perf_event_open", "-o", folder / "calls"]
    recording = [STACKTAP, "record", "--unwind", unwind, "-o", folder / "p.pb.gz", "--", "true"]

    assert cgroup.run(*tracing, *recording).returncode == 0
    assert (" mmap=1" in (folder / "calls").read_text()) == listens
