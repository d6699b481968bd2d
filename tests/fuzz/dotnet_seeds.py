"""Seeds for .NET: real assemblies, and a small runtime that has one of each object."""

import platform
import struct

from memory_seeds import memory

from support.dotnets import SDK, scenes

HEAP, JITTED, PRECOMPILED, STACK, IMAGE = 0x400, 0x420, 0xA00, 0xC00, 0x1000
MODULE, METHOD = 0x300, 0x218


def assembly(_):
    """The workload with its PDB, and the framework's smallest assembly with precompiled code."""
    pdb = scenes().with_suffix(".pdb").read_bytes()
    for row in range(1, 80, 7):
        yield struct.pack("<B3H", 10, row, 20, len(pdb)) + pdb + scenes().read_bytes()
    by_size = sorted(SDK.glob("shared/*NETCore*/*/*.dll"), key=lambda path: path.stat().st_size)
    image = next(data for path in by_size if b"RTR\0" in (data := path.read_bytes()))
    for version in 8, 10:
        yield from (struct.pack("<B3H", version, row, 20, 0) + image for row in (0, 3))


def function(start):
    """Its unwind data lie 0x100 bytes into its section."""
    if platform.machine() == "aarch64":
        return struct.pack("<2I", start, 0x100)
    return struct.pack("<3I", start, start + 0x60, 0x100)


def objects():
    """One method has code from the JIT, and also in a precompiled image."""
    if platform.machine() == "aarch64":
        code, unwind = struct.pack("<3I", 0xA9BF7BFD, 0x910003FD, 0x94000000), 0x18
    else:
        code, unwind = (
            bytes.fromhex("55 4883ec10 6690 e800000000"),
            bytes.fromhex("01050200 05120150"),
        )
    heap = {0x10: [0x18, 0x20, 0x28, 0x30, 0x40], 0x40: [0x60, HEAP, HEAP + 0x200, 0x80]}
    heap |= {0x60: [0, PRECOMPILED, STACK, 0xB0], 0x80: [HEAP, HEAP + 0x200, 3, 0, 0, 0xE0]}
    heap |= {0xB0: [PRECOMPILED, STACK, 0, 0, MODULE], 0x100: [HEAP, 0x110, 1 << 24]}
    heap |= {0x120: [0x180, 0, 0, METHOD, 1], 0x144: function(0x20), 0x180: b"\0\4\x02\x44\x61"}
    heap |= {0x200: 0x240, METHOD: 9, 0x258: MODULE, MODULE: [0x320, 0x3A0], 0x328: 0x340}
    heap |= {0x340: [12, 4, 0x360, 0x380], 0x360: "a.dll".encode("utf-16-le"), 0x388: IMAGE}
    heap |= {0x3A0: [MODULE, 0, 0, 0, 0, 0x3A0, 0x600], JITTED - 8: 0x120, JITTED: code}
    bucket = [PRECOMPILED + 0x120, 0, 0, 0, METHOD >> 1]
    heap |= {HEAP + 0x100: unwind, 0x600: 2, 0x640: bucket, 0x680: bucket}
    image = {0x3C: 0x40, 0xE0: 0xF0 | len(function(0)) << 32, 0xF0: function(0x120)}
    image |= {0x100: unwind, 0x120: code}
    return heap | {PRECOMPILED + offset: content for offset, content in image.items()}


def dotnet_frames(_):
    stack = {STACK: [STACK + 32, PRECOMPILED + 0x12C, 0, PRECOMPILED + 0x12C, 0, JITTED + 12]}
    image = memory(IMAGE, objects() | stack) + scenes().read_bytes()
    for version in 8, 10:
        for pc in JITTED, JITTED + 4, JITTED + 12, PRECOMPILED + 0x128, HEAP + 4:
            yield struct.pack("<B4HB", version, pc, STACK, STACK, JITTED + 12, True) + image
