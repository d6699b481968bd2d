"""Each real parser of a profiled file, seen from inside just before its first byte, and the
downloads that a parser leaves to its broker."""

import contextlib
import errno
import mmap
import os
import select
import shutil
import socket
import struct
import threading
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

from support.debug_data import assert_inlined, assert_unnamed, build_id, install_by_id, sh, split
from support.harness import BUILD, STACKTAP, assert_one_line, compile_workload
from support.jit import Jit, line, names

LOG_SIZE, USER = 1 << 20, 4321


@dataclass
class Reader:
    errors: dict  # what was tried -> its errno, or 0
    status: dict
    shared: list  # the sizes and paths of its shared mappings
    descriptors: list  # their targets and flags
    oom_score_adj: int


def look_at(pid, errors):
    proc = Path(f"/proc/{pid}")
    status = (row.partition(":") for row in (proc / "status").read_text().splitlines())
    maps = [row.split(None, 5) for row in (proc / "maps").read_text().splitlines()]

    def size(span):
        start, end = (int(number, 16) for number in span.split("-"))
        return end - start

    def flags(fd):
        return int((proc / "fdinfo" / fd.name).read_text().split("flags:")[1].split()[0], 8)

    return Reader(
        errors,
        {key: value.split() for key, _, value in status},
        [(size(row[0]), row[5]) for row in maps if row[1][3] == "s"],
        [(os.readlink(fd), flags(fd)) for fd in (proc / "fd").iterdir()],
        int((proc / "oom_score_adj").read_text()),
    )


class Intruder:
    """The test's half of intruder.c. It looks at each reader from outside, and lets it go on."""

    def __init__(self, stack, library, folder, victim):
        folder.mkdir()
        sh("echo text > open; echo text > secret; chmod 777 . open; chmod 600 secret", folder)
        self.folder, self.readers, self._is_over = folder, [], threading.Event()
        self._listeners = [
            stack.enter_context(socket.create_server(("127.0.0.1", 0))),
            stack.enter_context(
                socket.create_server(str(folder / "socket"), family=socket.AF_UNIX)
            ),
        ]
        (folder / "socket").chmod(0o777)
        with open(folder / "log", "w+b") as file:
            file.truncate(LOG_SIZE)
            self._log = stack.enter_context(mmap.mmap(file.fileno(), LOG_SIZE))
        self._environment = {
            "LD_PRELOAD": str(library),
            "INTRUDER_FOLDER": str(folder),
            "INTRUDER_PORT": str(self._listeners[0].getsockname()[1]),
            "INTRUDER_VICTIM": str(victim),
        }
        watcher = threading.Thread(target=self._watch)
        watcher.start()
        stack.callback(watcher.join)
        stack.callback(self._is_over.set)

    def _watch(self):
        while not self._is_over.wait(0.002):
            (pid,) = struct.unpack_from("=i", self._log, 4)
            if not pid:
                continue
            text = self._log[8:].replace(b"\0", b"").decode()
            reports = (row.split() for row in text.splitlines())
            words = next(report[1:] for report in reports if report[0] == str(pid))
            errors = {what: int(error) for what, error in (word.split("=") for word in words)}
            with contextlib.suppress(FileNotFoundError, ProcessLookupError):
                self.readers.append(look_at(pid, errors))
            struct.pack_into("=i", self._log, 4, 0)

    def at(self, file, **more):
        """The environment for a stacktap whose readers of `file` are to be taken over."""
        return os.environ | self._environment | {"INTRUDER_FILE": str(file)} | more

    def command_at(self, file):
        """The same as a prefix, which spares the commands before it."""
        return ["env", f"INTRUDER_FILE={file}", *map("=".join, self._environment.items())]

    def assert_confined(self, at_least=1, as_root=False):
        assert len(self.readers) >= at_least
        for reader in self.readers:
            assert len(reader.errors) >= 30
            assert {what: e for what, e in reader.errors.items() if e != errno.EPERM} == {}
            status = reader.status
            assert not any(int(status[f"Cap{s}"][0], 16) for s in ("Inh", "Prm", "Eff", "Amb"))
            assert status["Seccomp"] == ["2"] and status["NoNewPrivs"] == ["1"]
            assert reader.oom_score_adj == 1000
            assert as_root or "0" not in status["Uid"] + status["Gid"] + status["Groups"]

            # The one page is where it can say that memory ran out.
            shared = [each for each in reader.shared if each[1] != str(self.folder / "log")]
            assert shared == [(mmap.PAGESIZE, "/dev/zero (deleted)")]
            for target, flags in reader.descriptors:
                is_read_only = target[0] == "/" and flags & os.O_ACCMODE == os.O_RDONLY
                assert is_read_only or target.startswith(("socket:", "/dev/null", "/memfd:mini"))
        assert sorted(os.listdir(self.folder)) == ["log", "open", "secret", "socket"]
        assert (self.folder / "open").read_text() == "text\n"
        assert not select.select(self._listeners, [], [], 0)[0]


@pytest.fixture
def intruder(cgroup, folder, workload):
    library = workload("intruder", "-shared", "-fPIC", "-U_FORTIFY_SOURCE")
    with contextlib.ExitStack() as stack:
        yield Intruder(stack, library, folder / "intruder", cgroup.start("sleep", 600).pid)


@pytest.fixture
def program(workload, folder):
    return Path(shutil.copy(workload("twin", "-g"), folder / "program"))


def test_the_intruder_gets_its_way_where_there_is_no_sandbox(intruder, cgroup, program):
    cgroup.run("head", "-c", 1, program, env=intruder.at(program), errors="replace")
    (reader,) = intruder.readers
    assert errno.EPERM not in reader.errors.values()
    assert (intruder.folder / "created").exists()


@pytest.mark.parametrize("owner", [0, USER])
def test_table_and_naming_workers(record, intruder, program, owner):
    os.chown(program, owner, owner)
    program.chmod(0o700)
    samples = record("--", program, 0.3, env=intruder.at(program)).having("alpha_work")
    assert any(not sample.marker and "burn" in sample.with_inlined for sample in samples)
    intruder.assert_confined(at_least=2)


def test_workers_that_cannot_change_user(record, intruder, program):
    """As under the agent's unit. User 0 owns the secret and the victim: only the filter helps."""
    prefix = ["setpriv", "--bounding-set", "-setuid,-setgid,-kill"]
    assert_inlined(record("--", program, 0.3, prefix=prefix + intruder.command_at(program)))
    intruder.assert_confined(at_least=2, as_root=True)


def by_debuglink(program, folder):
    split(shutil.move(program, folder / "whole"), folder)
    sh("objcopy --add-gnu-debuglink=program.debug program", folder)
    return folder / "program.debug"


def by_build_id_for_root_alone(program, folder):
    _, debug = split(shutil.move(program, folder / "whole"), folder)
    debug.chmod(0o600)
    os.chown(program, USER, USER)
    return install_by_id(debug, program, folder / "debug")


def by_dwz(program, folder):
    sh("cp program other; dwz -m common -M common program other", folder)
    return folder / "common"


def by_dwz_for_root_alone(program, folder):
    sh("cp program other; dwz -m debug/common -M ../../common program other", folder)
    by_build_id_for_root_alone(program, folder)
    sh("chmod 600 debug/common", folder)
    return folder / "debug" / "common"


def by_split_unit(program, folder):
    compile_workload("twin", folder / "twin.o", "-c", "-g", "-gsplit-dwarf")
    sh(f"gcc -o program twin.o; chown {USER} program twin.dwo; chmod 600 twin.dwo", folder)
    return folder / "twin.dwo"


@pytest.mark.parametrize(
    "arrange",
    [by_debuglink, by_build_id_for_root_alone, by_dwz, by_dwz_for_root_alone, by_split_unit],
)
def test_readers_of_side_files(record, intruder, program, folder, arrange):
    (folder / "debug").mkdir(0o700)
    environment = intruder.at(arrange(program, folder))
    assert_inlined(record("--debug-dir", folder / "debug", "--", program, 0.3, env=environment))
    intruder.assert_confined()


@pytest.mark.parametrize("asked", ["secret", "open"])
@pytest.mark.parametrize("where", ["host", "container"])
def test_broker_gives_only_what_the_files_owner_may_read(
    record, intruder, workload, folder, where, asked
):
    """The container's program is root's, and its debug file is the host's."""
    program, debug = split(workload("twin", "-g", "-static"), folder)
    debug = install_by_id(debug, program, folder / "debug")
    sh(f"mkdir root; cp program root; chown {USER} program", folder)
    command = [program] if where == "host" else ["chroot", folder / "root", "/program"]
    environment = intruder.at(debug, INTRUDER_ASK=str(intruder.folder / asked))
    record("--debug-dir", folder / "debug", "--", *command, 0.3, env=environment)

    errors = {reader.errors["broker"] for reader in intruder.readers}
    assert errors == {errno.EPERM if asked == "secret" else 0}


@pytest.mark.parametrize("owner", [0, USER])
def test_our_copy_of_a_users_program_gets_that_users_side_files(record, workload, folder, owner):
    """Without binds, a program on a mount is read from a copy, which belongs to root."""
    os.chown(by_split_unit(None, folder), owner, owner)
    script = 'mkdir mount; mount -t tmpfs tmpfs mount; cp -p program mount; exec "$@"'
    prefix = ["unshare", "-m", "sh", "-ec", script, "-", "setpriv", "--bounding-set", "-setuid"]
    command = "--", folder / "mount" / "program", 0.5
    samples = record(*command, prefix=[*prefix, workload("no_binds")], cwd=folder).samples

    assert any("alpha_work" in sample.names for sample in samples)
    assert any("burn" in sample.with_inlined for sample in samples) == (owner == USER)


@pytest.mark.names_only
def test_jit_worker(start, intruder, workload, target):
    jit = Jit(target, workload("tiny_jit"))
    jit.map.write_text(line(0, "named"))
    capture = start("--cgroup", target.path, env=intruder.at(jit.map))
    jit.run()
    assert names(capture.stop().samples) == {"named"}
    intruder.assert_confined()


@pytest.mark.names_only
def test_readers_of_usdt_notes_and_of_a_commands_libraries(record, intruder, workload, folder):
    """One worker lists the library. One finds its probe, but has seen other files, which might
    have taken it over. So a third has to find the probe again."""
    library = shutil.copy(BUILD / "libstacktap.so.1", folder)
    flags = "-Wl,--no-as-needed", f"-L{BUILD}", "-lstacktap", "-Wl,-rpath,$ORIGIN"
    program = shutil.copy(workload("eventful", *flags), folder)
    (folder / "calls").write_text("mark first\n")
    with open(folder / "calls") as calls:
        record("--marks", folder / "marks", "--", program, env=intruder.at(library), stdin=calls)
    assert "first" in (folder / "marks").read_text()
    intruder.assert_confined(at_least=3)


def test_trace_planner(trace, intruder, program):
    os.chown(program, USER, USER)
    environment = intruder.at(program, INTRUDER_ASK=str(intruder.folder / "secret"))
    assert trace("work", "--", program, 0.01, env=environment).finish().calls() == {"work": 1}
    intruder.assert_confined()


def test_report_symbolize(record, intruder, program, cgroup, folder):
    record("--symbols", "none", "-o", folder / "bare", "--", program, 0.2)
    command = STACKTAP, "report", "--symbolize", folder / "bare"
    assert "alpha_work" in cgroup.run(*command, env=intruder.at(program)).stdout
    intruder.assert_confined()


def forbidding(*calls):
    """A prefix like a unit's SystemCallFilter=, under which these calls fail with EPERM."""
    script = f"""
import ctypes, os, sys
library = ctypes.CDLL("libseccomp.so.2")
library.seccomp_init.restype = ctypes.c_void_p
rules = ctypes.c_void_p(library.seccomp_init(0x7FFF0000))
for call in {calls}:
    number = library.seccomp_syscall_resolve_name(call.encode())
    assert not library.seccomp_rule_add(rules, {0x50000 | errno.EPERM}, number, 0)
assert not library.seccomp_load(rules)
os.execvp(sys.argv[1], sys.argv[1:])"""
    return ["/usr/bin/python3", "-c", script]


def test_a_unit_that_forbids_the_seccomp_call_still_gets_a_sandbox(record, intruder, program):
    prefix = [*forbidding("seccomp"), *intruder.command_at(program)]
    assert_inlined(record("--", program, 0.3, prefix=prefix))
    intruder.assert_confined(at_least=2)


@pytest.mark.parametrize("command", ["record", "trace work"])
def test_nothing_is_parsed_where_no_filter_can_be_had(cgroup, intruder, program, command):
    prefix = [*forbidding("seccomp", "prctl"), *intruder.command_at(program)]
    outcome = cgroup.run(*prefix, STACKTAP, *command.split(), "-o", "/dev/null", "--", program, 0.1)
    assert_one_line(outcome, 125, "seccomp")
    assert not intruder.readers


class Debuginfod(BaseHTTPRequestHandler):
    def do_GET(self):
        server = self.server
        if self.path != f"/buildid/{server.build_id}/debuginfo":
            return self.send_error(404)
        server.requests += 1
        server.is_answering.wait()
        with contextlib.suppress(ConnectionError):
            self.send_response(200)
            self.send_header("Content-Length", str(len(server.content)))
            self.end_headers()
            self.wfile.write(server.content)

    def log_message(self, *_):
        pass


@pytest.fixture
def server(workload, folder):
    """It has the debug file of folder/program, which is stripped."""
    program, debug = split(workload("twin", "-g", "-static"), folder)
    with ThreadingHTTPServer(("127.0.0.1", 0), Debuginfod) as server:
        server.build_id, server.content, server.requests = build_id(program), debug.read_bytes(), 0
        debug.unlink()
        server.is_answering = threading.Event()
        server.is_answering.set()
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.is_answering.set()
        server.shutdown()


@pytest.fixture
def download(record, server, folder):
    def run(*flags, prefix=(), **variables):
        url = f"http://127.0.0.1:{server.server_port}"
        environment = {"PATH": os.environ["PATH"]} | {k: str(v) for k, v in variables.items()}
        command = "--", folder / "program", 0.3
        return record("--debuginfod", url, *flags, *command, env=environment, prefix=prefix)

    return run


@pytest.mark.parametrize("variable", ["DEBUGINFOD_CACHE_PATH", "XDG_CACHE_HOME", "HOME"])
def test_download_that_timed_out_is_tried_again(download, server, folder, variable):
    (folder / "cache").mkdir()
    where = {"HOME": folder, variable: folder / "cache"}
    server.is_answering.clear()
    assert_unnamed(download("--debuginfod-timeout", "1s", **where))

    server.is_answering.set()
    result = download(**where)
    assert_inlined(result)
    assert "warning" not in result.stderr


@pytest.mark.parametrize("mount", ["-o ro", "-o size=16k", None])
def test_cache_that_cannot_be_written_gets_a_warning(download, folder, mount):
    cache = folder / "cache"
    if mount:
        cache.mkdir()
    else:
        cache.touch()
    script = f'mount -t tmpfs {mount} tmpfs {cache}; exec "$@"'
    prefix = ["unshare", "-m", "sh", "-ec", script, "-"] if mount else []
    result = download(prefix=prefix, DEBUGINFOD_CACHE_PATH=cache)

    assert_unnamed(result)
    (warning,) = (line for line in result.stderr.splitlines() if "warning" in line)
    assert str(cache) in warning and "DEBUGINFOD_CACHE_PATH" in warning


def test_reader_of_a_download(download, server, intruder, folder):
    """The file must be there for the intruder to watch it, so the second capture uses the cache."""
    assert_inlined(download(DEBUGINFOD_CACHE_PATH=folder / "cache"))
    prefix = intruder.command_at(folder / "cache" / server.build_id / "debuginfo")
    assert_inlined(download(prefix=prefix, DEBUGINFOD_CACHE_PATH=folder / "cache"))
    assert server.requests == 1
    intruder.assert_confined()
