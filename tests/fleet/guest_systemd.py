"""The package under a real systemd. Only test_systemd.py runs these, inside a QEMU guest."""

import shutil
import time
from pathlib import Path

import pytest

from live.guest_machine import only_in_a_guest  # noqa: F401
from live.test_all_runtimes import workloads
from support.harness import BUILD, PATIENCE
from support.installing import run
from support.kubelet import check_daemonset
from support.pprof import Profile, share, total
from support.receiver import Receiver

STATE, UNITS = Path("/var/lib/stacktap"), Path("/etc/systemd/system")


def poll(condition):
    """Seldom, since the guest has one slow CPU. It gives up before the host does."""
    deadline = time.monotonic() + PATIENCE / 3
    while not (result := condition()):
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(1)
    return result


def systemctl(*words, **options):
    return run("systemctl", *words, **options).stdout.strip()


def show(name, unit="stacktap"):
    return systemctl("show", "--value", "--property", name, unit)


def install(package):
    run("dpkg", "--force-confold", "--install", BUILD / package)


def serve(name, *command):
    """Another user's service, hardened as a distribution's are. It lets the slow verifier run."""
    settings = ["DynamicUser=yes", "ProtectHome=yes", "Environment=HOME=/tmp", "CPUWeight=5"]
    run("systemd-run", "--unit", f"load-{name}", *(f"--property={s}" for s in settings), *command)


def windows(folder=STATE):
    return sorted(folder.glob("*.pb.gz"))


def samples_of(name, paths):
    samples = (sample for path in paths for sample in Profile(path.read_bytes()).samples)
    return [s for s in samples if s.labels.get("systemd_unit") == f"load-{name}.service"]


def assert_named(samples, function):
    inside = [sample for sample in samples if function in sample.names]
    assert total(inside) >= 10 and share(inside, lambda s: not s.marker) >= 95, function


def status():
    lines = run("stacktap", "ctl", "status").stdout.splitlines()
    return dict(line.split(": ") for line in lines)


def journal():
    since = f"_SYSTEMD_INVOCATION_ID={show('InvocationID')}"
    return run("journalctl", "--output", "cat", since).stdout


@pytest.fixture(autouse=True)
def fresh_machine(twins):
    assert Path("/proc/sys/kernel/perf_event_paranoid").read_text() == "3\n"
    serve("native", shutil.copy(twins[0], "/usr/local/bin"), 100000)
    yield
    systemctl("stop", "load-*")
    systemctl("disable", "stacktap.service", "stacktap-record.timer", check=False)
    run("dpkg", "--purge", "stacktap")
    systemctl("reset-failed")
    for path in *UNITS.glob("stacktap*.d"), *STATE.parent.glob("stacktap*"):
        shutil.rmtree(path)


@pytest.fixture
def enabled():
    install("new.deb")
    systemctl("enable", "--now", "stacktap")


def test_an_upgrade_keeps_the_files_and_the_spool():
    install("first.deb")
    drop_in = "/usr/share/doc/stacktap/examples/paranoid.conf"
    run("install", "-D", "-m", 644, "-t", UNITS / "stacktap.service.d", drop_in)
    with Receiver() as pyroscope, Receiver() as otlp:
        config = Path("/etc/stacktap/agent.conf")
        servers = f"push = {pyroscope.url}\notlp = {otlp.url}\n"
        config.write_text(config.read_text().replace("60s", "5s") + servers)
        systemctl("daemon-reload")
        systemctl("enable", "--now", "stacktap")
        poll(lambda: len(windows()) >= 2)
        old, first_pid = {path: path.read_bytes() for path in windows()}, show("MainPID")
        spooled = {path.read_bytes()[16:] for path in STATE.glob("spool/otlp/*.request")}

        install("new.deb")
        assert show("ActiveState") == "active" and show("MainPID") != first_pid
        assert show("WatchdogUSec") == "1min" and servers in config.read_text()
        count = len(windows())
        poll(lambda: len(windows()) >= count + 2)

        # Requests from before the upgrade lack what the strict reader demands of OTLP.
        bodies = set()
        otlp.readers = {"": lambda _, body: bodies.add(body) or []}
        pyroscope.open(), otlp.open()
        systemctl("restart", "stacktap")
        poll(lambda: not list(STATE.glob("spool/*/*.request")))
        assert status()["pyroscope_samples_dropped"] == status()["otlp_samples_dropped"] == "0"
        systemctl("stop", "stacktap")

    assert all(path.read_bytes() == data for path, data in old.items())
    assert "alpha_work" in run("stacktap", "report", *old).stdout
    native = samples_of("native", windows())
    assert pyroscope.totals()["load-native.service"] == total(native)
    assert spooled and spooled <= bodies
    assert_named(samples_of("native", windows()[count:]), "alpha_work")


def test_as_installed_it_names_other_users_services_in_every_language(enabled):
    work = {name.removesuffix(".smp"): each for name, each in workloads(100000).items()}
    for name, (command, _) in work.items():
        serve(name, *command)
    poll(lambda: len(windows()) >= 2)

    assert systemctl("is-enabled", "stacktap") == "enabled" and show("NRestarts") == "0"
    assert "warning" not in journal()
    assert_named(samples_of("native", windows()), "alpha_work")
    for name, (_, half) in work.items():
        assert_named(samples_of(name, windows()), half)


def test_a_restart_keeps_the_open_window(enabled):
    for count in 1, 2:
        poll(lambda: int(status()["samples"]) > 50)
        systemctl("restart", "stacktap")
        assert len(windows()) == count
        assert_named(samples_of("native", windows()[-1:]), "alpha_work")


def test_the_watchdog_restarts_an_agent_that_hangs(enabled):
    hung = show("MainPID")
    systemctl("stop", "load-native")
    systemctl("kill", "--kill-whom", "main", "--signal", "STOP", "stacktap")
    poll(lambda: show("NRestarts") == "1" and show("ActiveState") == "active")

    assert show("MainPID") != hung and not Path(f"/proc/{hung}").exists()
    assert "Watchdog timeout" in run("journalctl", "--unit", "stacktap").stdout
    assert status()["collecting"] == "yes"


def test_the_timer_records():
    """systemd draws the random delay anew when the clock is set, so this takes it away."""
    (UNITS / "stacktap-record.timer.d").mkdir()
    (UNITS / "stacktap-record.timer.d/now.conf").write_text("[Timer]\nRandomizedDelaySec=0\n")
    install("new.deb")
    systemctl("enable", "--now", "stacktap-record.timer")
    assert show("NextElapseUSecRealtime", "stacktap-record.timer")
    run("date", "--set", "+30 minutes")
    written = poll(lambda: windows(Path("/var/lib/stacktap-record")))
    poll(lambda: show("ActiveState", "stacktap-record") == "inactive")

    assert show("Result", "stacktap-record") == "success"
    assert_named(samples_of("native", written), "alpha_work")


def test_the_daemonset_profiles_other_pods(cgroup, folder, workload):
    systemctl("stop", "load-native")
    check_daemonset(cgroup, folder, workload, BUILD / "image.tar", hides_the_host=False)
