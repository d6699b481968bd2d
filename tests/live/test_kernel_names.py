"""Kernel frames are named by asking the kernel. /proc/kallsyms says what the answers must be."""

import bisect
import os
import random
import subprocess
from pathlib import Path

import pytest

from support.harness import BUILD


@pytest.mark.parametrize(
    "switch", [{}, {"STACKTAP_READ_KALLSYMS": "1"}], ids=["new", "before 5.16"]
)
def test_names_are_those_of_kallsyms(switch):
    first, where = {}, {}
    for line in Path("/proc/kallsyms").read_text().splitlines():
        address, _, name = line.split()[:3]
        first.setdefault(int(address, 16), name.removeprefix("__pfx_"))
        where.setdefault(name, int(address, 16))
    starts, chance = sorted(first), random.Random(1)
    parts = range(where["_stext"], where["_etext"]), range(where["_sinittext"], where["_einittext"])
    addresses = {chance.randrange(where["_stext"], where["_einittext"]) for _ in range(3000)}
    addresses |= {chance.choice(part) for part in parts for _ in range(1000)}
    addresses |= {start + step for start in chance.sample(starts, 1000) for step in (-1, 0)}
    addresses |= {
        end + step for part in parts for end in (part.start, part.stop) for step in (-1, 0)
    }
    addresses = sorted(a for a in addresses if parts[0].start - 1 <= a <= parts[1].stop)

    def expected(address):
        is_code = any(address in part for part in parts)
        return first[starts[bisect.bisect_right(starts, address) - 1]] if is_code else "-"

    names = subprocess.check_output(
        [BUILD / "tests" / "tools" / "kernel_names"],
        input="".join(f"{address:x}\n" for address in addresses),
        env=os.environ | switch,
        text=True,
    )
    assert names.split() == [expected(address) for address in addresses]
