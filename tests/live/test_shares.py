"""The shares that stacktap prints go by time, and count the samples that were lost."""

import re
import subprocess

import pytest

from support.harness import let_work
from support.pprof import nanoseconds, total

pytestmark = pytest.mark.names_only


def shares_shown(result):
    """In the summary, the comments and the stats file."""
    comments = "\n".join(result.profile.comments)
    return {
        float(re.search(r"([\d.]+)% whole stacks", result.stderr)[1]),
        float(re.search(r"whole stacks: ([\d.]+)%", comments)[1]),
        result.stats["whole_percent"],
    }


def by_time(result, holds):
    return 100 * nanoseconds(filter(holds, result.samples)) / nanoseconds(result.samples)


def test_few_long_waits_weigh_more_than_many_short_samples(start, target, workload, folder):
    """The sleepers' stacks are too deep to be whole, and their program has no symbols."""
    source = folder / "deep.c"
    source.write_text(
        "#include <unistd.h>\n"
        "static void down(int n) { if (n) down(n - 1); else write(1, &n, 1), pause(); }\n"
        "int main(void) { down(5000); }\n"
    )
    subprocess.run(["gcc", "-w", "-s", "-O0", "-o", folder / "deep", source], check=True)
    for _ in range(20):
        target.start(folder / "deep", stdout=subprocess.PIPE).stdout.read(1)
    worker = target.start(workload("twin"), 1000)
    recording = start("--cgroup", target.path, "--mode", "wall")
    let_work([worker.pid], 0.5)
    result = recording.stop()
    (shown,) = shares_shown(result)
    missing = re.search(r"Symbols are missing for \S+/deep \(in (\d+)% of the time", result.stderr)

    assert total(s for s in result.samples if not s.marker) > 0.8 * total(result.samples)
    assert shown == pytest.approx(100 / 21, abs=1)
    assert int(missing[1]) == pytest.approx(100 * 20 / 21, abs=2)


def test_lost_samples_count_against_the_share(record, workload):
    result = record("--map-entries", 1, "--", workload("maze"), 0.5)
    (shown,) = shares_shown(result)

    assert result.lost > total(result.samples) / 2
    assert shown == pytest.approx(by_time(result, lambda s: not s.marker), abs=0.11)
