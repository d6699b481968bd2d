"""A program that moves all of its code to other memory, as loaders do to get huge pages."""

from pathlib import Path

from support.harness import wait_until
from support.pprof import share, total

FOR_HUGE_PAGES = ["-Wl,-z,separate-code,-z,max-page-size=0x200000,-z,common-page-size=0x200000"]


def check_moved_program(record, target, workload, memory, unwind):
    """One capture sees the move happen, and the other begins after it."""
    program = workload("uprooted", *FOR_HUGE_PAGES)
    results = [record("--unwind", unwind, "--", program, f"all-to-{memory}")]
    process = target.start(program, f"all-to-{memory}", 1000)

    def has_moved():
        lines = Path(f"/proc/{process.pid}/maps").read_text().splitlines()
        rights = [line.split()[1] for line in lines if line.endswith(str(program))]
        return len(rights) > 2 and "r-xp" not in rights and "/libc.so" in "".join(lines)

    wait_until(has_moved)
    results.append(record("--unwind", unwind, "--pid", process.pid, "--max-samples", 200))
    process.kill()
    for result in results:
        samples = result.having("leaf")
        assert total(samples) >= 100 and not result.having("[jit]")
        assert share(samples, lambda s: not s.marker and s.user[-3:-1] == ["main", "job"]) >= 99
