"""Running the `waits` workload, and adding up time."""

import subprocess
from pathlib import Path

from support.harness import task_status, wait_until


def seconds(samples):
    return sum(sample.nanoseconds for sample in samples) / 1e9


def of_thread(samples, tid):
    return [sample for sample in samples if sample.labels.get("tid") == tid]


def measurements(output):
    """(tid, what) -> (least, most), from the workload's own clocks."""
    rows = (line.split() for line in output.splitlines())
    return {(int(tid), what): (float(least), float(most)) for tid, what, least, most in rows}


def threads_of(process):
    return sorted(int(task.name) for task in Path(f"/proc/{process.pid}/task").iterdir())


def start_waiting(cgroup, *command):
    """Starts `sleepers` or `company`, and returns once those that are to sleep for good do."""
    process = cgroup.start(*command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    assert b"ready" in process.stdout.readline()
    sleepers = threads_of(process) if "sleepers" in command else [process.pid]

    def is_asleep(tid):
        return task_status(tid)[0] == "S" and "pipe" in Path(f"/proc/{tid}/wchan").read_text()

    wait_until(lambda: all(map(is_asleep, sleepers)))
    return process
