"""A step by frame pointer that nothing vouches for is marked, and its stack is not whole."""

import subprocess

import pytest

from support.harness import reaches_entry
from support.pprof import share, total

pytestmark = pytest.mark.names_only

NO_CFI = ["-fno-asynchronous-unwind-tables", "-fno-unwind-tables"]
CALLS = ["main", "in_large", "touch", "leaf"]


def in_leaf(result):
    samples = [s for s in result.samples if s.user[-1:] == ["leaf"]]
    assert total(samples) >= 100
    return samples


def from_main(sample):
    return sample.user[sample.user.index("main") :]


@pytest.mark.parametrize("unwind", ["auto", "snapshot"])
@pytest.mark.parametrize(("where", "name"), [("file", "frameless"), ("anonymous", "[jit]")])
def test_skipped_caller_is_marked(record, workload, where, name, unwind):
    result = record("--unwind", unwind, "--", workload("frameless"), where)
    samples = in_leaf(result)

    assert {tuple(from_main(s)) for s in samples} == {("main", "[gap]", name, "leaf")}
    assert all(map(reaches_entry, samples))
    assert result.stats["stacks"]["incomplete"] >= total(samples)


def test_frame_pointer_mode_marks_functions_that_keep_none(record, workload):
    program = workload("frameless", "-fno-omit-frame-pointer")
    samples = in_leaf(record("--unwind", "fp", "--", program, "file"))

    assert share(samples, lambda s: from_main(s) == ["main", "[gap]", "frameless", "leaf"]) >= 99


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
@pytest.mark.parametrize("level", ["-O0", "-O2"])
def test_frame_pointers_without_unwind_data_leave_no_gap(record, workload, compiler, level):
    program = workload("shapes", *NO_CFI, "-fno-omit-frame-pointer", level, compiler=compiler)
    samples = in_leaf(record("--", program, "large", 0.3))

    assert share(samples, lambda s: not s.marker and from_main(s) == CALLS) >= 99


def test_nor_do_they_without_symbols(record, workload, folder):
    program = workload("shapes", *NO_CFI, "-fno-omit-frame-pointer")
    subprocess.run(["strip", "-o", folder / "stripped", program], check=True)
    result = record("--", folder / "stripped", "large", 0.3)

    assert share(result.samples, lambda s: not s.marker and reaches_entry(s)) >= 95
