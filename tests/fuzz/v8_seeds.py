"""Seeds that stand for V8 13.6: a small file, and a small heap that has one of each object."""

import platform
import struct

from memory_seeds import memory

from support import wasm

VERSION = bytes([13, 6])
SIZES = bytes([1, 1, 1, 1, 1, 2, 3, 4, 5, 5, 6, 2]).ljust(208, b"\1") + bytes([1] * 5 + [3, 5, 7])
IS_ARM = platform.machine() == "aarch64"
INTERPRETER = bytes.fromhex("b4035ef8b3c39db8" if IS_ARM else "4c8b65e0448b4ddc")


def v8_blob(_):
    """A thousand builtins of one byte each. The last 64 bytes are the .bss."""
    count, code, data, names, text, end = 1000, 0x100, 0x900, 0x3800, 0x9600, 0x9800
    machine = 183 if IS_ARM else 62
    header = struct.pack(
        "<4s3B9x2HI3QI6H", b"\x7fELF", 2, 1, 1, 3, machine, 1, 0, 64, 0, 0, 64, 56, 2, 0, 0, 0
    )
    segments = struct.pack("<2I6Q", 1, 5, 0, 0, 0, end, end, 8)
    segments += struct.pack("<2I6Q", 1, 6, end, end, end, 8, 72, 8)
    contents = {0: header + segments, code: b"\0\xcc" * count, end + 8: [code, data]}
    contents[data + 24] = b"".join(struct.pack("<3I", 2 * i, 1, 0) for i in range(count))
    contents[names] = [word for i in range(count) for word in (text, 6 - i // 900, 0)]
    contents |= {text: b"DeoptimizationEntry_Eager", text + 32: SIZES}
    yield VERSION + memory(end + 72, contents)


BASE = 0x40000
BUILTINS, STREAM, WASM_CODE, STACK, SIZE = 0x1000, 0x1500, 0x1680, 0x1700, 0x2000
TYPES = ["bytecode", "bytes", "trusted", "code", "stream", "scope", "script", "shared", "regexp"]
MAPS = {name: 200 + number for number, name in enumerate(TYPES)}
MAPS |= {"text": 8, "wide": 0, "cons": 41, "sliced": 43, "external": 42, "other": 300}
STUB, WASM, REGEXP, TO_WASM = (2 * marker for marker in range(9, 13))


def smi(number):
    return number << 32


def position(offset, call=-1):
    return (call + 1) << 31 | (offset + 1) << 1


def table(*entries):
    """Each entry is a step in the code, and a position."""
    data, last = b"", 0
    for step, bits in entries:
        data += wasm.number(2 * step) + wasm.number(2 * (bits - last))
        last = bits
    return data


class Heap:
    """Objects are made one after the other. A pointer is an address from BASE, plus its tag."""

    def __init__(self):
        self.contents, self.free = {}, 0x400
        meta = self.raw(BASE + self.free + 1, 0) + 1
        self.maps = {name: self.raw(meta, smi(number)) + 1 for name, number in MAPS.items()}

    def raw(self, *fields):
        """Fields are words or bytes. Returns the address."""
        data = b"".join(f if isinstance(f, bytes) else struct.pack("<q", f) for f in fields)
        start, self.free = self.free, self.free + -(-len(data) // 8) * 8
        self.contents[start] = data
        assert self.free <= BUILTINS
        return BASE + start

    def new(self, kind, *fields):
        return self.raw(self.maps[kind], *fields) + 1

    def set(self, pointer, offset, word):
        self.contents[pointer - 1 - BASE + offset] = word

    def array(self, *elements):
        return self.new("other", smi(len(elements)), *elements)

    def text(self, text, kind="text"):
        return self.new(
            kind, smi(len(text)), text.encode("utf-16le" if kind == "wide" else "ascii")
        )

    def bytes(self, data):
        return self.new("trusted", smi(len(data)), data)


def add_function(heap):
    """Returns its closure, its SharedFunctionInfo and its bytecode."""
    source = heap.new("external", smi(12), 0, heap.raw(b"a\nb\r\nc\rdefghi"))
    file = heap.new("sliced", smi(4), heap.text("/app/a.js"), smi(5))
    script = heap.new("script", source, file, *[0] * 5, smi(7), *[0] * 6)
    name = heap.new("cons", smi(5), heap.text("a.b"), heap.text("é!", "wide"))
    scope = heap.new("scope", 0x7004, 0, 0, smi(2), smi(11), heap.text(""), 0, name)
    lines = heap.bytes(table((1, position(3)), (2, position(8))))
    bytecode = heap.new("bytecode", smi(8), 0, lines, *[0] * 4, bytes([5, 0, 0, 5, 0, 0, 4, 4]))
    shared = heap.new("shared", bytecode, 0, scope, 0, script, 0, 0)
    heap.set(script, 88, heap.array(shared + 2))

    # The page's header, then an isolate at 0x80 with its list of scripts, and its Heap at 0x100.
    scripts = heap.new("other", smi(1), smi(1), script + 2)
    heap.contents |= {8: BASE, 64: BASE + 0x100, 0x80 + 88: [BASE + BUILTINS, scripts]}
    heap.contents[0x100] = BASE + 0x80
    return heap.new("other", 0, 0, 0, shared), shared, bytecode


def add_code(heap, stream, data, positions):
    code = heap.new("code", data, heap.bytes(positions), 0, BASE + stream + 1, 0, 0, 64)
    heap.contents[stream] = [heap.maps["stream"], code]
    return BASE + stream + 32


def add_instance(heap):
    """Its code is in the vector and in the map, and has an inlined call."""
    image = wasm.shares(name="m")
    positions = table((2, position(1, 0)))
    tables = heap.raw(positions + struct.pack("<i?q", 1, False, position(2)))
    module = heap.raw(heap.raw(heap.raw(image), len(image)), 0, 0, 0)
    code = heap.raw(
        module, BASE + WASM_CODE, 0, tables, struct.pack("<7i", 64, 0, len(positions), 13, 0, 0, 2)
    )
    vector = heap.raw(code)
    heap.set(module + 1, 8, [vector, vector + 8, heap.raw(0, 0, 0, 0, BASE + WASM_CODE, code)])
    return heap.new("other", *[0] * 32, heap.new("other", heap.raw(0, 0, 0, heap.raw(module))))


def v8_frames(_):
    heap = Heap()
    closure, shared, bytecode = add_function(heap)
    calls = heap.bytes(struct.pack("<qi4x", position(4), 0))
    data = heap.array(0, 0, 0, heap.array(shared + 2), 0, 0, 0, heap.new("other", shared), calls)
    optimised = add_code(heap, STREAM, data, table((1, position(6, 0))))
    baseline = add_code(heap, STREAM + 0x80, bytecode, bytes([4, 4, 8, 8, 8]))
    regexp = heap.new("regexp", 0, heap.text("a+"))
    places = struct.pack("<9I", 0, 63, 0, 64, 63, 0, 128, 63, 0)
    heap.contents |= {BUILTINS: b"\x90" * 0xC0, BUILTINS + 16: INTERPRETER, 0x1100: places}
    heap.contents |= {0x1180: [heap.raw(b"Name\0"), 0, 0] * 3, 0x1200: SIZES}

    # Each frame is a pc, and its slots from the frame pointer down. One closure is gone.
    at = BASE + BUILTINS
    frames = [
        (at + 70, STUB),
        (optimised + 9, 1, closure),
        (baseline + 20, 1, closure, 0, bytecode),
    ]
    frames += [(at + 130, STUB), (at + 16, 1, 0, 0, bytecode, smi(66))]
    frames += [(BASE + WASM_CODE + 9, WASM, add_instance(heap)), (BASE + WASM_CODE + 70, TO_WASM)]
    frames += [(BASE + WASM_CODE + 80, REGEXP)]
    pointers = [STACK + 128 * (1 + number) for number in range(len(frames) + 1)]
    for (pc, *slots), fp, callee in zip(frames, pointers[1:], pointers, strict=False):
        heap.contents |= {callee: [BASE + fp, pc], fp - 8 * len(slots): slots[::-1]}
    heap.contents[pointers[-1] + (96 if IS_ARM else 32)] = regexp
    image = memory(SIZE, heap.contents)
    root = 0x80 + (256 if IS_ARM else 128)
    for (pc, *_), fp in zip(frames, pointers[1:], strict=True):
        for is_exact in False, True:
            yield VERSION + struct.pack("<4HB", pc - BASE, fp - 64, fp, root, is_exact) + image
