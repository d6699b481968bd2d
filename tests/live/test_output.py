"""The files that a capture writes, and what it says."""

import fcntl
import json
import os
import platform
import pty
import random
import re
import select
import shutil
import stat
import subprocess
import time
from collections import Counter
from pathlib import Path

import pytest

from support.harness import PATIENCE, STACKTAP, assert_one_line, wait_until
from support.pprof import Profile, total
from support.reports import pprof_program


@pytest.fixture
def record_in(cgroup, folder):
    """Runs stacktap record in the test's folder."""

    def run(*arguments, prefix=(), **options):
        return cgroup.run(*prefix, STACKTAP, "record", "-F", 999, *arguments, cwd=folder, **options)

    return run


@pytest.fixture
def full_pipe():
    ends = os.pipe()
    with open(ends[0], "rb") as reader, open(ends[1], "wb", buffering=0) as writer:
        writer.write(bytes(fcntl.fcntl(writer, fcntl.F_GETPIPE_SZ)))
        yield reader, writer


@pytest.fixture
def small_disk(folder):
    disk = folder / "disk"
    disk.mkdir()
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=64k", "tmpfs", disk], check=True)
    (disk / "old").write_text("precious")
    yield disk
    subprocess.run(["umount", "-l", disk], check=True)


def test_the_real_pprof_reads_it_without_the_binary(record_in, workload, folder):
    program = shutil.copy(workload("shares"), folder)
    assert record_in("--label", "run=one", "--keep-label", "cpu", "--", program, 1).returncode == 0
    os.unlink(program)
    ours = Profile((folder / "stacktap.pb.gz").read_bytes())

    def pprof(*flags):
        command = [pprof_program(), *flags, folder / "stacktap.pb.gz"]
        outcome = subprocess.run(command, capture_output=True, text=True, check=True)
        assert not outcome.stderr
        return outcome.stdout

    top = pprof("-top", "-sample_index=samples", "-nodefraction=0")
    assert "File: shares" in top and f"of {total(ours.samples)} total" in top
    for name in ("half", "three_tenths", "one_fifth", "main"):
        cumulative = int(re.search(rf"(\d+) +[\d.]+% +{name}$", top, re.M)[1])
        assert cumulative == total(s for s in ours.samples if name in s.names) > 100
    assert "Type: cpu" in pprof("-top")
    keys = re.findall(r"^ *(\w+): Total", pprof("-tags"), re.M)
    assert set(keys) == {"pid", "tid", "cpu", "process", "thread", "exe", "cgroup", "run"}


def test_profile_contents(record, workload, cgroup):
    program = workload("shares")
    result = record("--", program, 0.5)
    profile, sample = result.profile, result.having("half")[0]

    assert profile.sample_types == ["samples/count", "cpu/nanoseconds"]
    assert profile.period_type == "cpu/nanoseconds"
    assert f"host: {platform.node()}" in profile.comments
    assert any(platform.release() in comment for comment in profile.comments)
    assert sample.labels == {
        "pid": sample.labels["tid"],
        "tid": sample.labels["pid"],
        "process": "shares",
        "thread": "shares",
        "exe": str(program),
        "cgroup": cgroup.name,
    }

    notes = subprocess.check_output(["readelf", "-n", program], text=True)
    assert profile.mappings[0].file == str(program)
    assert profile.mappings[0].build_id == re.search(r"Build ID: (\w+)", notes)[1]
    frames = [frame for frame in profile.locations if frame.file == str(program)]
    frames = [frame for frame in frames if not re.search(r"\+0x|@plt", frame.name)]
    addresses = [hex(frame.address) for frame in frames]
    lines = subprocess.check_output(["addr2line", "-fe", program, *addresses], text=True)
    assert [frame.name for frame in frames] == lines.splitlines()[::2]


def test_stripped_function_is_one_box_named_for_its_start(record, workload, folder):
    program = workload("shares")
    subprocess.run(["strip", "-o", folder / "bare", program], check=True)
    symbols = subprocess.check_output(["nm", program], text=True)
    start = int(re.search(r"(\w+) t half$", symbols, re.M)[1], 16)
    result = record("--", folder / "bare", 1)

    assert total(result.having(f"bare+{start:#x}")) == pytest.approx(500, abs=75)
    assert result.stats["unnamed"][str(folder / "bare")] >= 900
    assert f"Symbols are missing for {folder}/bare" in result.stderr


def test_libc_is_named_from_its_debug_file(record, workload):
    sample = record("--", workload("shares"), 0.2).having("half")[0]
    assert sample.user[:4] == ["_start", "__libc_start_main", "__libc_start_call_main", "main"]


def test_kernel_addresses_have_no_random_offset(record, workload):
    starts = {}
    for line in Path("/proc/kallsyms").read_text().splitlines():
        address, _, name = line.split()[:3]
        starts.setdefault(name, []).append(int(address, 16))
    locations = record("--", workload("shapes"), "syscall", 0.3).profile.locations
    frames = [frame for frame in locations if frame.file == "[kernel.kallsyms]_stext"]

    assert len(frames) >= 10 and {frame.mapping.start for frame in frames} == {0xFFFFFFFF81000000}
    for frame in frames:
        address = frame.address - frame.mapping.start + starts["_stext"][0]
        assert any(-64 <= address - start < 1 << 16 for start in starts[frame.name])


def test_labels_can_be_added_and_dropped(record, workload):
    flags = ["--label", "a=1", "--label", "b=x=y", "--drop-label", "pid,tid", "--drop-label", "exe"]
    for sample in record(*flags, "--", workload("twin"), 0.2).having("alpha_work"):
        assert set(sample.labels) == {"a", "b", "process", "thread", "cgroup"}
        assert (sample.labels["a"], sample.labels["b"]) == ("1", "x=y")


def test_folded_has_the_same_counts_as_pprof(record_in, workload, folder):
    record_in("-o", "a.folded", "-o", "a.pb.gz", "--", workload("shapes"), "syscall", 0.3)
    expected = Counter()
    for sample in Profile((folder / "a.pb.gz").read_bytes()).samples:
        expected[";".join([sample.labels["process"], *sample.with_inlined])] += sample.count

    lines = (folder / "a.folded").read_text().splitlines()
    assert sorted(lines) == sorted(f"{stack} {count}" for stack, count in expected.items())
    assert len(lines) > 5


def test_stdout_holds_only_the_profile(record_in, workload):
    command = ["--", "sh", "-c", f"echo noise; {workload('twin')} 0.2"]
    binary = record_in("-o", "-", *command, text=False)
    assert Profile(binary.stdout).samples and b"noise" in binary.stderr

    text = record_in("-o", "-", "--format", "folded", *command).stdout
    assert "alpha_work" in text and all(re.fullmatch(r".+ \d+", s) for s in text.splitlines())


def test_hostile_names_stay_text(record_in, workload, folder, cgroup):
    name = b"a;b\n\x1b[2J\xff"
    program = shutil.copy(workload("twin"), folder / "twin")
    subprocess.run([b"objcopy", b"--redefine-sym", b"alpha_work=f" + name, program], check=True)
    program = shutil.move(program, folder / os.fsdecode(name))
    group = cgroup.child(os.fsdecode(name.replace(b"\n", b"")))
    outputs = ["-o", "a.folded", "-o", "a.pb.gz", "--stats", "a.json", "--label", b"k=" + name]
    outcome = group.run(STACKTAP, "record", "-F", 999, *outputs, "--", program, 0.3, cwd=folder)

    valid, escaped = "a;b\n\x1b[2J\\xff", r"a\x3bb\x0a\x1b[2J\xff"
    samples = Profile((folder / "a.pb.gz").read_bytes()).samples
    kept = [s for s in samples if f"f{valid}" in s.names]
    assert total(kept) >= 200 and kept[0].labels["process"] == kept[0].labels["k"] == valid
    assert kept[0].labels["cgroup"].endswith("\\xff") and kept[0].labels["exe"].endswith(valid)
    assert re.search(
        rf"^{re.escape(escaped)};_start;.*;f{re.escape(escaped)} \d+$",
        (folder / "a.folded").read_text(),
        re.M,
    )
    assert json.loads((folder / "a.json").read_text())["samples"] == total(samples)
    assert "\x1b" not in outcome.stderr and r"fa;b\x0a\x1b[2J\xff" in outcome.stderr


def test_summary_off_a_terminal_is_plain(record_in, workload, folder):
    outcome = record_in("-o", "it's.pb.gz", "--", workload("twin"), 0.3)
    samples = total(Profile((folder / "it's.pb.gz").read_bytes()).samples)

    assert re.search(r"% +alpha_work\n", outcome.stderr)
    assert re.search(rf"\n{samples} samples in .*% whole stacks, .* 0 lost", outcome.stderr)
    assert "go tool pprof -http=: 'it'\\''s.pb.gz'\n" in outcome.stderr
    assert not re.search("[\r\x1b]", outcome.stderr) and not outcome.stdout


def test_progress_on_a_terminal(cgroup, folder, twins):
    target = cgroup.start(twins[0], 1000)
    ours, theirs = pty.openpty()
    command = [STACKTAP, "record", "-p", target.pid, "-d", "1h"]
    environment = os.environ | {"TERM": "xterm"}
    process = cgroup.start(*command, cwd=folder, stderr=theirs, env=environment)
    chunks = []

    def shown():
        while select.select([ours], [], [], 0)[0]:
            chunks.append(os.read(ours, 1 << 16))
        return b"".join(chunks).decode(errors="replace")

    progress = r"\r\x1b\[K[#.]{20} [\d.]+s +[1-9]\d* samples"
    wait_until(lambda: len(re.findall(progress, shown())) >= 2 or process.poll() is not None)
    process.terminate()
    assert process.wait() == 0
    refused = cgroup.run(*command, "-o", "-", stdout=theirs)

    assert len(re.findall(progress, shown())) >= 2
    assert re.search(r"\r\x1b\[K +self +total", shown())
    assert_one_line(refused, 1, "terminal")


def test_file_is_private_and_belongs_to_the_user_behind_sudo(record_in, folder):
    (folder / "old").write_text("replace me")
    record_in("-o", "old", "--", "true", env=os.environ | {"SUDO_UID": "4321", "SUDO_GID": "8765"})
    status = (folder / "old").stat()

    assert (stat.S_IMODE(status.st_mode), status.st_uid, status.st_gid) == (0o600, 4321, 8765)
    assert Profile((folder / "old").read_bytes()) and os.listdir(folder) == ["old"]


def test_links_pipes_and_devices_are_not_replaced(record_in, folder):
    (folder / "real").write_text("")
    (folder / "link").symlink_to("real")
    subprocess.run(["mknod", folder / "null", "c", "1", "3"], check=True)
    outputs = ["-o", "link", "-o", "null", "-o", "/dev/stdout"]
    outcome = record_in(*outputs, "--", "true", text=False)

    assert (folder / "link").is_symlink() and (folder / "null").is_char_device()
    assert (folder / "real").read_bytes() == outcome.stdout and Profile(outcome.stdout)


def test_another_users_link_is_refused(record_in, folder):
    (folder / "victim").write_text("precious")
    (folder / "link").symlink_to("victim")
    os.lchown(folder / "link", 4321, 4321)

    assert_one_line(record_in("-o", "link", "--", "true"), 125, "another user's")
    assert (folder / "victim").read_text() == "precious"


def test_disk_that_fills_leaves_the_old_file_and_the_other_outputs(record_in, small_disk, folder):
    fill = f"cat /dev/zero > {small_disk}/filler 2> /dev/null; true"
    outcome = record_in("-o", "disk/old", "-o", "disk/new", "-o", "safe", "--", "sh", "-c", fill)

    assert outcome.returncode == 125 and "'disk/old': No space left" in outcome.stderr
    assert sorted(os.listdir(small_disk)) == ["filler", "old"]
    assert (small_disk / "old").read_text() == "precious" and Profile(
        (folder / "safe").read_bytes()
    )
    assert_one_line(record_in("-o", "disk/new", "--", "echo", "ran"), 125, "No space left")


def test_disk_too_small_for_the_whole_file(record_in, small_disk, workload):
    outcome = record_in("-o", "disk/old", "--format", "folded", "--", workload("maze"), 1)

    assert outcome.returncode == 125 and "No space left" in outcome.stderr
    assert os.listdir(small_disk) == ["old"] and (small_disk / "old").read_text() == "precious"


def test_closed_pipe_and_file_size_limit_are_errors_not_signals(record_in, workload, folder):
    reader, writer = os.pipe()
    os.close(reader)
    outcome = record_in("-o", "-", "--", "true", stdout=writer)
    os.close(writer)
    assert outcome.returncode == 125 and "Broken pipe" in outcome.stderr

    outcome = record_in("--", workload("maze"), 0.3, prefix=["prlimit", "--fsize=1000"])
    assert outcome.returncode == 125 and "File too large" in outcome.stderr
    assert not os.listdir(folder)


@pytest.mark.parametrize("command", ["record -o -", "trace main"])
def test_a_signal_ends_the_wait_for_a_reader(cgroup, folder, workload, full_pipe, command):
    name, *words = command.split()
    arguments = [name, "-o", folder / "p", *words, "--", workload("twin"), 0.01]
    process = cgroup.start(STACKTAP, *arguments, stdout=full_pipe[1], stderr=subprocess.PIPE)
    wait_until((folder / "p").exists)
    process.terminate()
    assert b"Interrupted" in process.communicate(timeout=PATIENCE)[1]
    assert process.returncode == 125


def test_a_slow_reader_gets_all(cgroup, folder, workload, full_pipe):
    arguments = ["--format=folded", "-o", folder / "p", "-o", "-", "--", workload("maze"), 0.3]
    process = cgroup.start(STACKTAP, "record", "-F", 999, *arguments, stdout=full_pipe[1])
    full_pipe[1].close()
    wait_until((folder / "p").exists)
    time.sleep(2.2)
    assert full_pipe[0].read().lstrip(b"\0") == (folder / "p").read_bytes()
    assert process.wait() == 0


@pytest.mark.slow
def test_kill_at_any_moment_leaves_only_whole_files(cgroup, folder, workload):
    target = cgroup.start(workload("maze"), 1000)
    names = [f"{number}.folded" for number in range(40)]
    outputs = [word for name in names for word in ("-o", name)]
    chance, partly_done = random.Random(1), 0

    # Whether a kill lands between the first file and the last is up to the scheduler.
    for attempt in range(200):
        if attempt >= 8 and partly_done:
            break
        for name in names:
            (folder / name).write_text("old")
        command = [STACKTAP, "record", "-F", 999, "-p", target.pid, "--max-samples", 500]
        command += ["--symbols", "names"]
        process = cgroup.start(*command, *outputs, cwd=folder, stderr=subprocess.DEVNULL)
        while (folder / names[0]).stat().st_size == len("old") and process.poll() is None:
            time.sleep(0.0005)
        time.sleep(chance.uniform(0, 0.005))
        process.kill()
        process.wait()

        texts = [path.read_text() for path in folder.iterdir()]
        partly_done += "old" in texts
        for text in set(texts) - {"old"}:
            assert sum(int(line.split()[-1]) for line in text.splitlines()) == 500
    assert partly_done


def test_redirected_descriptor_is_written_not_replaced(record_in, folder):
    (folder / "log").write_text("earlier\n")
    with open(folder / "log", "a") as log:
        record_in("-o", "/dev/null", "--stats", "/dev/stdout", "--", "true", stdout=log)
    earlier, stats = (folder / "log").read_text().split("\n", 1)
    assert earlier == "earlier" and "samples" in json.loads(stats)


def test_command_may_remove_the_output_folder_and_make_it_again(record_in, folder):
    (folder / "out").mkdir()
    assert record_in("-o", "out/p", "--", "sh", "-c", "rm -r out; mkdir out").returncode == 0
    assert Profile((folder / "out" / "p").read_bytes())
