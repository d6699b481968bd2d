"""How long a dump of a Python process with 100 sleeping threads takes, beside py-spy's.

Usage: dump.py STACKTAP [ROUNDS]
"""

import statistics
import subprocess
import sys
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from support import measuring
from support.harness import BUILD
from support.pythons import DEBIAN, start_sleepers

THREADS = 100
PY_SPY = BUILD / "tools/bin/py-spy"


def seconds_of(command):
    began = time.perf_counter()
    printed = subprocess.check_output(command, text=True)
    assert "Caller.descend" in printed or "descend (" in printed
    return time.perf_counter() - began


def main(program, rounds=21):
    with measuring.workplace() as (_, cgroup):
        start_sleepers(cgroup, DEBIAN, THREADS)
        pid = str(cgroup.started[-1].pid)
        commands = {
            "stacktap dump": [program, "dump", pid],
            "py-spy dump": [PY_SPY, "dump", "--pid", pid],
            "py-spy dump --native": [PY_SPY, "dump", "--native", "--pid", pid],
        }
        times = [list(map(seconds_of, commands.values())) for _ in range(int(rounds))]

    measuring.print_heading(f"A dump of {THREADS} Python threads, and its ratio to py-spy's")
    columns = list(zip(*times, strict=True))
    for name, column in zip(commands, columns, strict=True):
        ratio = measuring.median_ratio(column, columns[1])[0]
        print(f"{name:24}{statistics.median(column):8.3f} s{ratio:8.1f}")


if __name__ == "__main__":
    main(*sys.argv[1:])
