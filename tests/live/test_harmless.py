"""A job that works alone works under the profiler: its space comes back, and its mounts can go."""

import contextlib
import itertools
import os
import re
import shutil
import signal
import subprocess
import time
from pathlib import Path

import pytest

from support.agent import Agent
from support.debug_data import line_of, sh
from support.harness import ROOT, catch_up, let_work, wait_until
from support.jit import Jit, line, names
from support.library import WITH_ARCHIVE
from support.pprof import total
from support.readers import readers_of
from support.serving import Server

# A file has to be opened before it goes, which a reader on a CPU that is held up could miss.
pytestmark = pytest.mark.usefixtures("one_cpu")

MB = 1000 * 1000
WITH_LIBRARY = (f"-I{ROOT}", "-Wl,-u,stacktap_mark", *WITH_ARCHIVE)
PIPES = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "bufsize": 0}


@pytest.fixture
def mount(folder):
    """mount("-t", "tmpfs", "tmpfs") mounts that on folder/mount."""
    path = folder / "mount"
    path.mkdir()

    def run(*arguments):
        subprocess.run(["mount", *arguments, path], check=True)
        return path

    yield run
    subprocess.run(["umount", "-lq", path], check=False)


@pytest.fixture
def tmpfs(mount):
    return mount("-t", "tmpfs", "-o", f"size={100 * MB}", "tmpfs")


class Profiler:
    """`record` or an agent. Neither cuts before the end, unless it wants to."""

    def __init__(self, kind, start, cgroup, folder, *arguments, **options):
        if kind == "record":
            self.running = start(*arguments, **options)
        else:
            own = ["-F", 999, "--interval", "1h", "-o", folder / "%05d"]
            self.running = Agent(cgroup, folder, *own, *arguments, **options)
        self.pid = self.running.process.pid

    def samples(self):
        if isinstance(self.running, Agent):
            return self.running.ctl.snapshot().samples
        return self.running.stop().samples


@pytest.fixture(params=["record", "agent"])
def profile(request, start, cgroup, folder, target):
    choice = ["--cgroup", target.path]
    return lambda *flags, **options: Profiler(
        request.param, start, cgroup, folder, *choice, *flags, **options
    )


def used(path):
    status = os.statvfs(path)
    return (status.f_blocks - status.f_bfree) * status.f_frsize


def family(pid):
    children = Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
    return [pid, *map(int, children)]


def is_at_work(pid):
    with contextlib.suppress(FileNotFoundError, ProcessLookupError):
        states = [Path(f"/proc/{p}/stat").read_text().rpartition(")")[2][1] for p in family(pid)]
        return not set(states) <= set("SZ")
    return True


def assert_within_a_second(profiler, condition):
    """Only time that stacktap sleeps through counts, so a busy machine makes no difference."""
    slept = 0
    while not condition():
        assert slept < 1
        if not is_at_work(profiler.pid):
            slept += 0.01
        time.sleep(0.01)


def unsized_code(program):
    """The C runtime runs such code before and after main(), and it has no name in any profile."""
    listing = subprocess.check_output(["nm", "-nS", "--defined-only", program], text=True)
    symbols = [line.split() for line in listing.splitlines()]
    return [
        range(int(symbol[0], 16), int(following[0], 16))
        for symbol, following in itertools.pairwise(symbols)
        if len(symbol) == 3 and symbol[1] in "tT"
    ]


def runs_named(samples, program):
    """The copies that ran, after checking that no frame in them lacks a name or a caller."""
    leaves = [s for s in samples if Path(s.frames[-1].file).name.startswith("round")]
    unnamed = {f.address for s in leaves for f in s.frames if re.match(r"round\d+\+0x", f.name)}
    unsized = unsized_code(program)
    assert not {hex(address) for address in unnamed if not any(address in r for r in unsized)}
    working = [s for s in leaves if "alpha_work" in s.names]
    assert all("main" in s.names and not s.marker for s in working)
    return {s.labels["process"] for s in working}


def rounds(count):
    return {f"round{number}" for number in range(count)}


@pytest.fixture
def large(workload, folder):
    """It runs neither crtbegin.o nor the lazy binder's stub, which have no sized symbols."""
    flags = ["-g", "-nostartfiles", "-l:Scrt1.o", "-Wl,-z,now"]
    path = shutil.copy(workload("twin", *flags), folder / "large")
    os.truncate(path, 10 * MB)
    return path


def test_job_that_copies_runs_and_deletes_programs_has_room(profile, target, large, tmpfs):
    profiler = profile()
    one = f"p={tmpfs}/round$i; cp --sparse=never {large} $p; $p 0.02; rm $p"
    job = target.run("sh", "-ec", f"for i in $(seq 0 24); do {one}; done")

    assert job.returncode == 0, job.stderr
    assert_within_a_second(profiler, lambda: not used(tmpfs))
    assert runs_named(profiler.samples(), large) == rounds(25)


@pytest.mark.parametrize("given, readers", [(0, -10), (5, 5)])
def test_reader_alone_runs_ahead_of_programs_that_may_be_deleted(record, folder, given, readers):
    job = f"cut -d' ' -f19 /proc/$PPID/stat /proc/self/stat >{folder}/nice"
    record("--", "sh", "-c", job, prefix=["nice", "-n", given - os.nice(0)])

    assert (folder / "nice").read_text().split() == [str(readers), str(given)]


@pytest.mark.parametrize("rate", [19, 999])
def test_space_is_back_within_a_second_and_lines_are_kept(profile, target, large, tmpfs, rate):
    profiler = profile("-F", rate, "--symbols", "full")
    program = shutil.copy(large, tmpfs / "round0")
    process = target.start(program, 1000)
    let_work([process.pid], 0.3)
    os.unlink(program)
    catch_up(profiler.pid)
    process.kill()
    process.wait()

    assert_within_a_second(profiler, lambda: not used(tmpfs))
    samples = profiler.samples()
    assert runs_named(samples, large) == rounds(1)
    assert line_of("twin.c", "burn(seconds)") in lines_of(samples)


def having(samples, name="alpha_work"):
    return [sample for sample in samples if name in sample.names]


@pytest.mark.parametrize("flags", [(), ("--timeline",)], ids=["plain", "probed"])
def test_library_that_is_unloaded_and_deleted_is_let_go(profile, target, workload, tmpfs, flags):
    host = workload("plugin_host", *WITH_LIBRARY)
    library = shutil.copy(workload("twin", "-shared", "-fPIC", *WITH_LIBRARY), tmpfs / "round0")
    profiler = profile(*flags)
    process = target.start(host, 0.3, **PIPES)
    process.stdout.readline()
    process.stdin.write(f"{library}\n".encode())
    process.stdout.readline()
    catch_up(profiler.pid)
    os.unlink(library)

    assert_within_a_second(profiler, lambda: not used(tmpfs))
    assert total(having(profiler.samples())) >= 100


def test_library_that_is_unloaded_and_unmounted_is_let_go(profile, target, workload, tmpfs):
    library = shutil.copy(workload("twin", "-shared", "-fPIC"), tmpfs / "round0")
    profiler = profile()
    process = target.start(workload("plugin_host", *WITH_LIBRARY), 0.3, **PIPES)
    process.stdout.readline()
    process.stdin.write(f"{library}\n".encode())
    process.stdout.readline()
    catch_up(profiler.pid)
    subprocess.run(["umount", tmpfs], check=True)

    assert_within_a_second(profiler, lambda: not binds_of(profiler))
    assert total(having(profiler.samples())) >= 100


def binds_of(profiler):
    """The file systems that it has a detached bind of. Such a bind is its own root folder."""
    devices = set()
    for pid in family(profiler.pid):
        with contextlib.suppress(FileNotFoundError, ProcessLookupError):
            for fd in Path(f"/proc/{pid}/fd").iterdir():
                if os.readlink(fd) in ("/", "/ (deleted)"):
                    devices.add(fd.stat().st_dev)
    return devices - {os.stat("/").st_dev}


@pytest.mark.parametrize("root", [(), ("chroot",)], ids=["program", "root"])
@pytest.mark.parametrize("where", [(), ("unshare", "-m")], ids=["ours", "container"])
def test_mount_can_go_at_once(profile, target, workload, mount, folder, where, root):
    program, mounter = workload("twin", "-static"), workload("mounter")
    profiler = profile()
    job = target.run(*where, mounter, folder / "mount", program, 0.1, 5, *root)

    assert job.returncode == 0, job.stderr
    assert_within_a_second(profiler, lambda: not binds_of(profiler))
    assert runs_named(profiler.samples(), program) == rounds(5)


def test_root_is_let_go_although_a_library_met_in_it_stays_in_use(profile, target, workload, tmpfs):
    jailed = target.start(workload("jailed"), tmpfs, **PIPES)
    jailed.stdout.readline()
    profiler = profile()
    jailed.communicate(b"\n")
    target.start("sh", "-c", "while sleep 0.1; do :; done")
    subprocess.run(["umount", tmpfs], check=True)

    assert_within_a_second(profiler, lambda: not binds_of(profiler))
    assert total(having(profiler.samples(), "__libc_start_main")) >= 50


def end_and_unmount(profiler, process, path):
    """A copy is made while the process lives, so it lives until stacktap has had its turn."""
    let_work([process.pid], 0.2)
    process.send_signal(signal.SIGSTOP)
    catch_up(profiler.pid)
    process.kill()
    process.wait()
    subprocess.run(["umount", path], check=True)


@pytest.mark.parametrize("chroot", [False, True], ids=["program", "root"])
def test_mount_can_go_where_binds_are_refused(profile, target, workload, tmpfs, chroot):
    """Some kernels want CAP_SYS_ADMIN for sampling, so the call itself is refused instead."""
    twin = workload("twin", "-static")
    program = shutil.copy(twin, tmpfs / "round0")
    profiler = profile(prefix=[workload("no_binds")])
    command = ["chroot", tmpfs, "/round0"] if chroot else [program]
    end_and_unmount(profiler, target.start(*command, 1000), tmpfs)

    assert runs_named(profiler.samples(), twin) == rounds(1)


def test_small_program_keeps_no_mount_busy_for_a_worker(profile, target, workload, tmpfs):
    """A worker takes milliseconds to start, in which a short job ends and unmounts."""
    twin = workload("twin")
    program = shutil.copy(twin, tmpfs / "round0")
    profiler = profile(prefix=[workload("no_binds")])
    with readers_of(program) as readers:
        process = target.start(program, 1000)
        let_work([process.pid], 0.2)
        samples = profiler.samples()

    assert readers - {process.pid} == {profiler.pid} and runs_named(samples, twin) == rounds(1)


def with_ballast(program, path, section, size=40 * MB):
    """A copy of `program` with one more section, which is too large for stacktap to copy."""
    ballast = path.parent / "ballast"
    with ballast.open("wb") as file:
        file.truncate(size)
    subprocess.run(["objcopy", f"--add-section={section}={ballast}", program, path], check=True)
    ballast.unlink()
    return path


def lines_of(samples):
    return {s.frames[s.names.index("alpha_work")].chain[-1][2] for s in having(samples)}


@pytest.mark.parametrize("section", [".debug_ballast", ".ballast"], ids=["dwarf", "data"])
def test_mount_of_a_large_program_can_go(profile, target, workload, tmpfs, section):
    twin = workload("twin", "-g")
    program = with_ballast(twin, tmpfs / "round0", section)
    profiler = profile(prefix=[workload("no_binds")])
    end_and_unmount(profiler, target.start(program, 1000), tmpfs)

    assert runs_named(profiler.samples(), twin) == rounds(1)


@pytest.mark.parametrize("fate", ["ends", "is deleted"])
def test_large_program_that_is_not_held_keeps_its_lines(profile, target, workload, tmpfs, fate):
    program = with_ballast(workload("twin", "-g"), tmpfs / "round0", ".ballast")
    profiler = profile("--symbols", "full", prefix=[workload("no_binds")])
    process = target.start(program, 1000)
    let_work([process.pid], 0.2)
    catch_up(profiler.pid)
    if fate == "ends":
        process.kill()
        process.wait()
    else:
        program.unlink()

    assert line_of("twin.c", "burn(seconds)") in lines_of(profiler.samples())


def test_mount_can_go_under_debuginfod(profile, target, workload, tmpfs, folder):
    twin = workload("twin", "-static", "-g")
    program = shutil.copy(twin, tmpfs / "round0")
    cache = ["env", f"DEBUGINFOD_CACHE_PATH={folder}/cache"]
    profiler = profile("--debuginfod", f"file://{folder}", prefix=[*cache, workload("no_binds")])
    end_and_unmount(profiler, target.start(program, 1000), tmpfs)

    assert runs_named(profiler.samples(), twin) == rounds(1)


@pytest.mark.parametrize("large", [False, True], ids=["small", "large"])
@pytest.mark.parametrize("binds", [True, False], ids=["bound", "copied"])
def test_debug_file_that_is_unmounted_with_its_program_gives_names(
    start, target, workload, tmpfs, binds, large
):
    program = workload("twin", "-g")
    with_ballast(program, tmpfs / "twin.debug", ".debug_ballast", 40 * MB if large else 1)
    sh(f"objcopy --strip-all --add-gnu-debuglink=twin.debug {program} round0", tmpfs)
    prefix = [] if binds else [workload("no_binds")]
    running = start("--cgroup", target.path, "--symbols", "full", prefix=prefix)
    end_and_unmount(running.process, target.start(tmpfs / "round0", 1000), tmpfs)

    samples = running.stop().samples
    assert runs_named(samples, program) == rounds(1)
    assert large or line_of("twin.c", "burn(seconds)") in lines_of(samples)


def test_disk_is_written_and_free_when_its_umount_returns(profile, target, workload, mount, folder):
    image = folder / "image"
    subprocess.run(["mkfs.ext4", "-q", image, "16M"], check=True, capture_output=True)
    disk = mount("-o", "loop", image)
    twin = workload("twin")
    program = shutil.copy(twin, disk / "round0")
    service = target.start(program, 1000)
    profiler = profile()
    end_and_unmount(profiler, service, disk)

    assert b"needs_recovery" not in subprocess.check_output(["dumpe2fs", "-h", image])
    assert runs_named(profiler.samples(), twin) == rounds(1)


def test_mount_with_a_probe_in_it_can_go(profile, target, workload, tmpfs):
    twin = workload("twin", *WITH_LIBRARY)
    program = shutil.copy(twin, tmpfs / "round0")
    profiler = profile("--timeline")
    end_and_unmount(profiler, target.start(program, 1000), tmpfs)

    assert runs_named(profiler.samples(), twin) == rounds(1)


@pytest.mark.parametrize("binds", [True, False], ids=["bound", "copied"])
@pytest.mark.parametrize("dump", [False, True], ids=["map", "jitdump"])
def test_tmp_of_a_jit_can_go_and_is_let_go(profile, target, workload, dump, binds):
    profiler = profile(prefix=[] if binds else [workload("no_binds")])
    process = Jit(target, workload("tiny_jit"))
    if dump:
        process.start_dump()
        process.load(0, "compiled", 0)
    else:
        process.map.write_text(line(0, "compiled"))
    process.run()
    catch_up(profiler.pid)
    with open(f"/proc/{process.process.pid}/ns/mnt") as namespace:
        process.end()
        inside = ["nsenter", f"--mount=/proc/{os.getpid()}/fd/{namespace.fileno()}"]
        subprocess.run([*inside, "umount", "/tmp"], check=True)

    wait_until(lambda: not binds_of(profiler))
    assert names(profiler.samples()) == {"compiled"}


def copies_of(profiler):
    with contextlib.suppress(FileNotFoundError):
        fds = Path(f"/proc/{profiler.pid}/fd").iterdir()
        return [fd.read_bytes() for fd in fds if os.readlink(fd).startswith("/memfd:copy")]
    return []


def test_copy_of_a_perf_map_follows_the_original(profile, target, workload):
    profiler = profile(prefix=[workload("no_binds")])
    process = Jit(target, workload("tiny_jit"))
    process.map.write_text(line(0, "early"))
    process.run()
    process.map.write_text(line(0, "early") + line(1, "late"))
    process.run(slot=1, leaf=1)
    wait_until(lambda: process.map.read_bytes() in copies_of(profiler))
    process.end()

    samples = profiler.samples()
    assert (names(samples, 0), names(samples, 1)) == ({"early"}, {"late"})


@pytest.mark.parametrize("dump", [False, True], ids=["map", "jitdump"])
def test_copy_that_has_fallen_behind_gives_no_older_name(profile, target, workload, dump):
    """The file outgrows the room for copies, and then goes with its container."""
    profiler = profile(prefix=[workload("no_binds")])
    process = Jit(target, workload("tiny_jit"))
    if dump:
        process.start_dump()

    def publish(name, index):
        if dump:
            process.load(0, name, index)
        else:
            with process.map.open("a") as file:
                file.write(line(0, name))

    publish("early", 0)
    process.run()
    original = process.dump if dump else process.map
    wait_until(lambda: original.read_bytes() in copies_of(profiler))
    time.sleep(1)  # stacktap looks at the file about ten times a second
    publish("x" * 17 * MB, 1)
    publish("late", 2)
    process.run(slot=0, leaf=1, seconds=1)
    process.end()
    samples = profiler.samples()

    assert (names(samples, 0), names(samples, 1)) == ({"early"}, {"[jit]"})


def test_container_that_cannot_unmount_keeps_a_map_written_at_exit(profile, target, workload):
    profiler = profile(prefix=[workload("no_binds")])
    process = Jit(target, workload("tiny_jit"), prefix=["setpriv", "--bounding-set=-sys_admin"])
    process.run()
    catch_up(profiler.pid)
    os.kill(profiler.pid, signal.SIGSTOP)
    process.map.write_text(line(0, "at_exit"))
    process.end()
    os.kill(profiler.pid, signal.SIGCONT)

    assert names(profiler.samples()) == {"at_exit"}


def test_program_that_is_held_names_a_container_that_has_gone(profile, target, workload, folder):
    program, other = shutil.copy(workload("twin"), folder / "round0"), folder / "round1"
    other.touch()
    profiler = profile("--unwind", "snapshot")
    first = target.start(program, 1000)
    let_work([first.pid], 0.1)
    first.send_signal(signal.SIGSTOP)
    catch_up(profiler.pid)
    os.kill(profiler.pid, signal.SIGSTOP)
    job = f"mount --bind {program} {other}; exec {other} 0.05"
    assert target.start("unshare", "-m", "sh", "-ec", job).wait() == 0
    os.kill(profiler.pid, signal.SIGCONT)

    assert runs_named(profiler.samples(), program) == rounds(2)


def test_mount_of_a_traced_library_can_go(trace, workload, tmpfs):
    library = shutil.copy(workload("twin", "-shared", "-fPIC"), tmpfs / "plugin.so")
    job = f"echo {library} | {workload('plugin_host', *WITH_LIBRARY)} 0.01; umount {tmpfs}"
    result = trace(f"{library}:alpha_work", "--", "sh", "-ec", job).finish()

    assert result.calls() == {"alpha_work": 1}


@pytest.mark.parametrize("single", [{}, {"STACKTAP_SINGLE_UPROBES": "1"}], ids=["bulk", "single"])
@pytest.mark.parametrize("fate", ["deleted", "unmounted"])
def test_traced_program_that_is_gone_is_let_go(trace, calls, tmpfs, fate, single):
    program = shutil.copy(calls, tmpfs / "gone")
    removal = f"rm {program}" if fate == "deleted" else f"umount {tmpfs}"
    job = f"{program} cost 3; {removal}; echo; read go || {calls} cost 4"
    options = {"stdin": subprocess.PIPE, "env": os.environ | single}
    tracing = trace(f"{program}:t_leaf", f"{calls}:t_leaf", "--", "sh", "-ec", job, **options)
    while tracing.process.stdout.readline().strip():
        pass

    assert_within_a_second(tracing.process, lambda: not binds_of(tracing.process))
    wait_until(lambda: fate == "unmounted" or not used(tmpfs))
    assert sorted(chain.calls for chain in tracing.finish().samples) == [3, 4]


def test_deleted_program_that_can_still_run_keeps_its_probes(trace, calls, tmpfs):
    """The second file shows when stacktap has looked at both."""
    kept, gone = (shutil.copy(calls, tmpfs / name) for name in ("kept", "gone"))
    job = f"exec 9<{kept}; rm {kept} {gone}; read go || /dev/fd/9 cost 3"
    tracing = trace(
        f"{kept}:t_leaf", f"{gone}:t_leaf", "--", "sh", "-c", job, stdin=subprocess.PIPE
    )
    wait_until(lambda: 0 < used(tmpfs) < 2 * calls.stat().st_size)

    assert tracing.finish().calls() == {"t_leaf": 3}


def test_overwritten_program_loses_its_probes_without_a_lease(trace, calls, folder):
    program = shutil.copy(calls, folder / "theirs")
    shutil.chown(program, "nobody")
    job = f"{program} cost 3; cp {calls} {program}; read go || true"
    options = {"stdin": subprocess.PIPE, "prefix": ["setpriv", "--bounding-set=-lease"]}
    tracing = trace(f"{program}:t_leaf", "--", "sh", "-c", job, **options)
    assert_within_a_second(tracing.process, tracing.path.exists)

    profile = tracing.finish()
    assert profile.calls() == {"t_leaf": 3} and "counting ends here" in profile.stderr


@pytest.mark.parametrize("binds", [True, False], ids=["bound", "busy"])
def test_probe_without_a_user_lets_go_of_its_mount(profile, target, workload, tmpfs, binds):
    twin = workload("twin", *WITH_LIBRARY)
    program = shutil.copy(twin, tmpfs / "round0")
    service = target.start(program, 1000)
    profiler = profile("--timeline", prefix=[] if binds else [workload("no_binds")])
    let_work([service.pid], 0.2)
    service.kill()
    service.wait()

    wait_until(lambda: not subprocess.run(["umount", "-q", tmpfs], check=False).returncode)
    wait_until(lambda: not binds_of(profiler))
    assert runs_named(profiler.samples(), twin) == rounds(1)


def test_metric_counts_the_files_that_lack_names(cgroup, target, folder, workload):
    server = Server(cgroup, folder, "--cgroup", target.path, "--interval=1h", "-o", folder / "%05d")
    for number in range(12):
        program = Path(shutil.copy(workload("twin"), folder / f"round{number}"))
        target.run(program, 0.05)
        catch_up(server.process.pid)
        program.write_bytes(b"overwritten")
    server.ctl.snapshot()

    assert server.metrics()["stacktap_unread_files_total"] == 12
    assert server.log.read_text().count("no names for") == 10
    server.stop()
    assert "2 more files" in server.log.read_text()
