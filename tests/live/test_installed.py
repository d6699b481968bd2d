"""From the package, and from a clone, to a profile of a program that uses the installed library."""

import os
import platform
import re
import subprocess

import pytest

from support.harness import ROOT, WORKLOADS, gather
from support.installing import make, run
from support.pprof import Profile

NOBODY = 65534

PROGRAM = """
#include <stacktap.h>
#include "work.h"

FRAME void serve(void) { burn(0.3); }

int main(void)
{
	int err = stacktap_label_set(STACKTAP_THREAD, "route", "/cart");

	serve();
	return err != 0;
}
"""

# One package holds the program, the library and its header. The scripts' names are released.
LINTIAN_ACCEPTED = {
    "link-to-shared-library-in-wrong-package",
    "package-name-doesnt-match-sonames",
    "script-with-language-extension",
}

# The machine's own files are only read. A systemd seems to run, and notes what it is asked.
PRIVATE_MACHINE = """
mount -t tmpfs tmpfs layers
for top in etc usr var; do
    mkdir layers/$top layers/$top.work
    mount -t overlay -o lowerdir=/$top,upperdir=layers/$top,workdir=layers/$top.work overlay /$top
done
mount -t tmpfs tmpfs /run
mkdir -p /run/systemd/system /run/bin
for name in systemctl deb-systemd-invoke; do
    printf '#!/bin/sh\necho "$*" >>/run/asked\n' >/run/bin/$name
    chmod +x /run/bin/$name
done
[ ! -d "$1" ] || mount -t tmpfs tmpfs "$1"
echo ready
exec cat
"""


@pytest.fixture
def machine(cgroup, folder):
    """Runs a script where it may install things, and where the checkout is not to be seen."""
    (folder / "layers").mkdir()
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    holder = cgroup.start(
        "unshare", "-m", "sh", "-ec", PRIVATE_MACHINE, "-", ROOT, cwd=folder, **pipes
    )
    assert holder.stdout.readline() == b"ready\n"

    def shell(script, **environment):
        outcome = cgroup.run(
            *["nsenter", "-m", "-t", holder.pid, "sh", "-ec", f"cd {folder}\n{script}"],
            env={"PATH": "/run/bin:/usr/sbin:/usr/bin:/sbin:/bin"} | environment,
        )
        assert outcome.returncode == 0, outcome.stdout + outcome.stderr
        return outcome.stdout

    return shell


def assert_profiles(machine, folder, libraries, **environment):
    (folder / "program.c").write_text(PROGRAM)
    (folder / "work.h").write_text((WORKLOADS / "work.h").read_text())
    machine("gcc -O2 program.c -o program $(pkg-config --cflags --libs stacktap)", **environment)
    assert re.search(rf"=> \S*{libraries}/libstacktap.so.1", machine("ldd program", **environment))

    def labelled():
        machine("stacktap record -F 999 -- ./program", **environment)
        samples = Profile((folder / "stacktap.pb.gz").read_bytes()).samples
        whole = (s for s in samples if {"_start", "main", "serve"} <= set(s.names))
        return [s for s in whole if s.labels.get("route") == "/cart"]

    gather(labelled, 50)


@pytest.mark.slow
def test_the_package(machine, folder):
    package = folder / "stacktap.deb"
    make("deb", f"DEB={package}")
    report = run("lintian", "--allow-root", "--fail-on", "error", package).stdout
    assert set(re.findall(r"(?m)^W: stacktap: (\S+)", report)) <= LINTIAN_ACCEPTED
    assert re.search(r"libbpf1 .*libdw1", run("dpkg-deb", "-f", package, "Depends").stdout)

    optional = run("dpkg-deb", "-f", package, "Recommends").stdout.strip()
    assert all(name in optional for name in ("libcurl", "libmicrohttpd", "libdebuginfod"))
    assert ("libzydis" in optional) == (platform.machine() == "x86_64")
    # Each is a real package, and is here for the other tests.
    run("dpkg-checkbuilddeps", "-I", "-d", optional, "/dev/null")

    machine("dpkg --no-triggers --install stacktap.deb")
    assert (
        machine("cat /run/asked; find layers/etc -path '*systemd*'") == "--system daemon-reload\n"
    )
    assert "stapsdt" in machine("readelf -n $(dpkg -L stacktap | grep so.1$)"), "stripped of events"
    assert_profiles(machine, folder, "-linux-gnu")

    machine("echo idle >/etc/stacktap/agent.conf; dpkg --no-triggers --install stacktap.deb")
    assert machine("tail -1 /run/asked") == "try-restart stacktap.service\n"
    machine("dpkg --no-triggers --remove stacktap")
    assert machine("tail -1 /run/asked").startswith("stop stacktap.service stacktap-record.timer")
    assert machine("cat /etc/stacktap/agent.conf") == "idle\n"
    machine("dpkg --no-triggers --purge stacktap")
    assert machine("cd layers; find etc usr -name '*stacktap*'") == ""


def clone_checkout(folder):
    """Commits the files elsewhere first, since the checkout may be dirty, or no repository."""
    origin, clone = folder / "origin.git", folder / "clone"
    options = {"cwd": ROOT, "env": {"PATH": os.environ["PATH"], "GIT_CONFIG_NOSYSTEM": "1"}}
    git = ["git", f"--git-dir={origin}", f"--work-tree={ROOT}"]
    run("git", "init", "--bare", origin, **options)
    run(*git, "add", "--all", **options)
    run(
        *git,
        "-c",
        "user.name=test",
        "-c",
        "user.email=test@example.org",
        "commit",
        "-m.",
        **options,
    )
    run("git", "clone", origin.as_uri(), clone, **options)
    return clone


def test_a_fresh_clone_installs_without_root(machine, folder):
    clone, prefix = clone_checkout(folder), folder / "prefix"
    prefix.mkdir()
    run("chown", "-R", NOBODY, clone, prefix)
    settings = ["CFLAGS=-O0", f"PREFIX={prefix}"]
    make("-j2", "install", *settings, source=clone, user=NOBODY, group=NOBODY, extra_groups=[])
    clone.rename(folder / "gone")
    assert_profiles(
        machine,
        folder,
        prefix / "lib",
        PATH=f"{prefix}/bin:/usr/bin:/bin",
        PKG_CONFIG_PATH=f"{prefix}/lib/pkgconfig",
        LD_LIBRARY_PATH=f"{prefix}/lib",
    )
