"""What stacktap does on older kernels, forced on this one. docs/testing.md lists them all."""

import shutil

import pytest

from support.harness import STACKTAP, WORKLOADS, assert_one_line, reaches_entry
from support.kernels import MAPLE_TREES, NEWER_THAN_5_15, assert_whole, with_changed_types
from support.library import WITH_ARCHIVE, assert_labels
from support.pprof import share, total
from support.pythons import DEBIAN

pytestmark = pytest.mark.names_only

LINUX_5_15 = NEWER_THAN_5_15 + MAPLE_TREES


@pytest.fixture
def old_kernel(workload):
    return ["env", f"LD_PRELOAD={workload('old_kernel', '-shared', '-fPIC')}"]


def test_without_bpf_loop_and_maple_trees_all_is_unwound_from_snapshots(record, twins, folder):
    python = f"{DEBIAN} -IB {WORKLOADS / 'shares.py'} 0.1"
    prefix = with_changed_types(folder, hide=LINUX_5_15)
    result = record("--", "sh", "-c", f"{python}; {twins[0]} 0.5", prefix=prefix)

    assert_whole(result, "alpha_work")
    assert result.stats["unwound"]["snapshot"] >= total(s for s in result.samples if s.user[1:])
    assert "Python" in result.stderr and "Linux 5.17" in result.stderr


def test_without_them_waits_are_refused_and_doctor_says_so(cgroup, folder):
    prefix = [*with_changed_types(folder, hide=LINUX_5_15), STACKTAP]
    outcome = cgroup.run(*prefix, "record", "--mode", "wall", "--cgroup", cgroup.path, cwd=folder)

    assert_one_line(outcome, 1, "Linux 5.18", "--mode cpu")
    assert "from snapshots" in cgroup.run(*prefix, "doctor").stdout


def test_without_mapping_counts_named_mappings_or_time_namespaces(record, workload, folder):
    """A copy, since listening for events puts a probe in the file."""
    program = shutil.copy(workload("labelled", *WITH_ARCHIVE), folder)
    prefix = with_changed_types(folder, hide=["mm_lock_seq", "anon_vma_name", "time_namespace"])
    result = record("--marks", folder / "marks", "--", program, "once", 0.5, prefix=prefix)
    samples = [s for s in result.labelled("process", "ready") if not s.kernel and not s.marker]

    assert_labels(samples, {"service": "shop", "tenant": "main"})
    assert all(map(reaches_entry, samples))


def test_kernel_that_may_freeze_gets_only_frame_pointers(record, workload, cgroup, old_kernel):
    result = record("--", workload("shapes"), "large", 0.5, prefix=old_kernel)
    samples = result.having("leaf")

    assert total(samples) >= 100 and share(samples, lambda s: "in_large" in s.names) == 0
    assert "can freeze this kernel" in result.stderr and "--unwind tables" in result.stderr
    assert "frame pointers only" in cgroup.run(*old_kernel, STACKTAP, "doctor").stdout


def test_tables_on_request_without_memfds_or_nameless_files(record, twins, old_kernel, folder):
    result = record("--unwind", "tables", "--", twins[0], 0.5, prefix=old_kernel)

    assert_whole(result, "alpha_work")
    assert "no memfd for kernel types" in result.stderr and "freeze" not in result.stderr
    assert "no O_TMPFILE" in result.stderr and not list(folder.glob("*/.*"))
