"""What profiling costs a JVM, beside async-profiler, and the agent's cost with five of them.

Usage: java.py STACKTAP [ROUNDS] [SECONDS]
"""

import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from runtime_cost import PROCESSES, TimedWork, print_agents, print_slowdowns

from support import measuring
from support.async_profiler import AsyncProfiler
from support.jdks import DEBIAN, JARS, classes

PERIOD_AT_99_HZ = "10101us"


def slowdowns(program, rounds):
    with measuring.workplace() as (folder, cgroup):
        peer, path = AsyncProfiler(folder), f"{classes()}:{JARS / 'async-profiler.jar'}"
        work = TimedWork(cgroup, DEBIAN.java("-cp", path, "Timed", peer.library), rounds)
        return {
            "stacktap": work.under_stacktap(program, folder),
            "async-profiler": work.under_peer(peer.settings(PERIOD_AT_99_HZ), "stop"),
        }


def main(program, rounds=500, seconds=300):
    print_slowdowns("a JVM", rounds, slowdowns(program, int(rounds)))
    server = DEBIAN.java("-Xmx256m", "Server", 10**12)
    print_agents(f"{PROCESSES} JVMs that serve HTTP", server, seconds)


if __name__ == "__main__":
    main(*sys.argv[1:])
