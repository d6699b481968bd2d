"""A FUSE server that can stop answering. Usage: fuse.py MOUNT_POINT FILE

Every number is the name of a copy of FILE. It prints a line once mounted, and then echoes each line
on stdin. After "slow", opening a file takes a while. After "stalled", it takes requests without
answering them, which leaves their senders beyond the reach of SIGKILL.
"""

import ctypes
import errno
import os
import select
import struct
import sys
import time
from pathlib import Path

LOOKUP, FORGET, GETATTR, OPEN, READ, RELEASE, FLUSH, INIT, BATCH_FORGET = (
    1, 2, 3, 14, 15, 18, 25, 26, 42,
)  # fmt: skip
ROOT, FIRST_FILE = 1, 2


def attributes(node, size):
    mode = 0o40755 if node == ROOT else 0o100755
    return struct.pack("<6Q10I", node, size, 0, 1, 1, 1, 0, 0, 0, mode, 1, 0, 0, 0, 4096, 0)


def answer(opcode, node, body, content):
    """The reply, or None for a request that is not supported. Nothing may be cached."""
    if opcode == INIT:
        return struct.pack("<4I2H2I", 7, 31, 0, 0, 0, 0, 4096, 1).ljust(64, b"\0")
    if opcode == LOOKUP and body[:-1].isdigit():
        node = FIRST_FILE + int(body[:-1])
        return struct.pack("<4Q2I", node, 0, 0, 0, 0, 0) + attributes(node, len(content))
    if opcode == GETATTR:
        return struct.pack("<Q2I", 0, 0, 0) + attributes(node, len(content))
    if opcode == OPEN:
        keep_cache = 2
        return struct.pack("<Q2I", 0, keep_cache, 0)
    if opcode == READ:
        _, offset, size = struct.unpack_from("<2QI", body)
        return content[offset : offset + size]
    return b"" if opcode in (FLUSH, RELEASE) else None


def main(mount_point, file):
    content, state = Path(file).read_bytes(), ""
    device = os.open("/dev/fuse", os.O_RDWR)
    options = f"fd={device},rootmode=40000,user_id=0,group_id=0".encode()
    assert ctypes.CDLL(None).mount(b"test", mount_point.encode(), b"fuse", 0, options) == 0
    print("mounted", flush=True)

    while True:
        if 0 in select.select([device, 0], [], [])[0]:
            state = input()
            print(state, flush=True)
            continue
        request = os.read(device, 1 << 20)
        _, opcode, unique, node = struct.unpack_from("<2I2Q", request)
        if state == "stalled" or opcode in (FORGET, BATCH_FORGET):
            continue
        if state == "slow" and opcode == OPEN:
            time.sleep(0.4)
        reply = answer(opcode, node, request[40:], content)
        error = -errno.ENOENT if opcode == LOOKUP else -errno.ENOSYS
        header = struct.pack("<IiQ", 16 + len(reply or b""), error if reply is None else 0, unique)
        os.write(device, header + (reply or b""))


if __name__ == "__main__":
    main(*sys.argv[1:])
