"""Marks, past labels, notes and the timeline, from programs that use libstacktap."""

import csv
import fcntl
import os
import random
import shutil
import signal
import subprocess
import time

import pytest

from support.agent import Agent, Control, read_windows
from support.harness import BUILD, ROOT, STACKTAP, assert_one_line, compile_workload, wait_until
from support.pprof import share, total
from support.receiver import Receiver
from support.timelines import HEADER, mark, write_marks

pytestmark = pytest.mark.names_only

SHARED = ("-Wl,--no-as-needed", f"-L{BUILD}", "-lstacktap", "-Wl,-rpath,$ORIGIN")
ARCHIVE = ("-Wl,-u,stacktap_mark,-u,stacktap_label_set", str(BUILD / "libstacktap.a"))


@pytest.fixture
def eventful(workload, folder):
    """A copy of the program and of the library, whose probe no other test shares."""
    shutil.copy(BUILD / "libstacktap.so.1", folder)
    return shutil.copy(workload("eventful", *SHARED), folder)


@pytest.fixture
def marks(folder):
    return folder / "marks.csv"


def rows(path):
    with open(path, newline="", errors="backslashreplace") as file:
        reader = csv.DictReader(file)
        assert reader.fieldnames == HEADER
        found = list(reader)
    for row in found:
        row |= {key: int(row[key]) for key in HEADER if key not in ("name", "metadata")}
    times = [row["steady_time_ns"] for row in found]
    assert times == sorted(times)
    return found


def names(path):
    return [row["name"] for row in rows(path)]


def notes(profile):
    return [comment for comment in profile.comments if comment.startswith("note ")]


def events_lost(profile):
    return sum(int(c.split()[-1]) for c in profile.comments if c.startswith("events lost:"))


class Puppet:
    """The workload, making the calls that it is told to."""

    def __init__(self, cgroup, *command):
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        self.process = cgroup.start(*command, **pipes, text=True, bufsize=1)
        assert self.process.stdout.readline()

    def __call__(self, *lines):
        """Returns whether a profiler is listening."""
        for line in lines or [""]:
            print(line, file=self.process.stdin)
            answer = self.process.stdout.readline()
        assert answer
        return answer == "heard\n"

    def end(self):
        self.process.stdin.close()
        self.process.wait()


def check_four_threads(found):
    assert len(found) == 400
    for thread in range(4):
        own = [row for row in found if row["name"].startswith(f"t{thread}/")]
        assert [row["name"] for row in own] == [f"t{thread}/{i}" for i in range(100)]
        tids, before = zip(*(map(int, row["metadata"].split()) for row in own), strict=True)
        assert [row["tid"] for row in own] == list(tids)
        readings = [t for row, t0 in zip(own, before, strict=True) for t in (t0, row[HEADER[2]])]
        assert readings == sorted(readings)
    assert len({row["pid"] for row in found}) == 1 and len({row["tid"] for row in found}) == 4


def test_four_threads_yield_400_ordered_rows(record, eventful, marks):
    before = time.time()
    result = record("--marks", marks, "--", eventful, "threads")
    check_four_threads(rows(marks))
    assert all(before < row["wall_time_us"] / 1e6 < time.time() for row in rows(marks))
    assert result.values("timestamp") <= {None} and not events_lost(result.profile)


@pytest.mark.parametrize("flags", ["-static -s", "-fuse-ld=lld -Wl,--gc-sections"])
def test_library_is_heard_from_within_a_program(record, folder, marks, flags):
    program = compile_workload("eventful", folder / "program", *flags.split(), *ARCHIVE)
    record("--marks", marks, "--", program, "threads")
    check_four_threads(rows(marks))


def test_events_do_not_race(record, folder, marks):
    flags = ["-fsanitize=thread", "-O1", "-g", f"-I{ROOT}", *sorted(ROOT.glob("user/client/*.c"))]
    program = compile_workload("eventful", folder / "program", *flags)

    # This ThreadSanitizer cannot cope with as much randomisation as newer kernels have.
    result = record("--marks", marks, "--", program, "threads", prefix=["setarch", "-R"])
    assert "ThreadSanitizer" not in result.stderr
    check_four_threads(rows(marks))


def test_memory_is_that_in_proc(record, eventful, marks):
    result = record("--marks", marks, "--", eventful, "memory")
    status = [list(map(int, line.split())) for line in result.stdout.splitlines()]
    assert rows(marks)[-1]["rss_kb"] > 16 * 1024
    for row, before, after in zip(rows(marks), status[::2], status[1::2], strict=True):
        for key, *around in zip(("vm_kb", "rss_kb"), before, after, strict=True):
            assert min(around) <= row[key] <= max(around)


def test_limits_refuse_and_text_stays_text(record, eventful, marks):
    result = record("--marks", marks, "--", eventful, "limits")
    texts = [(row["name"], row["metadata"]) for row in rows(marks)]
    assert texts == [("x" * 510, "x" * 1023), ('\'=a,"b"', "one\ntwo")]
    assert notes(result.profile) == [r"note host: ours\x0alost: 9 of 9 samples"]


def test_times_agree_with_the_programs_clock(record, eventful, marks):
    result = record("--timeline", "--marks", marks, "--", eventful, "phases")
    begin, middle, end = map(int, result.stdout.split())
    first = rows(marks)[0]
    offset = first["wall_time_us"] * 1000 - first["steady_time_ns"]
    assert names(marks) == ["begin", "halfway through"]
    assert abs(offset - (time.time_ns() - time.monotonic_ns())) < 1e9
    for name, low, high in ("fast", begin, middle), ("slow", middle, end):
        times = [sample.labels["timestamp"] - offset for sample in result.having(name)]
        assert len(set(times)) == total(result.having(name)) > 10
        assert low <= min(times) and max(times) <= high + 1000


def test_page_and_report_show_what_was_recorded(record, cgroup, eventful, marks, folder):
    page, profile = folder / "page.html", folder / "kept.pb.gz"
    record("--timeline", "--marks", marks, "-o", page, "-o", profile, "--", eventful, "phases")
    assert "halfway through" in page.read_text()
    cut = ["--marks", marks, "--from", "halfway through", "--format", "folded"]
    lines = cgroup.run(STACKTAP, "report", *cut, profile).stdout
    assert ";slow" in lines and ";fast" not in lines


def test_times_do_not_count_as_stacks(record, workload):
    options = ["--timeline", "--max-stacks", 150, "--user-only"]
    result = record(*options, "--", workload("shares"), 1)
    assert len(result.values("timestamp")) > 300 and not result.stats["lost"]["max_stacks"]


@pytest.mark.parametrize(
    "options", [[], ["--unwind", "snapshot", "--drop-label", "pid,tid"]], ids=["plain", "snapshots"]
)
def test_past_labels_go_on_the_samples_of_their_range(record, eventful, options):
    result = record("--timeline", *options, "--", eventful, "requests")
    assert total(result.having("fast")) > 50 and total(result.having("slow")) > 100
    assert share(result.having("fast"), lambda s: s.labels["slow"] == "no") >= 99
    assert share(result.having("slow"), lambda s: s.labels["slow"] in ("first", "second")) >= 99
    assert {sample.labels["run"] for sample in result.having("slow")} == {"all"}
    if not options:
        owners = {(s.labels["tid"], s.labels["slow"]) for s in result.having("slow")}
        assert len(owners) == len(dict(owners)) == len({name for _, name in owners}) == 2


def test_only_the_target_is_heard_old_or_new(start, cgroup, target, eventful, marks, folder):
    old, outsider = Puppet(target, eventful), Puppet(cgroup, eventful)
    assert not old()
    capture = start("--cgroup", target.path, "--marks", marks)
    assert old("mark old") and outsider("mark outsider", "note outsider yes")

    # Another file at the same path, as in a container, and with pids of its own.
    script = 'mount -t tmpfs none "$1" && cp "$2" "$3" "$1" && exec "$1/eventful"'
    (folder / "mount").mkdir()
    files = [folder / "mount", eventful, folder / "libstacktap.so.1"]
    new = Puppet(target, "unshare", "-mpf", "sh", "-c", script, "sh", *files)
    wait_until(new)
    new("mark new")

    assert not notes(capture.stop().profile) and names(marks) == ["old", "new"]
    assert rows(marks)[0]["pid"] == old.process.pid and rows(marks)[1]["pid"] > 1
    wait_until(lambda: not old())


def test_file_outside_the_target_gets_no_probe(start, cgroup, target, eventful):
    outsider = Puppet(cgroup, eventful)
    capture = start("--cgroup", target.path, "--timeline")
    assert not outsider()
    (target.path / "cgroup.procs").write_text(str(outsider.process.pid))
    wait_until(lambda: outsider("work"))
    capture.stop()


def test_file_is_not_overwritten_until_its_probe_is_gone(start, cgroup, target, eventful, folder):
    puppet, ctl = Puppet(target, eventful), Control(folder / "control")
    capture = start("--cgroup", target.path, "--timeline", "--control", ctl.path)
    library = folder / "libstacktap.so.1"

    # This changes nothing, so the probe comes back.
    open(library, "r+b").close()
    wait_until(puppet)

    puppet.end()
    ctl("pause")
    shutil.copy(BUILD / library.name, library)
    assert not Puppet(cgroup, eventful)()
    capture.stop()


def test_past_labels_follow_the_programs_own_clock(start, target, eventful):
    puppet = Puppet(target, "unshare", "-fT", "--monotonic=-5", eventful)
    capture = start("--cgroup", target.path, "--timeline")
    puppet("work", "past kept yes")
    assert share(capture.stop().having("slow"), lambda s: "kept" in s.labels) == 100


def test_file_under_two_overlays_is_heard_once(start, target, eventful, folder, marks):
    lower, empty = folder / "lower", folder / "empty"
    for path in lower, empty:
        path.mkdir()
    for path in eventful, folder / "libstacktap.so.1":
        shutil.copy(path, lower)
    script = f"mount -t overlay -o lowerdir={lower}:{empty} none {empty} && exec {empty}/eventful"
    puppets = [Puppet(target, "unshare", "-m", "sh", "-c", script) for _ in range(2)]
    capture = start("--cgroup", target.path, "--marks", marks)
    assert all(puppet(f"mark {i}") for i, puppet in enumerate(puppets))
    capture.stop()
    assert names(marks) == ["0", "1"]


def test_false_events_forge_nothing(record, folder, marks):
    flags = [f"-I{ROOT}", ROOT / "user/client/check.c"]
    program = compile_workload("false_events", folder / "liar", *flags)
    options = ["--timeline", "--label", "operators=own", "--marks", marks]
    result = record(*options, "--", program)
    forged = {key for s in result.samples for key, value in s.labels.items() if value == "forged"}
    assert forged == {"fair"} and result.values("operators") == {"own"}
    assert names(marks)[-1] == "last" and len(notes(result.profile)) == 256
    assert events_lost(result.profile) > 744 and "events" in result.stderr
    assert not any("\n" in comment for comment in result.profile.comments)


def test_every_mark_is_kept_or_counted(start, target, eventful, marks):
    puppet = Puppet(target, eventful)
    capture = start("-p", puppet.process.pid, "--marks", marks)
    capture.process.send_signal(signal.SIGSTOP)
    puppet("flood 6000")
    capture.process.send_signal(signal.SIGCONT)
    lost = events_lost(capture.stop().profile)
    assert lost > 0 and lost + len(rows(marks)) == 6000


def test_ctl_marks_snapshots_and_appends(record, start, target, eventful, marks, folder):
    record("--marks", marks, "--marks-append", "--", eventful, "phases")
    puppet, ctl = Puppet(target, eventful), Control(folder / "control")
    options = ["--timeline", "--marks", marks, "--marks-append", "--control", ctl.path]
    capture = start("--cgroup", target.path, *options)
    puppet("mark cleared", "note cleared yes")
    ctl("clear")
    puppet("work", "mark own", "note release 2")
    ctl("mark", "script", "a, b\nc\\x")

    snapshot = ctl.snapshot()
    assert notes(snapshot) == ["note release: 2"]
    assert all("timestamp" in sample.labels for sample in snapshot.samples)
    assert names(marks) == ["begin", "halfway through", "own", "script"]

    ctl("snapshot", "--marks", folder / "so-far.csv")
    assert names(folder / "so-far.csv") == ["own", "script"]

    ctl("pause")
    ctl("mark", "paused")
    puppet("past late yes")
    assert ctl.attempt("label", "timestamp=1").returncode == 1
    assert share(capture.stop().having("slow"), lambda s: "late" in s.labels) == 100
    assert names(marks) == ["begin", "halfway through", "own", "script", "paused"]
    assert rows(marks)[3]["metadata"] == "a, b\nc\\x"

    record("--marks", marks, "--", "true")
    assert not rows(marks)


def test_any_text_goes_to_pythons_csv_and_back(record, marks):
    rng = random.Random(3)

    def cell():
        text = "".join(rng.choices("a,;\"\r\n\t=+-@' é\\", k=rng.randint(1, 6)))
        return "'" + text if text[0] in "=+-@\t\r'" else text

    sent = [mark(cell(), i, cell()) for i in range(1000)]
    write_marks(marks, *sent[::-1])
    for _ in range(2):
        record("--marks", marks, "--marks-append", "--", "true")
        assert [list(row.values()) for row in rows(marks)] == sent


def test_append_leaves_a_file_alone_if_it_would_lose_a_column(cgroup, marks):
    text = ",".join([*HEADER, "remarks"]) + "\na,1,2,3,4,,5,6,checked\n"
    marks.write_text(text)
    flags = ["-o", "/dev/null", "--marks", marks, "--marks-append"]
    outcome = cgroup.run(STACKTAP, "record", *flags, "--", "true")

    assert_one_line(outcome, 125, "9 columns", "leave out --marks-append")
    assert marks.read_text() == text


def test_append_waits_its_turn(start, eventful, marks, folder):
    with open(write_marks(marks)) as held:
        fcntl.flock(held, fcntl.LOCK_EX)
        capture = start("--marks", marks, "--marks-append", "--", eventful, "phases")
        wait_until((capture.folder / "stats").exists)
        capture.catch_up()
        write_marks(folder / "next", mark("other run", 0)).rename(marks)
    capture.finish()
    assert sorted(names(marks)) == ["begin", "halfway through", "other run"]


@pytest.mark.parametrize("mode", ["off-cpu", "wall"])
def test_marks_are_heard_in_other_modes(record, eventful, marks, mode):
    result = record("--mode", mode, "--marks", marks, "--", eventful, "threads")
    check_four_threads(rows(marks))
    assert result.profile.sample_types[1] == mode.replace("-", "_") + "/nanoseconds"
    assert any(sample.nanoseconds for sample in result.samples)


@pytest.fixture
def fast_disk(folder):
    """Where the agent's writers cannot fall behind."""
    (folder / "out").mkdir()
    subprocess.run(["mount", "-t", "tmpfs", "none", folder / "out"], check=True)
    yield folder / "out"
    subprocess.run(["umount", "-l", folder / "out"], check=True)


def test_agent_writes_each_windows_marks_and_lets_go(cgroup, target, eventful, folder, fast_disk):
    mount, windows, lists = folder / "mount", fast_disk / "windows", fast_disk / "marks"
    for path in mount, windows, lists:
        path.mkdir()
    subprocess.run(["mount", "-t", "tmpfs", "none", mount], check=True)
    for path in eventful, folder / "libstacktap.so.1":
        shutil.copy(path, mount)
    puppet = Puppet(target, mount / "eventful")
    outputs = ["-o", windows / "%05d.pb.gz", "--marks", lists / "%05d.csv", "--interval", "400ms"]
    agent = Agent(cgroup, folder, "--cgroup", target.path, "--timeline", "-F", 999, *outputs)

    def written():
        return [names(path) for path in sorted(lists.glob("[0-9]*.csv")) if rows(path)]

    for name in "ab":
        assert puppet("work", f"mark {name}")
        wait_until(lambda name=name: [name] in written())
    puppet.end()
    wait_until(lambda: not subprocess.run(["umount", mount], capture_output=True).returncode)
    agent.stop()

    assert written() == [["a"], ["b"]]
    assert {name[:5] for name in os.listdir(lists)} == {name[:5] for name in os.listdir(windows)}
    samples = [s for window in read_windows(windows) for s in window.samples if "slow" in s.names]
    assert samples and all("timestamp" in s.labels and "pid" not in s.labels for s in samples)


def test_pushed_samples_have_past_labels_but_no_times(cgroup, target, eventful, folder):
    puppet = Puppet(target, eventful)
    with Receiver().open() as server:
        options = ["--timeline", "-F", 999, "--interval", "1h", "--push", server.url]
        options += ["--spool", "spool", "--cgroup", target.path]
        first = Agent(cgroup, folder, *options, prefix=["env", "no_proxy=*"])
        puppet("work", "past tenant blue")
        first.stop()

        # It sends whatever the first had no time for.
        second = Agent(cgroup, folder, *options, prefix=["env", "no_proxy=*"])
        wait_until(server.stored)
        second.stop()
    labels = [dict(stack.labels) for upload in server.stored() for stack in upload.counts]
    assert any(each.get("tenant") == "blue" for each in labels)
    assert not any("timestamp" in each for each in labels)


@pytest.mark.parametrize(
    ("words", "status", "hint"),
    [
        ("record --marks-append", 2, "--marks FILE"),
        ("record --timeline --label timestamp=1", 2, "timestamp"),
        ("record --marks same -o same", 1, "twice"),
        ("record --marks bad.csv --marks-append", 1, "bad.csv"),
        ("agent --marks plain.csv", 2, "--marks"),
        ("top --timeline", 2, "--timeline"),
        ("ctl mark", 2, "NAME"),
    ],
)
def test_misuse_is_refused(cgroup, folder, words, status, hint):
    (folder / "bad.csv").write_text("no marks\n")
    aim = [] if words.startswith("ctl") else ["--cgroup", cgroup.path]
    assert_one_line(cgroup.run(STACKTAP, *words.split(), *aim, cwd=folder), status, hint)
    assert (folder / "bad.csv").read_text() == "no marks\n"
