"""Workloads that allocate on request, and the sums of their heap profiles."""

import subprocess

from support.harness import BUILD

PRELOAD = BUILD / "libstacktap-heap.so"
JEMALLOC = "libjemalloc.so.2"
MB = 1000 * 1000
GO_TYPES = ["alloc_objects/count", "alloc_space/bytes", "inuse_objects/count", "inuse_space/bytes"]

# With blocks of this size, 15% of a leak of 200 MB is more than four standard deviations.
BLOCK = 640_000

# The scene "ways" of leaky.c has a function by_WAY for each.
WAYS = [
    "malloc",
    "calloc",
    "realloc",
    "reallocarray",
    "aligned_alloc",
    "memalign",
    "posix_memalign",
]


class Allocator:
    """A workload that says "ready", and then does its work once for each line that it gets."""

    def __init__(self, target, *command, **options):
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "bufsize": 0}
        self.process = target.start(*command, **pipes, **options)
        self.pid = self.process.pid
        assert self.process.stdout.readline() == b"ready\n"

    def begin(self):
        self.process.stdin.write(b"\n")

    def work(self):
        self.begin()
        return self.process.stdout.readline()

    def end(self):
        self.process.stdin.close()
        assert self.process.wait() == 0


def one_line(folder):
    """A stdin with which a workload does its work once, and ends."""
    (folder / "line").write_text("\n")
    return (folder / "line").open()


def of(samples, name):
    return [sample for sample in samples if sample.names[-1] == name]


def allocated(samples):
    return sum(sample.nanoseconds for sample in samples)


def in_use(samples):
    return sum(sample.in_use[1] for sample in samples)


def objects_in_use(samples):
    return sum(sample.in_use[0] for sample in samples)


def top_of_use(samples):
    return max({sample.names[-1] for sample in samples}, key=lambda name: in_use(of(samples, name)))


def labels_in_use(samples, key):
    return {sample.labels.get(key) for sample in samples if sample.in_use[1]}
