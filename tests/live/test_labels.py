"""Labels that programs set through libstacktap. A sample's function says which it should have."""

import subprocess
from collections import Counter
from pathlib import Path

import pytest

from support.agent import Agent, read_windows
from support.harness import let_work, task_status, wait_until
from support.library import WITH_ARCHIVE, WITH_DLOPEN, WITH_SHARED, assert_labels, published
from support.pprof import share, total
from support.receiver import Receiver

pytestmark = pytest.mark.names_only

LINKS = {
    "shared": WITH_SHARED,
    "archive": WITH_ARCHIVE,
    "static": ("-static", *WITH_ARCHIVE),
    "dlopen": WITH_DLOPEN,
}
OF_PROCESS = {"service": "shop", "tenant": "nobody"}
OF_MAIN = {"service": "shop", "tenant": "main"}


@pytest.fixture
def labelled(workload):
    return workload("labelled", *WITH_SHARED)


def stored(server):
    return sum((Counter(upload.counts) for upload in server.stored()), Counter())


@pytest.mark.parametrize("link", LINKS)
def test_each_thread_has_its_own_labels_over_those_of_the_process(record, workload, link):
    result = record("--", workload("labelled", *LINKS[link]), "late", 0.04)
    assert_labels(result.having("after_exec"), {})
    for name in "red", "green", "blue":
        phases = {
            "before_any": OF_PROCESS,
            "with_own": {"service": "shop", "tenant": name},
            "with_changed": {"tenant": name, name: "yes"},
            "after_clearing": OF_PROCESS | {name: "yes"},
        }
        for phase, labels in phases.items():
            assert_labels([s for s in result.having(phase) if s.labels["thread"] == name], labels)
    assert result.stats["labels_dropped"] == 0


def test_stripped_program_has_labels_from_its_first_sample(record, workload):
    program = workload("labelled", "-static", "-s", *WITH_ARCHIVE)
    script = f"for i in $(seq 30); do {program} once 0.01; done"
    samples = record("--", "sh", "-c", script).labelled("process", "ready")

    # One sample late in each run would be a tenth of them.
    working = [s for s in samples if not s.kernel and not s.marker]
    assert total(working) >= 100
    assert share(working, lambda s: published(s) == OF_MAIN) >= 99


@pytest.mark.parametrize("mappings", [0, 5000])
def test_capture_may_start_after_the_program(start, target, labelled, mappings):
    process = target.start(labelled, "stay", 1, mappings, stdout=subprocess.PIPE)
    process.stdout.readline()
    recording = start("--cgroup", target.path)
    let_work([process.pid], 0.3)
    samples = recording.stop().samples

    # A sample looks at 32 leaves of the tree of mappings, and each of those holds at least 7.
    assert total(s for s in samples if published(s) != OF_MAIN) <= mappings / (32 * 7)
    assert total(samples) >= 100


def test_labels_last_through_fork_and_end_at_exec(record, labelled):
    result = record("--", labelled, "fork", 0.05)
    assert_labels(result.having("inherited"), OF_MAIN)
    assert_labels(result.having("in_child"), OF_MAIN | {"service": "child", "new": "key"})
    assert_labels(result.having("after_exec"), {})
    assert_labels(result.having("in_parent"), OF_MAIN)


@pytest.mark.parametrize("mode", ["off-cpu", "wall"])
def test_waits_have_the_labels_of_their_thread(record, labelled, mode):
    result = record("--mode", mode, "--", labelled, "nap", 0.05)
    naps = result.having("nap")
    states = {"own"} if mode == "off-cpu" else {"running", "runnable", "sleeping", "io"}
    assert sum(s.nanoseconds for s in naps) >= 0.05e9
    for sample in naps + result.having("with_own"):
        labels = published(sample)
        assert labels.pop("state") in states and labels == OF_MAIN


@pytest.mark.parametrize("link", LINKS)
@pytest.mark.parametrize("mappings", [0, 5000])
def test_threads_that_sleep_throughout_have_their_labels(record, target, workload, link, mappings):
    program = workload("labelled", *LINKS[link])
    process = target.start(program, "hang", 0, mappings, stdout=subprocess.PIPE)
    names = [process.stdout.readline().decode().strip() for _ in range(3)]
    tasks = Path(f"/proc/{process.pid}/task")
    wait_until(lambda: all(task_status(task.name)[0] == "S" for task in tasks.iterdir()))
    result = record("--mode", "off-cpu", "--cgroup", target.path, "-d", "50ms")
    expected = {name: {"service": "shop", "tenant": name} for name in names}

    assert {s.labels["thread"]: published(s) for s in result.samples} == expected | {
        program.name[:15]: OF_MAIN
    }
    assert result.stats["labels_dropped"] == 0


def test_no_sample_sees_half_a_label(record, labelled):
    churning = record("-F", 4999, "--", labelled, "tear", 0.15).having("churn")
    whole = {chr(ord("a") + i) * 10 * (i + 1) for i in range(25)}
    assert total(churning) >= 500
    for key in "own", "shared":
        values = {s.labels[key] for s in churning if key in s.labels}
        assert len(values) > 10 and values <= whole
    assert all("own" in s.labels for s in churning)
    assert share(churning, lambda s: "shared" in s.labels) >= 99


def test_values_that_never_repeat_cost_no_sample_and_no_other_label(record, labelled):
    result = record("--max-stacks", 400, "--", labelled, "unique", 0.8)
    samples = result.having("never_repeat")
    bare = total(s for s in samples if "request" not in s.labels)
    assert not result.lost
    assert len(result.values("request") - {None}) == 400 / 8
    assert bare >= 400 and result.stats["labels_dropped"] == pytest.approx(bare, abs=20)
    assert all(s.labels["tenant"] == "main" for s in samples)
    assert "lack labels" in result.stderr


def test_labels_in_a_page_that_is_away_are_counted_as_dropped(record, labelled):
    result = record("--", labelled, "hide", 0.1)
    away = result.having("while_away")
    assert_labels(away, {})
    assert_labels(result.having("once_back"), OF_MAIN)
    assert total(away) <= result.stats["labels_dropped"] <= total(away) + 5


def test_pushed_labels_make_few_series_and_forge_none(cgroup, folder, target, labelled):
    (folder / "out").mkdir()
    with Receiver().open() as pyroscope, Receiver().open() as otlp:
        flags = ["--cgroup", target.path, "-F", 999, "--interval", "1h", "-o", "out/%d"]
        flags += ["--push", pyroscope.url, "--otlp", otlp.url, "--spool", "spool"]

        def start():
            return Agent(cgroup, folder, *flags, prefix=["env", "no_proxy=*"])

        agent = start()
        target.run(labelled, "unique", 0.4)
        agent.stop()
        (window,) = read_windows(folder / "out")

        # What a stopping agent had no time to send, the next one sends.
        agent = start()
        for server in pyroscope, otlp:
            wait_until(lambda s=server: stored(s).total() == total(window.samples))
        agent.stop()

    def values(server, key):
        return {dict(stack.labels).get(key) for stack in stored(server)} - {None}

    assert len(values(pyroscope, "request")) == 100 == len(values(otlp, "request"))
    assert values(pyroscope, "tenant") >= {"main"}
    assert "forged" not in values(pyroscope, "pod_uid") | values(otlp, "process.pid")
    assert "forged" not in {upload.service for upload in pyroscope.stored() + otlp.stored()}


def test_program_cannot_set_the_labels_of_others(record, labelled):
    result = record("--label", "operator=ours", "--", labelled, "usurp", 0.05)
    samples = result.having("with_own")
    assert_labels(samples, OF_MAIN | {"operator": "ours", "odd": "\\xff\n\x1b[2J"})
    assert not any("forged" in s.labels.values() for s in result.samples)
    assert result.stats["labels_dropped"] >= total(samples)


@pytest.mark.parametrize(
    ("flags", "labels"),
    [
        ("--drop-label tid,program:tenant,trace_id", {"service": "shop"}),
        ("--drop-label program", {}),
        ("--unwind fp", {}),
        ("--unwind snapshot", OF_MAIN),
        ("--kernel-only", OF_MAIN),
    ],
)
def test_flags_choose_the_labels(start, target, labelled, flags, labels):
    process = target.start(labelled, "stay", stdout=subprocess.PIPE)
    process.stdout.readline()
    recording = start("--cgroup", target.path, *flags.split())
    let_work([process.pid], 0.06)
    result = recording.stop()
    assert_labels(result.samples, labels)
    assert result.stats["labels_dropped"] == 0
