"""Rows that are derived from instructions, against those that the compiler wrote for them."""

import platform
from pathlib import Path

import pytest

from support.derived_rows import shares, verdicts
from support.harness import BUILD
from support.qemu import AMD64, ARM64
from support.runtimes import require

TOOL = "tests/tools/derived_rows"
LIBRARIES = ["libc.so.6", "libstdc++.so.6", "libpython3.*.so.1.0", "libcrypto.so.3"]

FOREIGN = ARM64 if ARM64.is_foreign else AMD64


def check(tool, folder_of_libraries, name, folder, objdump):
    (library,) = folder_of_libraries.glob(name)
    found = verdicts(tool, library, folder, objdump)
    percent = shares(found)
    print(library.name, len(found), {name: round(part, 3) for name, part in percent.items()})

    assert len(found) > 200_000
    assert percent["right"] >= 99 and percent["wrong"] < 0.1


@pytest.mark.slow
@pytest.mark.parametrize("name", LIBRARIES)
def test_on_this_architecture(name, tmp_path):
    libraries = Path(f"/usr/lib/{platform.machine()}-linux-gnu")
    check([BUILD / TOOL], libraries, name, tmp_path, "objdump")


@pytest.mark.slow
@pytest.mark.parametrize("name", LIBRARIES)
def test_on_the_other_architecture(name, tmp_path):
    top, triplet = FOREIGN.folder, f"{FOREIGN.machine}-linux-gnu"
    tool = [f"qemu-{FOREIGN.machine}", "-L", top / "root", require(FOREIGN.build / TOOL)]
    check(tool, top / "root/usr/lib" / triplet, name, tmp_path, f"{triplet}-objdump")
