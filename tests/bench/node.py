"""What profiling costs Node.js, beside V8's own profiler, and the agent's cost with five servers.

Usage: node.py STACKTAP [ROUNDS] [SECONDS]
"""

import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from runtime_cost import PROCESSES, TimedWork, print_agents, print_slowdowns

from support import measuring
from support.nodes import SYSTEM


def main(program, rounds=500, seconds=300):
    with measuring.workplace() as (folder, cgroup):
        work = TimedWork(cgroup, SYSTEM.run("timed.js"), int(rounds))
        slowdowns = {"stacktap": work.under_stacktap(program, folder)}
        slowdowns["V8's profiler"] = work.under_peer("start", "stop")
    print_slowdowns(f"Node.js {SYSTEM.version}", rounds, slowdowns)
    print_agents(f"{PROCESSES} Node.js servers", SYSTEM.run("server.js", 10**12), seconds)


if __name__ == "__main__":
    main(*sys.argv[1:])
