"""The systemd units in scripts/deploy/. Here their commands run under what setpriv and mounts can
copy of their sandbox, and strace checks the rest. In tests/fleet/, a real systemd starts them."""

import re
import shutil
import socket
import subprocess
import tempfile
from collections import defaultdict
from pathlib import Path

import pytest

from support.agent import Agent, Control
from support.harness import PATIENCE, ROOT, STACKTAP, wait_until
from support.pprof import Profile
from support.serving import PROFILE, Server

DEPLOY = ROOT / "scripts" / "deploy"
NOBODY = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"]


def setting(name):
    return int(Path("/proc/sys/kernel", name).read_text())


PARANOID = setting("perf_event_paranoid") > 2


def read_unit(name):
    """Setting -> its words."""
    unit = defaultdict(list)
    for key, value in re.findall(r"(?m)^(\w+)=(.*)", (DEPLOY / name).read_text()):
        unit[key] += value.split()
    return unit


def with_only(capabilities):
    names = "".join(f",+{name.removeprefix('CAP_').lower()}" for name in capabilities)
    return ["setpriv", "--no-new-privs", "--bounding-set", f"-all{names}"]


def system_calls(names):
    found = {name for name in names if name[0] != "@"}
    if groups := set(names) - found:
        command = ["systemd-analyze", "syscall-filter", *groups]
        listing = subprocess.run(command, capture_output=True, text=True, check=True).stdout
        found |= system_calls(re.findall(r"(?m)^ +([@\w-]+)$", listing))
    return found


@pytest.fixture
def installed(folder):
    """A folder to mount on /usr/local/bin."""
    programs = folder / "bin"
    programs.mkdir()
    for program in (STACKTAP, *(ROOT / "scripts" / "capture").iterdir()):
        (programs / program.name).symlink_to(program)
    return programs


def after(*commands):
    return ["unshare", "-m", "sh", "-ec", "\n".join([*commands, 'exec "$@"']), "-"]


def sandboxed(unit, folder, programs):
    """The unit's command. Its state folder and its trace appear in `folder`/state."""
    assert unit["ProtectSystem"] == ["strict"] and unit["NoNewPrivileges"] == ["yes"]
    (state,) = (f"/var/lib/{name}" for name in unit["StateDirectory"])
    (folder / "state").mkdir()
    return [
        *after(
            f"mount --bind {programs} /usr/local/bin",
            "mount -t tmpfs tmpfs /var/lib; mount -t tmpfs tmpfs /run",
            f"mount --mkdir --bind {folder}/state {state}",
            *(f"mount --mkdir -t tmpfs tmpfs /run/{name}" for name in unit["RuntimeDirectory"]),
            "mount --bind /proc/sys /proc/sys",
            "for path in /proc/sys /sys /run /var/lib /tmp /",
            'do mount -o remount,bind,ro "$(findmnt -nfo TARGET -T $path)"; done',
            "cd /; unset STACKTAP; PATH=/usr/local/bin:/usr/bin:/bin",
        ),
        *["strace", "-f", "-qq", "-s", 0, "-o", f"{state}/trace"],
        *with_only(unit["CapabilityBoundingSet"]),
        *(word.replace("/etc/stacktap", str(DEPLOY)) for word in unit["ExecStart"]),
    ]


def assert_allowed(unit, folder):
    trace = (folder / "state" / "trace").read_text()

    # Only those that returned: strace misnames the last call of a worker that is being killed.
    calls = set(re.findall(r"(?m)^\d+ +(?:<\.\.\. )?(\w+)(?:\(| resumed>).* = -?\d", trace))
    assert {"bpf", "perf_event_open"} <= calls
    assert calls - system_calls([*unit["SystemCallFilter"], "@default"]) == set()
    assert set(re.findall(r" socket\((\w+)", trace)) <= set(unit["RestrictAddressFamilies"])

    # MemoryDenyWriteExecute=, RestrictNamespaces=, RestrictRealtime= and LockPersonality=
    banned = r"PROT_WRITE\|PROT_EXEC|mprotect.*PROT_EXEC|CLONE_NEW|SCHED_(FIFO|RR)"
    assert not re.findall(banned, trace) and not calls & {"setns", "personality"}
    assert not unit["RestrictSUIDSGID"] and not unit["DynamicUser"], "they block openat2()"
    return calls


@pytest.fixture
def stranger(cgroup, folder, workload):
    """Flags that aim at another user's process, whose program is private and has been deleted."""
    program = Path(shutil.copy(workload("shapes"), folder))
    shutil.chown(program, 65534, 65534)
    program.chmod(0o700)
    target = cgroup.child("target")
    process = target.start(*NOBODY, program, "syscall", PATIENCE)
    wait_until(
        lambda: (
            "libc" in (maps := Path(f"/proc/{process.pid}/maps").read_text())
            and str(program) in maps
        )
    )
    program.unlink()
    return ["--cgroup", target.path]


def is_named(profile):
    """Whether there are whole stacks with both user and kernel names."""
    return any(
        not sample.marker and "in_syscall" in sample.user and set(sample.kernel) - {"[kernel]"}
        for sample in profile.samples
    )


def workers_left_user_0(trace):
    """Whether strace saw a confined worker become the user that docs/security.md names."""
    return bool(re.search(r"setuid\(65530\) += 0|setuid resumed>\) += 0", trace.read_text()))


def test_every_deployment_grants_the_same_capabilities():
    def granted(name):
        return set(read_unit(name)["CapabilityBoundingSet"])

    (added,) = re.findall(r"(?m)^ +add: \[([^]]*)]", (DEPLOY / "daemonset.yaml").read_text())
    in_pod = {f"CAP_{name}" for name in re.findall(r"\w+", added)}

    assert in_pod == granted("stacktap.service") == granted("stacktap-record.service")


def test_systemd_accepts_the_units(cgroup, folder, installed):
    shutil.copytree(DEPLOY, folder / "units")
    units = [*folder.glob("units/*.service"), *folder.glob("units/*.timer")]
    prefix = after(f"mount --bind {installed} /usr/local/bin")
    outcome = cgroup.run(*prefix, "systemd-analyze", "verify", *units)

    # An unknown setting is only a warning. Other warnings may be about the machine's own units.
    assert len(units) == 3 and outcome.returncode == 0, outcome.stderr
    assert "stacktap" not in outcome.stdout + outcome.stderr


def test_the_agent_works_within_its_unit(cgroup, folder, installed, stranger):
    unit = read_unit("stacktap.service")
    with socket.socket() as dead:
        dead.bind(("127.0.0.1", 0))
        push = ["--push", f"http://127.0.0.1:{dead.getsockname()[1]}", "--interval", "1s"]
        server = Server(
            cgroup, folder, *stranger, *push, command=sandboxed(unit, folder, installed)
        )
        wait_until(lambda: is_named(server.get(f"{PROFILE}?seconds=0.3").profile))
        wait_until(lambda: server.metrics()['stacktap_push_requests_total{protocol="pyroscope"}'])
        assert server.get("/").status == 200

    control = f"/proc/{server.process.pid}/root/run/stacktap/control"
    Control(control)("stop")
    assert server.process.wait(PATIENCE) == 0 and "CAP_" not in server.log.read_text()
    assert any(is_named(Profile(path.read_bytes())) for path in folder.glob("state/*.pb.gz"))
    assert_allowed(unit, folder)
    assert workers_left_user_0(folder / "state/trace")


def test_the_agent_tells_systemd_that_it_is_ready_and_then_that_it_is_alive(cgroup, folder, target):
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd:
        systemd.bind(f"\0{folder}")
        systemd.settimeout(PATIENCE)
        environment = ["env", f"NOTIFY_SOCKET=@{folder}", "WATCHDOG_USEC=200000"]
        agent = Agent(cgroup, folder, "--cgroup", target.path, "-o", "%d", prefix=environment)
        assert [systemd.recv(100) for _ in range(4)] == [b"READY=1", *[b"WATCHDOG=1"] * 3]
        agent.stop()


def test_record_works_within_its_unit(cgroup, folder, installed, stranger):
    unit = read_unit("stacktap-record.service")
    command = sandboxed(unit, folder, installed)
    outcome = cgroup.run(*command, *stranger, "-F", 999, "--max-samples", 200)
    assert outcome.returncode == 0 and "CAP_" not in outcome.stderr, outcome.stderr
    (written,) = folder.glob("state/*.pb.gz")
    assert is_named(Profile(written.read_bytes()))
    assert_allowed(unit, folder)
    assert "PR_SET_SECCOMP, SECCOMP_MODE_FILTER, {" in (folder / "state/trace").read_text()
    assert workers_left_user_0(folder / "state/trace")


def test_the_agent_needs_every_capability_of_its_unit(cgroup, folder, stranger):
    granted = read_unit("stacktap.service")["CapabilityBoundingSet"]

    def works_without(missing):
        place = Path(tempfile.mkdtemp(dir=folder))
        flags = ["-F", 999, "--count", 1, "--interval", "200ms", "--control", place / "control"]
        prefix = ["strace", "-f", "-qq", "-e", "trace=setuid", "-o", place / "trace"]
        prefix += with_only(name for name in granted if name != missing)
        outcome = cgroup.run(
            *prefix, STACKTAP, "agent", *stranger, *flags, "-o", place / "%d.pb.gz"
        )
        files = list(place.glob("*.pb.gz"))
        named = any(is_named(Profile(f.read_bytes())) for f in files)
        return outcome.returncode == 0 and named and workers_left_user_0(place / "trace")

    # CAP_SYS_ADMIN stands in for three, which in turn make it needless on some kernels.
    spare = {"CAP_BPF", "CAP_PERFMON", "CAP_CHECKPOINT_RESTORE"} | (
        {"CAP_SYS_ADMIN"} if not PARANOID else set()
    )
    if setting("perf_event_paranoid") <= 1 and setting("kptr_restrict") == 0:
        spare.add("CAP_SYSLOG")
    assert {name for name in granted if works_without(name)} <= spare
    wait_until(lambda: works_without(None))
