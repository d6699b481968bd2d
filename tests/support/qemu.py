"""A QEMU guest that runs live tests for the host. mk/vm.mk prepares what it is made from."""

import base64
import contextlib
import json
import os
import platform
import re
import shutil
import socket
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

from support.erlangs import scenes
from support.golang import build_go
from support.harness import BUILD, PATIENCE, ROOT, compile_workload
from support.jdks import classes

KERNEL_COMPLAINT = re.compile(r"WARNING:|BUG:|Oops|Internal error:|Kernel panic|Call [Tt]race:")


@dataclass(frozen=True)
class Architecture:
    debian_name: str
    machine: str  # as uname has it
    board: str
    console: str

    @property
    def is_foreign(self):
        return self.machine != platform.machine()

    @property
    def folder(self):
        return BUILD / "vm" / self.debian_name

    @property
    def build(self):
        return self.folder / "build" if self.is_foreign else BUILD


# Five levels of page tables, SVE and Arm's own cipher for pointers are all slow to emulate.
AMD64 = Architecture("amd64", "x86_64", "-M q35 -cpu max,la57=off", "ttyS0")
ARM64 = Architecture(
    "arm64", "aarch64", "-M virt -cpu max,pauth-impdef=on,sve=off,sme=off", "ttyAMA0"
)


@dataclass(frozen=True)
class Machine:
    architecture: Architecture
    linux: str
    cpus: int = 1
    own_image: Path | None = None  # of a kernel that needs no modules, instead of Debian's
    has_runtimes: bool = False  # Debian's JDK and Node.js are on its disk

    @classmethod
    def booting(cls, path):
        """A bzImage for x86-64 has a signature in its header. Any other image is for arm64."""
        image = Path(path).resolve()
        with open(image, "rb") as file:
            is_x86 = file.read(0x206).endswith(b"HdrS")
        return cls(AMD64 if is_x86 else ARM64, image.name, own_image=image)

    def __str__(self):
        extras = f"-smp{self.cpus}" * (self.cpus > 1) + "-runtimes" * self.has_runtimes
        return f"{self.architecture.debian_name}-{self.linux}{extras}"

    @property
    def kernel(self):
        return self.architecture.folder / f"linux-{self.linux}"

    @property
    def image(self):
        return self.own_image or self.kernel / "boot" / "vmlinuz"

    @property
    def is_prepared(self):
        if self.has_runtimes and not (self.architecture.folder / "runtimes").exists():
            return False
        return self.image.exists() and (self.architecture.build / "stacktap").exists()

    @property
    def processors(self):
        """One CPU's clock counts instructions, 2 ns each, so a busy host costs it no ticks.

        QEMU 7.2 cannot boot two that way. Their clock is the host's, and can jump by seconds.
        """
        return "-icount shift=1" if self.cpus == 1 else f"-smp {self.cpus}"


class Guest:
    """It keeps its files in `folder`, and takes its tests from `files`, which are under tests/."""

    base, disk_size = "root", "2G"

    def __init__(self, machine, folder, files):
        self.machine, self.folder, self.files = machine, folder, files
        self.architecture = machine.architecture
        self.root = folder / "root"
        self.qemu = None

    def _copy_files(self):
        def copy(*arguments):
            subprocess.run(["cp", "-a", *arguments], check=True)

        tree, build = self.root / "stacktap", self.architecture.build
        copy((self.architecture.folder / self.base).resolve(), self.root)
        if not self.machine.own_image:
            copy(self.machine.kernel / "lib" / "modules", self.root / "usr" / "lib")
        (tree / "build").mkdir(parents=True)
        copy(ROOT / "tests", ROOT / "scripts", ROOT / "bpf", tree)
        copy(build / "stacktap", *build.glob("libstacktap[.-]*"), tree / "build")
        (tree / "build" / "tests" / "toy").mkdir(parents=True)
        copy(build / "tests" / "toy" / "stacktap", tree / "build" / "tests" / "toy")
        if self.machine.has_runtimes:
            copy(f"{self.architecture.folder}/runtimes/.", self.root)
            for compiled in classes(), scenes():
                copy(compiled.parent, tree / "build" / "tests")

    def _compile_tests(self):
        """Saves the guest from rewriting assertions. The result names its sources by our paths."""
        command = [sys.executable, "-m", "pytest", "--collect-only", *self.files]
        environment = {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1", "PATH": os.defpath}
        tests = self.root / "stacktap" / "tests"
        subprocess.run(command, cwd=tests, env=environment, stdout=subprocess.DEVNULL, check=True)
        our_path = self.root / self.root.relative_to("/")
        our_path.parent.mkdir(parents=True, exist_ok=True)
        our_path.symlink_to("/")

    def _make_disk(self):
        self._copy_files()
        self._compile_tests()
        options = ["-q", "-t", "ext4", "-O", "^has_journal", "-d", self.root]
        command = ["/sbin/mke2fs", *options, self.folder / "disk", self.disk_size]
        subprocess.run(command, stdout=subprocess.DEVNULL, check=True)

    def _init(self):
        return ["init=/stacktap/scripts/vm/init.sh", "--", *self.files]

    def _qemu_command(self, channel):
        settings = f"""console={self.architecture.console} loglevel=5 panic=-1 stacktap_guest=1
            cryptomgr.notests no_timer_check mitigations=off maxcpus=2 random.trust_cpu=on
            root=/dev/nvme0n1 rootwait rw rootflags=noinit_itable
            nosoftlockup rcupdate.rcu_cpu_stall_suppress=1"""
        options = f"""{self.architecture.board} {self.machine.processors} -accel tcg -m 2G -nic none
            -nodefaults -display none -no-reboot -serial file:console
            -drive file=disk,format=raw,if=none,id=disk,cache=unsafe
            -device nvme,serial=1,drive=disk
            -chardev socket,id=host,fd={channel} -device virtio-serial-pci,max_ports=2
            -device virtserialport,chardev=host"""
        return [
            *["setpriv", "--pdeathsig", "KILL", f"qemu-system-{self.architecture.machine}"],
            *[*options.split(), "-kernel", self.machine.image],
            *["-append", " ".join([*settings.split(), *self._init()])],
        ]

    def _boot(self):
        self.folder.mkdir()
        self._make_disk()
        ours, theirs = socket.socketpair()
        with ours, theirs:
            self.qemu = subprocess.Popen(
                self._qemu_command(theirs.fileno()),
                cwd=self.folder,
                stdin=subprocess.DEVNULL,
                pass_fds=[theirs.fileno()],
            )
            ours.settimeout(PATIENCE)
            self.channel = ours.makefile("rw")
        self.console_read = 0
        greeting = self._receive()
        self._helpers, failures = greeting["helpers"], greeting["reports"]
        assert not failures, "\n".join(text for _, _, text in failures)

    def stop(self):
        if self.qemu:
            self.qemu.kill()
            self.qemu.wait()
            self.channel.close()
        self.qemu = None
        shutil.rmtree(self.folder, ignore_errors=True)

    def read_console(self):
        """What has been printed since the last call."""
        printed = (self.folder / "console").read_bytes()[self.console_read :]
        self.console_read += len(printed)
        return printed.decode(errors="replace").replace("\r", "")

    def _send(self, **message):
        print(json.dumps(message), file=self.channel, flush=True)

    def _receive(self):
        try:
            return json.loads(self.channel.readline())
        except (OSError, ValueError) as error:
            raise AssertionError(f"the guest hangs or has died:\n{self.read_console()}") from error

    def _compile(self, source, compiler, *flags):
        """Paths that the compiler reads become ours. Those that the program keeps stay."""
        flags = [re.sub(r"^(-[IL])?/", rf"\1{self.root}/", flag) for flag in flags]
        if self.architecture.is_foreign and compiler == "gcc":
            compiler = f"{self.architecture.machine}-linux-gnu-gcc"
        elif compiler == "clang":
            flags.append(f"--target={self.architecture.machine}-linux-gnu")
        try:
            if compiler == "go":
                program = build_go(*flags, source=source, guest=self.architecture)
            else:
                output = self.folder / "program"
                program = compile_workload(source, output, *flags, compiler=compiler)
        except (OSError, subprocess.CalledProcessError) as error:
            return {"errors": str(error)}
        return {"program": base64.b64encode(Path(program).read_bytes()).decode()}

    @contextlib.contextmanager
    def _running(self):
        """A guest that was lost is booted anew."""
        try:
            if not self.qemu:
                self._boot()
            yield
        except BaseException:
            self.stop()
            raise

    def has_helper(self, name):
        with self._running():
            return name in self._helpers

    def run(self, name):
        """Returns (name, outcome, details) of each case."""
        with self._running():
            self._send(run=name)
            while "compile" in (message := self._receive()):
                self._send(**self._compile(*message["compile"]))
        return message["reports"]

    def check(self, name):
        """Fails unless all cases of the test pass, and the kernel has found nothing wrong."""
        reports = self.run(name)
        console = self.read_console()
        problems = [f"{case} {how}:\n{text}" for case, how, text in reports if how != "passed"]
        if not reports:
            problems.append(f"the guest has no test {name}")
        if KERNEL_COMPLAINT.search(console):
            problems.append("the kernel complains")
        if problems:
            raise AssertionError("\n\n".join([*problems, f"--- console\n{console}"]))
