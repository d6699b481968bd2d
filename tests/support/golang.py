"""Building the Go workload, in every way that moves its tables, with each format of them."""

import functools
import os
import re
import subprocess
import tempfile
from pathlib import Path

from support.harness import BUILD, PATIENCE, WORKLOADS, building
from support.runtimes import require

VERSIONS = {"newest": "go", "1.19": "/usr/lib/go-1.19/bin/go"}

# It is newer than the system's Go, and install-deps.sh fetches it. Only a few tests use it.
LATEST = "1.27"
TOOLCHAINS = VERSIONS | {LATEST: str(BUILD / "go" / LATEST / "bin" / "go")}

# Name: (has C code, build mode, linker flags, architecture).
VARIANTS = {
    "plain": (False, "exe", "", ""),
    "pie": (False, "pie", "", ""),
    "cgo-internal": (True, "exe", "-linkmode=internal", ""),
    "external": (True, "exe", "-linkmode=external", ""),
    "external-pie": (True, "pie", "-linkmode=external", ""),
    "lld-pie": (True, "pie", "-linkmode=external -extldflags=-fuse-ld=lld", ""),
    "arm64": (False, "exe", "", "arm64"),
}

NATIVE_VARIANTS = [name for name, (*_, architecture) in VARIANTS.items() if not architecture]


@functools.cache
def _folder():
    return tempfile.TemporaryDirectory(prefix="stacktap-go-")


@functools.cache
def release(version):
    """26 for Go 1.26. Where the only Go is Debian 12's, "newest" is 19 too."""
    command = [require(TOOLCHAINS[version]), "version"]
    return int(re.search(r"go1\.(\d+)", subprocess.check_output(command, text=True))[1])


@functools.cache
def build_go(version, variant, stripped=True, source="chain", guest=None):
    """`guest` is the Architecture to build for, if that need not be this machine's."""
    go = require(TOOLCHAINS[version])
    has_c, mode, flags, architecture = VARIANTS[variant]
    output = Path(tempfile.mkdtemp(dir=_folder().name)) / source
    environment = os.environ | {
        "GOTOOLCHAIN": "local",
        "GOFLAGS": "-buildvcs=false",
        "GOPROXY": "off",
        "GOROOT": "",
        "GOARCH": architecture,
    }
    if guest:
        compiler = f"{guest.machine}-linux-gnu-gcc"
        environment |= {"GOARCH": guest.debian_name, "CGO_ENABLED": str(int(has_c)), "CC": compiler}
    flags += " -s -w" if stripped else " -compressdwarf=false"
    sources = [f"{source}.go", *[f"{source}_cgo.go"] * has_c]
    command = [go, "build", f"-buildmode={mode}", f"-ldflags={flags}", "-o", output, *sources]

    # In turn, since two builds that find Go's cache empty would both compile the same packages.
    with building():
        options = {"cwd": WORKLOADS, "env": environment, "timeout": PATIENCE}
        subprocess.run(["flock", WORKLOADS, *command], check=True, **options)
    return output
