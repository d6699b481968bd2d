"""What each call of libstacktap costs the calling thread, with and without a profiler.

Usage: client.py STACKTAP [SECONDS [ROUNDS]]

The library is the shared one beside STACKTAP, and each scope has one other label. The profiler
samples at 999 Hz, and under --timeline also hears the events. The medians are printed, in ns.
"""

import shutil
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from support.harness import compile_workload

# Few enough for the profiler to keep them all, since one that it drops would be cheaper.
HEARD_EVENTS = 2000

# The wait gives it time to attach to the library.
HEAD_START = "sleep 1 | exec $0 $@"


def measure(profiler, program, *arguments):
    command = [*profiler, "sh", "-c", HEAD_START, program, *arguments]
    outcome = subprocess.run([*map(str, command)], capture_output=True, text=True)
    if outcome.returncode:
        sys.exit(outcome.stderr)
    return {name: float(ns) for name, ns in (s.split("\t") for s in outcome.stdout.splitlines())}


def main(stacktap, seconds=0.2, rounds=5):
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        library = shutil.copy(Path(stacktap).with_name("libstacktap.so.1"), folder)
        flags = ["-Wl,--no-as-needed", library, f"-Wl,-rpath,{folder}"]
        program = compile_workload("call_cost", folder / "call_cost", *flags)
        record = [stacktap, "record", "-F", 999, "-o", folder / "profile"]
        ways = {
            "no profiler": ([], program, seconds),
            "record": ([*record, "--"], program, seconds),
            "--timeline": ([*record, "--timeline", "--"], program, seconds, HEARD_EVENTS),
        }
        runs = [{way: measure(*how) for way, how in ways.items()} for _ in range(int(rounds))]

    print(f"{'ns a call':20}", *(f"{way:>12}" for way in ways))
    for call in runs[0]["record"]:
        medians = (statistics.median(run[way][call] for run in runs) for way in ways)
        print(f"{call:20}", *(f"{median:12.1f}" for median in medians))


if __name__ == "__main__":
    main(*sys.argv[1:])
