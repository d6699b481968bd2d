"""What profiling costs Python, PHP, Ruby and Perl.

Usage: interpreters.py STACKTAP [ROUNDS]
"""

import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from runtime_cost import TimedWork, print_slowdowns

from support import measuring
from support.harness import WORKLOADS
from support.interpreters import EVERY
from support.pythons import DEBIAN


def main(program, rounds=400):
    commands = {"python-debian": [DEBIAN, "-IB", WORKLOADS / "timed.py"]}
    for each in EVERY:
        if each.build == "debian" and each.jit != "function":
            commands[str(each)] = each.run("timed")
    slowdowns = {}
    for name, command in commands.items():
        with measuring.workplace() as (folder, cgroup):
            work = TimedWork(cgroup, command, int(rounds))
            slowdowns[name] = work.under_stacktap(program, folder)
    print_slowdowns("each interpreter", rounds, slowdowns)


if __name__ == "__main__":
    main(*sys.argv[1:])
