"""The agent's cost beside that of the OpenTelemetry eBPF profiler, in turns on the same work.

Usage: OTEL_PROFILER=PROGRAM otel.py STACKTAP [SECONDS [ROUNDS]]

Each runs in a cgroup of its own, and its start-up counts. The peer unwinds native code only, and
reports to a receiver on loopback that does nothing but count. It leaves naming to a server.
"""

import contextlib
import os
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import grpc

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from support import measuring
from support.agent import Agent, read_windows
from support.measuring import MIB, cpu_seconds, memory_of
from support.pprof import fields, numbers, total
from support.stock import COMPILE, SQLITE

XZ = "while :; do xz -c /usr/bin/python3 >/dev/null; done"
WORK = {
    "sqlite3 and xz": (19, XZ),
    "sqlite3 and short gcc runs": (99, f"while :; do {COMPILE}; done"),
}
PROGRAMS = b"sqlite3", b"xz", b"gcc", b"cc1", b"linux-gnu-as", b"dash"

SERVICE = "opentelemetry.proto.collector.profiles.v1development.ProfilesService"

# The peer reports every 5 s or so, and drops what it has when it is stopped.
LAST_REPORT = 13


def count_samples(request):
    """Those of the work's programs. A sample has a timestamp of 8 bytes for each occurrence."""
    for source in map(fields, fields(request)[1]):
        if any(name in source[1][0] for name in PROGRAMS):
            for profile in (each for scope in source[2] for each in fields(scope)[2]):
                samples = map(fields, fields(profile, has_fixed=True)[2])
                yield sum(len(b"".join(s[5])) // 8 or sum(numbers(s, 4)) for s in samples)


@contextlib.contextmanager
def receiver():
    requests, server = [], grpc.server(ThreadPoolExecutor(1))
    export = grpc.unary_unary_rpc_method_handler(lambda body, _: requests.append(body) or b"")
    handler = grpc.method_handlers_generic_handler(SERVICE, {"Export": export})
    server.add_generic_rpc_handlers([handler])
    address = f"127.0.0.1:{server.add_insecure_port('127.0.0.1:0')}"
    server.start()
    try:
        yield address, requests
    finally:
        server.stop(0)


class Meter:
    """Of one profiler, from just before its start."""

    def __init__(self, cgroup):
        self.cgroup, self.started = cgroup, time.monotonic()
        self.peak = self.worker_peak = 0
        self.bpf = {}

    def look(self, pid):
        workers = (memory_of(worker, "VmHWM") for worker in measuring.children(pid))
        self.peak = max(self.peak, memory_of(pid, "VmHWM"))
        self.worker_peak = max([self.worker_peak, *workers])

    def watch(self, pid, work, seconds):
        """Afterwards, the work stands still."""
        while time.monotonic() < self.started + seconds:
            time.sleep(0.02)
            self.look(pid)
        (work.path / "cgroup.freeze").write_text("1")
        self.bpf = measuring.bpf_totals(pid)

    def figures(self):
        return {
            "cost (s)": cpu_seconds(self.cgroup) + self.bpf["run_time_ns"] / 1e9,
            "  of that, BPF programs": self.bpf["run_time_ns"] / 1e9,
            "memory (MiB)": (self.peak + self.worker_peak + self.bpf["memlock"]) / MIB,
            "  of that, BPF maps": self.bpf["memlock"] / MIB,
            "  of that, a worker": self.worker_peak / MIB,
        }


def with_stacktap(program, folder, cgroup, work, frequency, seconds):
    (folder / "windows").mkdir()
    flags = ["-F", frequency, "--cgroup", work.path, "-o", "windows/%d.pb.gz"]
    meter, agent = Meter(cgroup), Agent(cgroup, folder, *flags, program=program)
    meter.watch(agent.process.pid, work, seconds)

    # Naming and writing the open window are part of the cost.
    agent.process.terminate()
    while agent.process.poll() is None:
        meter.look(agent.process.pid)
    samples = [sample for window in read_windows(folder / "windows") for sample in window.samples]
    kept = total(sample for sample in samples if "[lost]" not in sample.names)
    return meter.figures() | {"samples": kept} | measuring.quality(samples)


def with_peer(program, folder, cgroup, work, frequency, seconds):
    mounting = 'mount -t tracefs tracefs /sys/kernel/tracing 2>/dev/null; exec "$@"'
    with receiver() as (address, requests), open(folder / "log", "w") as log:
        flags = ["-tracers=native", "-disable-tls", f"-collection-agent={address}"]
        command = ["env", "no_proxy=*", program, *flags, f"-samples-per-second={frequency}"]
        meter = Meter(cgroup)
        peer = cgroup.start("unshare", "-m", "sh", "-c", mounting, "-", *command, stderr=log)
        meter.watch(peer.pid, work, seconds)
        if peer.poll() is not None:
            sys.exit((folder / "log").read_text())
        figures = meter.figures()
        time.sleep(LAST_REPORT)
        return figures | {"samples": sum(n for body in requests for n in count_samples(body))}


def one_round(tool, program, frequency, script, seconds):
    with measuring.workplace() as (folder, top):
        work = top.child("work")
        work.start("sh", "-c", script, cwd=folder)
        work.start(*SQLITE)
        time.sleep(1)
        before = cpu_seconds(work)
        figures = tool(program, folder, top.child("profiler"), work, frequency, seconds)
        due = (cpu_seconds(work) - before) * frequency
    return figures | {"samples kept (%)": 100 * figures["samples"] / due}


def main(program, seconds=60, rounds=3):
    if not os.environ.get("OTEL_PROFILER"):
        return print("\nOTEL_PROFILER is not set, so that peer is left out")
    tools = {with_stacktap: Path(program).resolve(), with_peer: os.environ["OTEL_PROFILER"]}
    for title, (frequency, script) in WORK.items():
        runs = {tool: [] for tool in tools}
        with measuring.bpf_statistics():
            for tool, path in list(tools.items()) * int(rounds):
                runs[tool].append(one_round(tool, path, frequency, script, float(seconds)))
        measuring.print_heading(f"{title} at {frequency} Hz for {seconds} s, medians of {rounds}")
        ours, theirs = map(measuring.medians, runs.values())
        measuring.print_table({"stacktap": ours, "OpenTelemetry": theirs})
    return None


if __name__ == "__main__":
    main(*sys.argv[1:])
