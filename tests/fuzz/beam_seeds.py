"""Seeds for Erlang: a small virtual machine with four atoms, and a module with one function."""

import platform
import struct

from memory_seeds import memory

BASE = 0x100000
LOOP, NORMAL_EXIT, MODULE, FUNCTION, AFTER_CALL, STACK = 0x300, 0x428, 0x800, 0x900, 0x930, 0xA00

if platform.machine() == "aarch64":
    LOOP_CODE = struct.pack("<4I", 0x927AE508, 0x9100011F, 0xD503201F, 0xD61F0000)
    CODE = struct.pack("<3I", 0xF81F8E9E, 0x94000000, 0xF9402EB4)
else:
    LOOP_CODE = bytes.fromhex("4883e4c0 488927 0f8400000000 ffe0")
    CODE = bytes.fromhex("0f1f00 e800000000 498b6558")


def at(*offsets):
    return [BASE + offset for offset in offsets]


def atom(index):
    return index << 6 | 0x0B


def objects(version):
    heap = {0: struct.pack("<4I", 0, 1024, 1024, 4), 0x10: at(0x100), 0x80: at(NORMAL_EXIT)}
    heap |= {0x20: [BASE + 0x120, 1, 1, BASE + 0x120], 0x120: at(MODULE, STACK)}
    heap |= {0x100: at(0x140), 0x140: at(0x180, 0x1C0, 0x200, 0x240)}
    for index, text in enumerate([b"false", b"erts_beamasm", b"normal_exit", b"shop"]):
        start = 0x180 + 0x40 * index
        heap[start + 24] = [len(text), BASE + start + (24 if version >= 28 else 40)]
        heap[start + 40] = text
    heap |= {LOOP: LOOP_CODE, NORMAL_EXIT - 24: [atom(1), atom(2)]}
    heap |= {MODULE: 1, MODULE + 72: at(0x880), MODULE + 88: at(FUNCTION, 0x9F0)}
    heap |= {0x880: [BASE + 0x8C0, 4, *at(0x8D0, 0x8B0, 0x8C0)], 0x8B0: at(0x928, AFTER_CALL)}
    heap |= {0x8C0: at(0x8E1), 0x8D0: 6 << 32 | 5, 0x8E0: [ord("a") << 4 | 15, 0x3B]}
    heap |= {FUNCTION + 16: [atom(3), atom(3), 2], FUNCTION + 40: CODE}
    return heap | {STACK: [atom(0), BASE + AFTER_CALL, atom(0), BASE + NORMAL_EXIT]}


def beam_frames(_):
    for version in 25, 29:
        image = memory(STACK + 0x200, objects(version))
        for pc in LOOP + 4, NORMAL_EXIT - 0x40, FUNCTION + 44, AFTER_CALL:
            for registers in STACK, STACK + 0x1C0:
                is_exact = pc != AFTER_CALL
                yield struct.pack("<B4HB", version, pc, STACK, STACK, registers, is_exact) + image
