"""Boots Debian 12 with its own kernel and systemd, and has guest_systemd.py run in it."""

import platform
import shutil

import pytest

from support import dotnets, erlangs, jdks
from support.harness import BUILD, PATIENCE, ROOT, build_once
from support.installing import make, run
from support.qemu import AMD64, ARM64, Guest, Machine

pytestmark = pytest.mark.timeout(2 * PATIENCE)

FIRST_RELEASE = "c8471b2"
FILE = "fleet/guest_systemd.py"

UNIT = f"""[Unit]
After=multi-user.target
[Service]
WorkingDirectory=/stacktap/tests
Environment=PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 HOME=/root LANG=C.UTF-8
ExecStartPre=/usr/sbin/modprobe -a virtio_pci virtio_console
ExecStart=/usr/bin/python3 -B -m pytest -p vm.inside --quiet --color=no {FILE}
"""


def first_package():
    def build(folder):
        run("sh", "-c", f'git archive {FIRST_RELEASE} | tar -xC "$0"', folder, cwd=ROOT)
        make("-j2", "deb", "DEB=first.deb", "WERROR=", source=folder)

    return build_once(FIRST_RELEASE, [], build) / "first.deb"


class SystemdGuest(Guest):
    base, disk_size = "systemd", "4G"

    def _copy_files(self):
        super()._copy_files()
        build = self.root / "stacktap" / "build"
        make("deb", "image", f"DEB={build}/new.deb", f"IMAGE={build}/image.tar")
        shutil.copy(first_package(), build)
        compiled = jdks.classes(), erlangs.scenes(), dotnets.scenes().parent
        for path in *compiled, dotnets.DOTNETS["10"].program.parent:
            shutil.copytree(path, build / path.relative_to(BUILD))
        (self.root / "etc/systemd/system/tests.service").write_text(UNIT)

    def _init(self):
        """A failure shows the console, and so the journal. Without udev, no getty could start."""
        settings = "wants=tests.service journald.forward_to_console=1 show_status=no getty_auto=no"
        return [f"systemd.{setting}" for setting in settings.split()]


@pytest.fixture(scope="module")
def guest(tmp_path_factory):
    machine = Machine(ARM64 if platform.machine() == "aarch64" else AMD64, "6.1")
    made = SystemdGuest(machine, tmp_path_factory.mktemp("systemd") / "guest", [FILE])
    yield made
    made.stop()


@pytest.mark.parametrize(
    "name",
    [
        "an_upgrade_keeps_the_files_and_the_spool",
        "as_installed_it_names_other_users_services_in_every_language",
        "a_restart_keeps_the_open_window",
        "the_watchdog_restarts_an_agent_that_hangs",
        "the_timer_records",
        "the_daemonset_profiles_other_pods",
    ],
)
def test_under_systemd(guest, name):
    guest.check(f"{FILE}::test_{name}")
