"""What profiling costs .NET and Erlang, in each version that is installed.

Usage: dotnet_erlang.py STACKTAP [ROUNDS]
"""

import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from runtime_cost import TimedWork, print_slowdowns

from support import measuring
from support.dotnets import DOTNETS
from support.erlangs import ERLANGS


def main(program, rounds=100):
    slowdowns = {}
    for language, versions in ("dotnet", DOTNETS), ("erlang", ERLANGS):
        for name, runtime in versions.items():
            if runtime.home.exists():
                with measuring.workplace() as (folder, cgroup):
                    work = TimedWork(cgroup, runtime.scene("timed"), int(rounds))
                    slowdowns[f"{language}-{name}"] = work.under_stacktap(program, folder)
    print_slowdowns(".NET and Erlang", rounds, slowdowns)


if __name__ == "__main__":
    main(*sys.argv[1:])
