"""Rows that are derived from instructions, against those that the compiler wrote for them."""

import platform
from pathlib import Path

import pytest

from support.derived_rows import shares, verdicts
from support.harness import BUILD
from support.qemu import AMD64, ARM64
from support.runtimes import require

LIBRARIES = ["libc.so.6", "libstdc++.so.6", "libpython3.*.so.1.0", "libcrypto.so.3"]

FOREIGN = ARM64 if ARM64.is_foreign else AMD64


def check(tool, library, folder, objdump):
    found = verdicts(BUILD / "tests" / tool, library, folder, objdump)
    percent = shares(found)
    print(library.name, len(found), {name: round(part, 3) for name, part in percent.items()})

    assert len(found) > 200_000
    assert percent["right"] >= 99 and percent["wrong"] < 0.1


@pytest.mark.parametrize("name", LIBRARIES)
def test_on_this_architecture(name, tmp_path):
    (library,) = Path(f"/usr/lib/{platform.machine()}-linux-gnu").glob(name)
    check("tools/derived_rows", library, tmp_path, "objdump")


@pytest.mark.parametrize("name", LIBRARIES)
def test_on_the_other_architecture(name, tmp_path):
    triplet = f"{FOREIGN.machine}-linux-gnu"
    found = list((FOREIGN.folder / "root/usr/lib" / triplet).glob(name))
    if not found:
        pytest.skip("make guests has not fetched that architecture's libraries")
    check("other/derived_rows", found[0], tmp_path, require(f"{triplet}-objdump"))
