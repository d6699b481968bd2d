"""Cuts a real Go program down to a few functions and their tables, from megabytes to kilobytes."""

import re
import struct
import subprocess

BASE, MODULE_WORDS, NONE = 0x400000, 44, 0xFFFFFFFF
INLINED_CALL, INLINE_TREE = 2, 3  # places in a function's two arrays

# So that a program which sets no labels still leads into the search for their offset.
STAND_INS = {b"main.leaf\0": b"runtime/pprof.runtime_setProfLabel\0"}


def pack(form, values):
    return struct.pack(f"<{len(values)}{form}", *values)


class Program:
    def __init__(self, path):
        self.data = path.read_bytes()
        self.machine, at = struct.unpack_from("<H12xQ", self.data, 18)
        count = struct.unpack_from("<H", self.data, 56)[0]
        self.segments = [
            struct.unpack_from("<8xQQ8xQ", self.data, at + 56 * i) for i in range(count)
        ]
        symbols = subprocess.check_output(["llvm-nm", path], text=True)
        module = int(re.search(r"(\w+) \w runtime.firstmoduledata\n", symbols)[1], 16)
        self.words = list(self.read(f"{MODULE_WORDS}Q", module))
        self.names, self.units, self.files, self.values, self.functions = self.words[1:16:3]
        self.is_recent = self.read("I", self.words[0])[0] == 0xFFFFFFF1
        self.types = 37 if self.is_recent else 35

    def offset(self, address):
        return next(at + address - to for at, to, size in self.segments if 0 <= address - to < size)

    def read(self, form, address):
        return struct.unpack_from(f"<{form}", self.data, self.offset(address))

    def string(self, address):
        start = self.offset(address)
        return self.data[start : self.data.index(0, start) + 1]

    def runs(self, offset):
        """The bytes of a list of values by instruction, and the largest value."""
        start = at = self.offset(self.values + offset)
        numbers = []
        while len(numbers) % 2 or self.data[at] or not numbers:
            number = re.match(rb"[\x80-\xff]*[\0-\x7f]", self.data[at : at + 5])[0]
            numbers.append(sum((byte & 0x7F) << 7 * i for i, byte in enumerate(number)))
            at += len(number)
        value = largest = -1
        for change in numbers[::2]:
            value += -(change & 1) ^ change >> 1
            largest = max(largest, value)
        return self.data[start : at + 1], largest


def append(table, data):
    table += data
    return len(table) - len(data)


class Excerpt:
    def __init__(self, program):
        self.program, self.index = program, []
        self.text, self.names, self.records, self.trees = (bytearray() for _ in range(4))
        self.values, self.units = bytearray(1), []

    def name(self, offset):
        name = self.program.string(self.program.names + offset)
        return append(self.names, STAND_INS.get(name, name))

    def tree(self, offset, calls):
        program, start = self.program, len(self.trees)
        size, name = (4, 1) if program.is_recent else (5, 3)
        for call in range(calls):
            address = program.words[program.types + 3] + offset + 4 * size * call
            entry = list(program.read(f"{size}I", address))
            entry[name] = self.name(entry[name])
            self.trees += pack("I", entry)
        return start

    def add(self, start, end, record):
        """All files are given one name, and a record keeps all but its offsets."""
        program, fixed = self.program, 11 if self.program.is_recent else 10
        head = program.read(f"{fixed}I", record)
        fields = list(program.read(f"{fixed + head[7] + (head[-1] >> 24)}I", record))
        calls, tree = fixed + INLINED_CALL, fixed + head[7] + INLINE_TREE
        has_tree = head[7] > INLINED_CALL and tree < len(fields) and fields[tree] != NONE
        if has_tree:
            fields[tree] = self.tree(fields[tree], program.runs(fields[calls])[1] + 1)
        self.units += [0] * (program.runs(fields[5])[1] + 1 - len(self.units))
        for place in [4, 5, 6] + [calls] * has_tree:
            fields[place] = append(self.values, program.runs(fields[place])[0])
        (code,) = program.read(f"{end - start}s", program.words[22] + start)
        fields[0], fields[1], fields[8] = append(self.text, code), self.name(fields[1]), 0
        self.index.append((fields[0], append(self.records, pack("I", fields))))

    def parts(self):
        index = [n for code, at in self.index for n in (code, at + 8 * len(self.index) + 8)]
        functions = pack("I", [*index, len(self.text), 0]) + self.records
        return self.names, pack("I", self.units), b"/src/main.go\0", self.values, functions


def elf(machine, body, sections):
    """One segment, that holds `body` from offset 128 on. A section is (name, flags, start, end)."""
    names, headers = bytearray(b"\0.shstrtab\0"), bytes(64)
    for name, flags, start, end in sections:
        place = append(names, name + b"\0"), 1, flags, start, start - BASE, end - start
        headers += struct.pack("<IIQQQQ24x", *place)
    size, names = 128 + len(body), names + bytes(-len(names) % 8)
    headers += struct.pack("<IIQQQQ24x", 1, 3, 0, 0, size, len(names))
    counts = 64, 56, 1, 64, len(sections) + 2, len(sections) + 1
    head = struct.pack("<HHIQQQI6H", 2, machine, 1, BASE, 64, size + len(names), 0, *counts)
    segment = struct.pack("<II6Q8x", 1, 5, 0, BASE, BASE, size, size, 4096)
    return b"\x7fELF\2\1\1" + bytes(9) + head + segment + body + names + headers


def link(excerpt, release, is_relocated):
    program, body, words = excerpt.program, bytearray(), list(excerpt.program.words)

    def place(data):
        start = BASE + 128 + append(body, data + bytes(-len(data) % 8))
        return start, start + len(data)

    text, trees, (header, _) = place(excerpt.text), place(excerpt.trees), place(bytes(72))
    parts = [place(part) for part in excerpt.parts()]
    counts = [len(excerpt.index), 1, 0, *(start - header for start, _ in parts)]
    at = header - BASE - 128
    body[at : at + 72] = program.read("8s", words[0])[0] + pack("Q", counts)
    words[:16] = header, *(n for start, end in parts for n in (start, end - start, end - start))
    words[20:23] = *text, text[0]
    words[program.types : program.types + 4] = *text, text[0], trees[0]
    relative = 1027 if program.machine == 183 else 8
    relocation = pack("Q", [BASE + 128 + len(body), relative, header])
    words[0] *= not is_relocated
    version = b"\xff Go buildinf:".ljust(32, b"\0") + b"\x08go1.%d.0" % release
    rest = {b".noptrdata": pack("Q", words), b".go.buildinfo": version, b".rela.dyn": relocation}
    sections = [(b".text", 6, *text), *((name, 2, *place(data)) for name, data in rest.items())]
    return elf(program.machine, body, sections)


def cut_down(path, release, wanted, is_relocated=False):
    """Keeps the functions whose whole name matches `wanted`."""
    program = Program(path)
    excerpt, (count,) = Excerpt(program), program.read("Q", program.words[0] + 8)
    index = program.read(f"{2 * count + 1}I", program.functions)
    for start, record, end in zip(index[::2], index[1::2], index[2::2], strict=False):
        (name,) = program.read("I", program.functions + record + 4)
        if re.fullmatch(wanted, program.string(program.names + name)[:-1]):
            excerpt.add(start, end, program.functions + record)
    return link(excerpt, release, is_relocated)
