"""Making this kernel look like an older one, to a single command."""

import array
import struct
from pathlib import Path

from support.harness import reaches_entry
from support.pprof import total

KERNEL_TYPES = Path("/sys/kernel/btf/vmlinux")

# What to hide, for the kernel to seem to lack what these do.
NEWER_THAN_5_15 = ["BPF_FUNC_loop", "BPF_FUNC_copy_from_user_task", "mm_mt", "mm_lock_seq"]
MAPLE_TREES = ["maple_tree", "maple_range_64", "maple_arange_64", "maple_type"]
NEWER_THAN_RHEL_9_0 = [*NEWER_THAN_5_15, "BPF_FUNC_task_pt_regs", "BPF_FUNC_get_attach_cookie"]


def after_mounting(script):
    """A prefix for a command, which then has its own mounts."""
    return ["unshare", "-m", "sh", "-ec", f'{script}; exec "$@"', "-"]


def with_changed_types(folder, hide=(), rename=None):
    """A prefix for a command, in whose view the kernel's BTF lacks the names in `hide`.

    `rename` is the member before the one to rename, the old name, and the new one.
    """
    data = KERNEL_TYPES.read_bytes()
    header_size, _, _, names_at = struct.unpack_from("4I", data, 4)
    words, names = array.array("I", data[: header_size + names_at]), data[header_size + names_at :]
    for name in hide:
        names = names.replace(f"\0{name}\0".encode(), f"\0{name.upper()}\0".encode())
    if rename:
        before, old = (names.index(f"\0{name}\0".encode()) + 1 for name in rename[:2])
        at = words.index(old)
        while words[at - 3] != before:
            at = words.index(old, at + 1)
        words[at] = len(names)
        names += f"{rename[2]}\0".encode()
        words[5] = len(names)
    (folder / "types").write_bytes(words.tobytes() + names)
    return after_mounting(f"mount --bind {folder}/types {KERNEL_TYPES}")


def assert_whole(result, function):
    samples = result.having(function)
    assert total(samples) >= 100 and all(map(reaches_entry, samples))
