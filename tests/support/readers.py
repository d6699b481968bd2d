"""Finding out which processes read a file."""

import contextlib
import ctypes
import os
import struct


@contextlib.contextmanager
def readers_of(path):
    """Gives a set, which afterwards has the pids that have read the file, as fanotify tells."""
    libc, pids = ctypes.CDLL(None), set()
    nonblocking, add, access = 2, 1, ctypes.c_uint64(1)
    with open(libc.fanotify_init(nonblocking, os.O_RDONLY), "rb", buffering=0) as events:
        assert not libc.fanotify_mark(events.fileno(), add, access, -1, os.fsencode(path))
        yield pids
        for fd, pid in struct.iter_unpack("16xii", events.read(4096) or b""):
            os.close(fd)
            pids.add(pid)
