"""Seeds that stand for a process's memory. That of a JVM is small, but has one of each object."""

import platform
import struct


def memory(size, contents):
    """`contents` has a word, a list of words or some bytes for each address."""
    image = bytearray(size)
    for address, content in contents.items():
        if not isinstance(content, bytes):
            numbers = content if isinstance(content, list) else [content]
            content = struct.pack(f"<{len(numbers)}q", *numbers)
        image[address : address + len(content)] = content
    return bytes(image)


# Offset and type, by owner and name. Each object's fields are words, in this order.
LAYOUT = {
    "HeapBlock::Header": "_used",
    "CodeBlob": "_name _header_size _frame_size _frame_complete_offset _code_begin _oop_maps",
    "nmethod": "- - - - - - _method _compile_id _stub_offset _orig_pc_offset _metadata_offset "
    "_scopes_data_offset _scopes_pcs_offset _dependencies_offset",
    "OopMapSet": "_om_count",
    "Method": "_constMethod",
    "ConstMethod": "_constants _flags _code_size _name_index",
    "ConstantPool": "_pool_holder _source_file_name_index",
    "Klass": "_name",
    "Symbol": "_identity_hash _length _body",
    "CodeHeap": "_memory - _segmap _log2_segment_size",
    "VirtualSpace": "_low _high_boundary",
    "StubQueue": "_stub_buffer _buffer_limit",
    "Flag": "_name _addr",
    "PerfDataPrologue": "entry_offset num_entries",
    "PerfDataEntry": "entry_length name_offset data_offset",
}
SIZES = {"HeapBlock": 8, "nmethod": 112, "ConstMethod": 32, "ConstantPool": 16, "Flag": 16}

CODE, INTERPRETER, NMETHOD, STUB, CODE_END = 0x400, 0x460, 0x508, 0x708, 0x800
METHOD, BYTECODE, STACK, TABLES = 0x100, 0x130, 0x800, 0xA00

# A prologue, two loops that each have a poll, and ret. The polls are at 8 and 16.
if platform.machine() == "aarch64":
    POLL = 0xB940011F
    LOOP = struct.pack(
        "<7I", 0xD10083FF, 0xD503201F, POLL, 0x54FFFFE1, POLL, 0x54FFFF81, 0xD65F03C0
    )
else:
    LOOP = bytes.fromhex("4883ec18 0f1f4000 418502 909090 75f8 418502 75ef 5d c3")


def objects():
    """An interpreter, a stub, and a method whose nmethod has a loop that is inlined."""
    symbol = struct.pack("<2q", 7, 14) + b"a/B$$Lambda$12"
    heap = {0x10: [CODE, CODE_END, 0x30, 8], 0x30: bytes([0, 0, 1, 0]), 0x40: [INTERPRETER, 0x80]}
    heap |= {0x50: [0x10, 0x40, STUB + 0x40, 0x70], 0x70: [0xC0, 0x90, 0, 0], 0x90: 1, 0x98: 0x1F8}
    heap |= {0xA0: b"Interpreter\0vtable chunks", 0xC0: b"PreserveFramePointer"}
    heap |= {METHOD: 0x110, 0x110: [0x140, 1, 4, 1], BYTECODE + 4: b"\3\xff\4\3\x09"}
    heap |= {0x140: [0x160, 1, 0, 0x170], 0x160: 0x170, 0x170: symbol}
    heap |= {0x1F8: [16, 1, 64, 24, 56], 0x220: b"java.cls.unloadedClasses"}
    heap |= {CODE: [1, 0xA0, 48], STUB - 8: [1, 0xAC, 48, 0, -1, STUB + 0x30]}
    heap |= {NMETHOD - 8: [1, 0, 112, 4, 4, 0x600, 0xF0, METHOD, 9, 0x680, 8, 0x580, 0x590, 0x5A0]}
    heap |= {
        0xF0: 2,
        NMETHOD + 104: 0x5E0,
        0x580: METHOD,
        0x590: bytes([0, 0, 1, 2, 1, 1, 3]),
        0x600: LOOP,
    }
    return heap | {0x5A0: struct.pack("<i12x2i8x2i8xi12x", -1, 8, 4, 16, 1, 0x100)}


def with_tables(heap):
    """Adds the JVM's tables of fields and types. Returns the variables that describe them, too."""
    text = bytearray(b"\0")

    def string(name):
        text.extend(name.encode() + b"\0")
        return TABLES + 0xC00 + len(text) - len(name) - 1

    statics = {"CodeCache::_heap": 0x50, "AbstractInterpreter::_code": 0x58, "Flag::flags": 0x68}
    statics |= {"StubRoutines::_call_stub_return_address": 0x60, "PerfMemory::_prologue": 0x98}
    fields = [[*map(string, name.split("::")), 0, 0, at] for name, at in statics.items()]
    for owner, names in LAYOUT.items():
        for place, name in enumerate(names.split()):
            fields += [[string(owner), string(name), 0, 8 * place, 0]] * (name != "-")
    types = [word for name, size in SIZES.items() for word in (string(name), size)]
    words = [word for field in fields for word in field]
    heap = heap | {TABLES: words, TABLES + 0xB00: types, TABLES + 0xC00: bytes(text)}
    variables = struct.pack("<11Q", TABLES, 40, 0, 8, 16, 24, 32, TABLES + 0xB00, 16, 0, 8)
    return variables, memory(TABLES + 0xC00 + len(text) + 64, heap)


def hotspot_probe(_):
    yield b"".join(with_tables(objects()))


def hotspot_frames(_):
    """The leaf is called by the nmethod, which the interpreter has called from the call stub."""
    frame = STACK + 0xA0
    stack = {frame - 56: BYTECODE + 1, frame - 24: [METHOD, 0, frame + 16, frame + 64, STUB + 0x40]}
    stack |= {STACK: 0x608, STACK + 16: [frame, INTERPRETER + 8, INTERPRETER + 8]}
    variables, image = with_tables(objects() | stack)
    for pc in 0x600, 0x604, 0x60E, 0x684, INTERPRETER + 4, STUB + 0x38:
        for is_exact in False, True:
            yield variables + struct.pack("<4HB", pc, STACK, frame, 0x608, is_exact) + image
