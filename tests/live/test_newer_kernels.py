"""What stacktap does on a kernel that has finished a change which this one has begun."""

import pytest

from support.harness import reaches_entry
from support.kernels import KERNEL_TYPES, with_changed_types
from support.library import WITH_ARCHIVE, assert_labels

pytestmark = pytest.mark.names_only


def test_flags_of_a_mapping_under_their_new_name_alone(record, workload, folder):
    """Both the walk and the search for labels read them."""
    if b"\0vma_flags_t\0" not in KERNEL_TYPES.read_bytes():
        pytest.skip("this kernel has only vm_flags")
    prefix = with_changed_types(folder, hide=["vm_flags"])
    result = record("--", workload("labelled", *WITH_ARCHIVE), "once", 1, prefix=prefix)
    samples = [s for s in result.labelled("process", "ready") if not s.kernel and not s.marker]

    assert_labels(samples, {"service": "shop", "tenant": "main"})
    assert all(map(reaches_entry, samples))
    assert result.stats["unwound"]["kernel"] > result.stats["unwound"]["snapshot"]
