"""A second user, who can write to a shared folder, tries to redirect each path that we write."""

import os
import socket
import subprocess
import sys

import pytest

from support.agent import Agent, Control
from support.harness import PATIENCE, ROOT, STACKTAP, assert_one_line, wait_until
from support.pprof import Profile
from support.receiver import Receiver

OTHER = 65534
AS_OTHER = {"user": OTHER, "group": OTHER, "extra_groups": []}
REFUSAL = "another user's"
SCRIPTS = ROOT / "scripts" / "capture"
OLD_PROFILE = "record-20010101T000000Z.pb.gz"
PRECIOUS = {name: "precious" for name in ("file", "1", "2", OLD_PROFILE)}

pytestmark = pytest.mark.names_only


def other(*command):
    subprocess.run(command, check=True, **AS_OTHER)


def contents(folder):
    return {path.name: path.is_file() and path.read_text() for path in folder.iterdir()}


@pytest.fixture
def shared(folder):
    """Like /tmp."""
    (folder / "shared").mkdir()
    (folder / "shared").chmod(0o1777)
    return folder / "shared"


@pytest.fixture
def victim(folder):
    """A folder of root's, which must end as it began."""
    path = folder / "victim"
    path.mkdir(0o700)
    for name, text in PRECIOUS.items():
        (path / name).write_text(text)
    yield path
    assert contents(path) == PRECIOUS


@pytest.fixture
def run(folder):
    (folder / "in.folded").write_text("main;work 1\n")

    def run(*command, **variables):
        environment = os.environ | {"STACKTAP": str(STACKTAP)} | variables
        options = {"cwd": folder, "env": environment, "timeout": PATIENCE}
        return subprocess.run([*map(str, command)], capture_output=True, text=True, **options)

    return run


@pytest.fixture
def write(run):
    """The cheapest command that has an output."""
    report = STACKTAP, "report", "in.folded", "--format", "folded", "-o"
    return lambda path, **variables: run(*report, path, **variables)


@pytest.fixture
def aim(target):
    return ["--cgroup", target.path, "--symbols", "names"]


USES = [
    "record -d 1ms -o LINK/file",
    "record -d 1ms -o /dev/null --stats LINK/file",
    "record -d 1ms -o /dev/null --marks LINK/file",
    "record -d 1ms -o /dev/null --marks LINK/new --marks-append",
    "record -d 1ms -o /dev/null --control LINK/socket",
    "agent --control socket --count 1 --interval 0.1s -o LINK/%d --keep 1",
    "agent --control socket --count 1 --interval 0.1s -o %d --marks LINK/%d --keep 1",
    "agent --control LINK/new/socket --count 1 --interval 0.1s -o %d",
    "agent --control socket --count 1 --interval 0.1s --push URL --spool LINK/new/spool",
    "ctl --control LINK/socket status",
    "ctl --control socket snapshot -o LINK/file",
    "ctl --control socket snapshot --marks LINK/file",
    "report in.folded -o LINK/file",
]


@pytest.mark.parametrize("use", USES)
def test_a_link_in_place_of_a_folder_is_refused(run, shared, victim, aim, use):
    other("ln", "-s", victim, shared / "link")
    with Receiver() as server:
        words = use.replace("LINK", "shared/link").replace("URL", server.url).split()
        outcome = run(STACKTAP, *words, *(aim if words[0] in ("record", "agent") else []))
    assert_one_line(outcome, 1, REFUSAL, "shared/link")


def test_a_trace_refuses_it_too(run, shared, victim, calls):
    other("ln", "-s", victim, shared / "link")
    outcome = run(STACKTAP, "trace", "t_leaf", "-o", "shared/link/file", "--", calls)
    assert_one_line(outcome, 125, REFUSAL)


@pytest.mark.parametrize("script", ["rotate.sh", "trigger.sh --cpu 1"])
@pytest.mark.parametrize("path", ["shared/link", "shared/link/new", "ours/new"])
def test_the_scripts_refuse_it_too(run, folder, shared, victim, aim, script, path):
    other("ln", "-s", victim, shared / "link")
    (folder / "ours").symlink_to("shared/link")
    name, *flags = script.split()
    outcome = run(SCRIPTS / f"stacktap-{name}", *flags, "--keep", 1, path, *aim)
    assert outcome.returncode == 1 and REFUSAL in outcome.stderr


def test_rotation_follows_our_links_and_ignores_planted_profiles(run, folder, shared, aim):
    (folder / "ours").symlink_to(shared)
    (shared / OLD_PROFILE).touch()
    other("touch", shared / "record-29990101T000000Z.pb.gz")
    outcome = run(SCRIPTS / "stacktap-rotate.sh", "--keep", 2, "--duration", "1ms", "ours", *aim)
    assert outcome.returncode == 0, outcome.stderr
    assert len(os.listdir(shared)) == 3


def test_it_is_refused_behind_a_link_of_ours_and_when_it_dangles(write, folder, shared, victim):
    other("ln", "-s", victim / "file", shared / "link")
    other("ln", "-s", victim / "new", shared / "dangling")
    (folder / "ours").symlink_to("shared/link")
    for path in "ours", "shared/dangling", "victim/../shared//./link":
        assert_one_line(write(path), 1, REFUSAL)


def test_a_second_name_for_roots_link_is_refused_where_others_write(write, folder, shared, victim):
    """Root makes the name, which the other user could only without fs.protected_hardlinks."""
    (folder / "real").mkdir()
    (folder / "ours").symlink_to(folder / "real")
    for name in shared / "second", folder / "third":
        os.link(folder / "ours", name, follow_symlinks=False)

    assert_one_line(write("shared/second/file"), 1, REFUSAL)
    assert write("third/file").returncode == 0 and os.listdir(folder / "real") == ["file"]


@pytest.mark.parametrize(("owner", "mode"), [(OTHER, 0o755), (0, 0o777)])
def test_roots_link_is_refused_where_others_can_rename_it(write, folder, victim, owner, mode):
    theirs = folder / "theirs"
    theirs.mkdir()
    theirs.chmod(mode)
    os.chown(theirs, owner, owner)
    (theirs / "python").symlink_to(victim / "file")
    other("mv", theirs / "python", theirs / "out")
    assert_one_line(write("theirs/out"), 1, REFUSAL)


@pytest.mark.parametrize("dumpable", [1, 0])
def test_the_links_of_another_users_process_are_refused(write, shared, dumpable):
    """Those of an undumpable process belong to root."""
    script = f"import ctypes; ctypes.CDLL(None).prctl(4, {dumpable}); print(flush=True); input()"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    command = [sys.executable, "-Sc", script]
    with subprocess.Popen(command, cwd=shared, **pipes, **AS_OTHER) as process:
        assert process.stdout.read(1)
        for path in "cwd/file", "fd/1", f"task/{process.pid}/root{shared}/file":
            assert_one_line(write(f"/proc/{process.pid}/{path}"), 1, REFUSAL)
        process.kill()
    assert not os.listdir(shared)


def test_links_of_roots_and_of_the_user_behind_sudo_are_followed(write, folder, shared):
    real = folder / "real"
    real.mkdir()
    (shared / "absolute").symlink_to(real)
    (shared / "relative").symlink_to("../shared/absolute/")
    other("ln", "-s", "relative", shared / "theirs")
    ours = f"/proc/{os.getpid()}/root{shared}/absolute"

    for path in "shared/absolute/a", "shared/relative/../real/b", f"{ours}/c":
        assert write(path).returncode == 0, path
    assert write("shared/theirs/d", SUDO_UID=str(OTHER)).returncode == 0
    assert contents(real) == dict.fromkeys("abcd", "main;work 1\n")

    (folder / "out").symlink_to("/dev/stdout")
    assert write("out").stdout == "main;work 1\n"
    (folder / "loop").symlink_to("loop")
    assert_one_line(write("loop/file"), 1, "Too many levels")


def test_a_planted_pipe_is_refused_and_a_planted_file_replaced(write, folder, shared):
    other("mkfifo", "-m", "666", shared / "pipe")
    other("touch", shared / "file")
    (folder / "ours").symlink_to(shared / "pipe")
    for path in "shared/pipe", "ours":
        assert_one_line(write(path), 1, REFUSAL)

    with open(shared / "file") as theirs:
        assert write("shared/file").returncode == 0
        assert not theirs.read()
    assert (shared / "file").stat().st_uid == 0


def test_planted_marks_and_sockets_are_not_believed(run, shared, aim):
    other("touch", shared / "marks")
    flags = ["-o", "/dev/null", "-d", "1ms", "--marks", "shared/marks", "--marks-append"]
    assert_one_line(run(STACKTAP, "record", *flags, *aim), 1, REFUSAL)

    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind(str(shared / "socket"))
        os.chown(shared / "socket", OTHER, OTHER)
        assert_one_line(Control(shared / "socket").attempt("status"), 1, REFUSAL)


def swap_for_link(path, victim):
    other("mv", path, f"{path}.moved")
    other("ln", "-s", victim, path)
    return path.with_suffix(".moved")


def test_a_swap_during_the_capture_changes_nothing(cgroup, folder, shared, victim, aim):
    """The files go to the folder that was checked. Only the marks have to be read again."""
    theirs = shared / "theirs"
    other("mkdir", theirs)
    paths = ["-o", theirs / "file", "--control", theirs / "1"]
    marks = ["--marks", theirs / "2", "--marks-append"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    process = cgroup.start(STACKTAP, "record", *aim, *paths, *marks, "--ready-fd", 1, **pipes)
    assert process.stdout.read(1)
    moved = swap_for_link(theirs, victim)
    process.terminate()

    assert REFUSAL.encode() in process.communicate(timeout=PATIENCE)[1]
    assert os.listdir(moved) == ["file"] and Profile((moved / "file").read_bytes())


def test_a_running_agent_neither_writes_nor_prunes_through_it(cgroup, folder, shared, victim, aim):
    theirs = shared / "theirs"
    other("mkdir", theirs)
    agent = Agent(cgroup, folder, *aim, "--interval", "0.1s", "-o", theirs / "%d", "--keep", 1)
    swap_for_link(theirs, victim)
    wait_until(lambda: REFUSAL in agent.stderr)
    agent.stop(status=1)


def test_planted_windows_do_not_get_ours_pruned(run, shared, aim):
    planted = str(2**63 - 1)
    other("touch", shared / planted, shared / "1")

    flags = [
        "--control",
        "socket",
        "--interval",
        "0.1s",
        "--count",
        1,
        "-o",
        "shared/%d",
        "--keep",
        1,
    ]
    outcome = run(STACKTAP, "agent", *flags, *aim)

    assert outcome.returncode == 0, outcome.stderr
    assert sorted(os.listdir(shared)) == ["1", "2", planted]


def test_a_race_between_a_folder_and_a_link_is_never_lost(write, shared, victim):
    other("mkdir", shared / "a")
    other("ln", "-s", victim, shared / "b")
    script = (
        "import ctypes, time\nexchange = ctypes.CDLL(None).renameat2\n"
        "while not exchange(-100, b'a', -100, b'b', 2): time.sleep(0.0001)"
    )
    with subprocess.Popen([sys.executable, "-Sc", script], cwd=shared, **AS_OTHER) as swapper:
        try:
            statuses = []
            while min(statuses.count(0), statuses.count(1)) < 15:
                assert swapper.poll() is None
                statuses.append(write("shared/a/file").returncode)
        finally:
            swapper.kill()


def test_the_longest_name_still_serves_as_a_socket(run, aim):
    ctl = STACKTAP, "ctl", "--control", "s" * 107, "status"
    outcome = run(STACKTAP, "record", *aim, "-o", "/dev/null", *ctl[2:4], "--", *ctl)
    assert outcome.returncode == 0 and "collecting: yes" in outcome.stdout, outcome.stderr
