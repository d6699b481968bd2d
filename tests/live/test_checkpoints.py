"""What `record` leaves when it is killed, and what it does with the files of earlier runs."""

import resource
import signal

import pytest

from support.harness import PATIENCE, STACKTAP, let_work, wait_until
from support.jit import Jit, line, names
from support.pprof import Profile, total

pytestmark = pytest.mark.names_only


def wait_for_checkpoint(recording):
    path = recording.folder / "profile.partial"
    wait_until(path.exists)
    return path


def work_in(profile):
    return total(sample for sample in profile.samples if "alpha_work" in sample.names)


def test_a_killed_run_leaves_a_named_profile_which_the_next_runs_keep(
    start, cgroup, target, folder, workload
):
    recording = start("--cgroup", target.path, "-o", folder / "flat.folded", "--timeline")
    target.run(workload("twin"), 0.3)
    path = wait_for_checkpoint(recording)
    wait_until((folder / "flat.folded.partial").exists)
    recording.process.kill()
    recording.process.wait(PATIENCE)
    data = path.read_bytes()
    profile = Profile(data)

    assert work_in(profile) > 200 and all("timestamp" in s.labels for s in profile.samples)
    assert ";alpha_work" in (folder / "flat.folded.partial").read_text()
    assert not (recording.folder / "profile").exists() and not path.stat().st_mode & 0o077

    again = [STACKTAP, "record", "--cgroup", target.path, "-d", "10ms", "-o", path.with_suffix("")]
    for number in (1, 2):
        path.write_bytes(data * number)
        outcome = cgroup.run(*again)
        assert outcome.returncode == 0 and f"{path}.{number}" in outcome.stderr
    assert [(path.parent / f"{path.name}.{n}").read_bytes() for n in (1, 2)] == [data, data * 2]
    assert not path.exists()


def test_a_checkpoint_takes_nothing_from_the_profile_and_goes_on_success(
    start, target, folder, workload
):
    """The JIT writes its map only at the end, as a JVM does."""
    recording = start("--cgroup", target.path, "--control", folder / "control")
    ended, running = (Jit(target, workload("tiny_jit")) for _ in range(2))
    ended.run(0, 0)
    running.run(0, 1)
    path = wait_for_checkpoint(recording)
    early = Profile(path.read_bytes())
    ended.map.write_text(line(0, "at_exit"))
    ended.end()
    running.map.write_text(line(0, "by_request"))
    result = recording.stop()

    assert names(early.samples, 0) == names(early.samples, 1) == {"[jit]"}
    assert not any(frame.address for frame in early.locations if frame.name == "[jit]")
    assert names(result.samples, 0) == {"at_exit"} and names(result.samples, 1) == {"by_request"}
    assert not any(s.marker for s in result.having("leaf_0") + result.having("leaf_1"))
    assert not path.exists() and "checkpoint" not in result.stderr


def test_a_run_that_memory_ends_leaves_its_checkpoint(start, target, workload):
    recording = start("--cgroup", target.path)
    target.run(workload("twin"), 0.3)
    path = wait_for_checkpoint(recording)
    resource.prlimit(recording.process.pid, resource.RLIMIT_DATA, (4096, 4096))
    target.start(workload("maze", "-DLEVELS=900", name="deep_maze"), 1000)

    assert recording.process.wait(PATIENCE) == 1
    assert "memory" in recording.stderr and str(path) in recording.stderr
    assert work_in(Profile(path.read_bytes())) > 200


def test_a_checkpoint_that_cannot_be_written_does_not_end_the_run(start, target, workload):
    recording = start("--cgroup", target.path)
    (recording.folder / "profile.partial").mkdir()
    wait_until(lambda: "cannot write a checkpoint" in recording.stderr)
    let_work([target.start(workload("twin"), 1000).pid], 0.3)

    assert work_in(recording.stop(signal.SIGTERM).profile) > 200


def test_the_default_output_of_the_run_before_is_kept(cgroup, folder, workload):
    def record(label, *flags, program=None):
        command = ["--label", f"run={label}", *flags, "--", program or workload("twin"), 0.1]
        return cgroup.run(STACKTAP, "record", "--symbols", "names", *command, cwd=folder)

    def runs():
        return {
            path.name: Profile(path.read_bytes()).samples[0].labels["run"]
            for path in folder.glob("*.pb.gz*")
        }

    record("a")
    assert runs() == {"stacktap.pb.gz": "a"}
    record("b")
    record("c")
    assert record("failed", program="/no/such/program").returncode == 127
    record("d", "-o", "chosen.pb.gz")
    record("e", "-o", "chosen.pb.gz")
    assert runs() == {"stacktap.pb.gz": "c", "stacktap.pb.gz.old": "b", "chosen.pb.gz": "e"}


def test_so_is_that_of_trace(cgroup, folder, calls):
    (folder / "stacktap.folded").write_text("earlier 1\n")
    command = ["trace", "--format", "folded", "t_*", "--", calls, "tree", 2]

    assert cgroup.run(STACKTAP, *command, cwd=folder).returncode == 0
    assert (folder / "stacktap.folded.old").read_text() == "earlier 1\n"
    assert "t_" in (folder / "stacktap.folded").read_text()
