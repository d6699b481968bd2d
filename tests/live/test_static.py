"""The static binary, in a root that holds nothing else but a workload, /proc and /sys."""

import os
import platform
import pty
import select
import shutil

import pytest

from support.harness import BUILD, PATIENCE, assert_one_line, gather
from support.installing import make, run
from support.pprof import Profile

IS_X86 = platform.machine() == "x86_64"


@pytest.fixture(scope="module")
def static(tmp_path_factory):
    path = tmp_path_factory.mktemp("static") / "stacktap"
    # glibc has the linker warn of each call that would load a library.
    assert "statically linked" not in make("static", f"STATIC={path}").stderr
    return path


@pytest.fixture
def root(static, folder, workload):
    for name in ("proc", "sys"):
        (folder / name).mkdir()
    shutil.copy(static, folder)
    shutil.copy(workload("twin", "-static", "-g"), folder)
    return folder


def inside(root, *arguments):
    script = f'cd {root}; mount -t proc proc proc; mount --rbind /sys sys; exec chroot . "$@"'
    return ["unshare", "-m", "sh", "-ec", script, "-", "/stacktap", *arguments]


@pytest.fixture
def stacktap(root, cgroup):
    return lambda *arguments: cgroup.run(*inside(root, *arguments))


def test_it_profiles_and_reports(stacktap, root):
    def whole():
        outcome = stacktap("record", "-F", 999, "--", "/twin", 0.3)
        assert outcome.returncode == 0, outcome.stderr
        samples = Profile((root / "stacktap.pb.gz").read_bytes()).samples
        return [
            s for s in samples if {"_start", "main", "alpha_work", "burn"} <= set(s.with_inlined)
        ]

    gather(whole, 50)
    assert "alpha_work" in stacktap("report", "--format", "tree", "stacktap.pb.gz").stdout
    assert stacktap("doctor").returncode == 0


def test_the_agent_writes_its_files(stacktap, root):
    flags = ["--comm", "no-such-name", "--interval", "1s", "--count", 1, "--control", "/control"]
    outcome = stacktap("agent", *flags, "-o", "/%d.pb.gz")
    assert outcome.returncode == 0, outcome.stderr
    (path,) = root.glob("*.pb.gz")
    assert Profile(path.read_bytes()).samples == []


def test_what_is_left_out_says_so(stacktap, root):
    (root / "wide.folded").write_text("main 1\n", encoding="utf-16")
    agent = "agent --comm no-such-name -o /%d --count 1 --control /control --spool /spool"
    for arguments, status, words in [
        (f"{agent} --listen 127.0.0.1:0", 1, ["--listen", "static build"]),
        (f"{agent} --push http://127.0.0.1:0", 1, ["--push", "static build"]),
        (f"{agent} --otlp http://127.0.0.1:0", 1, ["--otlp", "static build"]),
        ("record --debuginfod file:///debug -- /twin 0", 125, ["--debuginfod", "static build"]),
        ("record --user nobody -- /twin 0", 125, ["nobody", "/etc/passwd", "static build"]),
        ("report wide.folded", 1, ["UTF-16", "save it as UTF-8"]),
        *[("trace alpha_work -- /twin 0", 125, ["trace", "static build"])] * IS_X86,
    ]:
        assert_one_line(stacktap(*arguments.split()), status, *words)


def test_version_lists_what_is_left_out(static):
    plain, alone = (run(path, "--version").stdout for path in (BUILD / "stacktap", static))
    assert plain.split("\n")[0] == alone.split("\n")[0]
    assert plain.endswith("Left out:\n  nothing\n") and "linked statically" in alone
    left_out = alone.partition("Left out:")[2]
    assert all(
        flag in left_out and flag in plain for flag in ("--listen", "--push", "--debuginfod")
    )
    assert ("trace" in left_out) == IS_X86


@pytest.mark.parametrize("user", ["tester", "4242"])
def test_users_and_their_groups_come_from_files(static, cgroup, folder, user):
    """More groups than fit at the first try, and a name service that it must not load."""
    groups = range(5000, 5040)
    files = {
        "passwd": "root:x:0:0::/:\ntester:x:4242:4243::/:\n",
        "group": "".join(f"g{n}:x:{n}:other,tester\n" for n in groups) + "not:x:6000:testers\n",
        "nsswitch.conf": "passwd: compat\ngroup: compat\n",
    }
    for name, text in files.items():
        (folder / name).write_text(text)
    script = f'for f in {" ".join(files)}; do mount --bind $f /etc/$f; done; exec "$@"'
    command = [static, "record", "--user", user, "--", "sh", "-c", "id -u; id -G"]
    outcome = cgroup.run("unshare", "-m", "sh", "-ec", script, "-", *command, cwd=folder)
    assert [*map(int, outcome.stdout.split())] == [4242, 4243, *groups], outcome.stderr


@pytest.mark.parametrize("has_terminfo", [False, True])
def test_top_draws_if_it_can_and_else_prints(root, cgroup, has_terminfo):
    if has_terminfo:
        shutil.copytree("/lib/terminfo/x", root / "terminfo/x")
        shutil.copytree("/usr/lib/locale/C.utf8", root / "usr/lib/locale/C.utf8")
    terminal, slave = pty.openpty()
    process = cgroup.start(
        *inside(root, "top", "--comm", "no-such-name", "--interval", "100ms"),
        **dict.fromkeys(("stdin", "stdout", "stderr"), slave),
        env=os.environ | {"TERM": "xterm", "TERMINFO": "/terminfo", "LC_ALL": "C.UTF-8"},
    )
    os.close(slave)
    shown = b""
    while b"samples" not in shown and b"function" not in shown:
        assert select.select([terminal], [], [], PATIENCE)[0]
        shown += os.read(terminal, 65536)
    process.terminate()
    assert process.wait(PATIENCE) == 0
    os.close(terminal)
    assert (b"\x1b[?1049h" in shown) == has_terminfo, "the switch to the other screen"
