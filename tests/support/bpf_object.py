"""What the functions of a BPF object file can reach, as an old verifier would see it.

Such a verifier starts at each program, and again at each global function. It follows both ways out
of a branch unless it knows the values that are compared. The only values that count as known here
are the answers to HAS_HELPER() of vmlinux/helpers.h, and if asked for, the loader's options.
"""

import operator
import struct
from collections import namedtuple

Section = namedtuple("Section", "name kind flags address offset size link info align entry_size")
Symbol = namedtuple("Symbol", "name info other section value size")
Instruction = namedtuple("Instruction", "code target source offset value")
Setting = namedtuple("Setting", "last_helper options_are_off")

SHT_SYMTAB, SHT_REL, LOCAL_FUNCTION, GLOBAL_FUNCTION = 2, 9, 0x02, 0x12
LDX, STX, ALU, JMP, JMP32, ALU64 = 1, 3, 4, 5, 6, 7
LOAD_WIDE, JUMP, CALL, EXIT = 0x18, 0x05, 0x85, 0x95
FROM_REGISTER, MOVE, ATOMIC = 0x08, 0xB0, 0xC0
COMPARISONS = {0x10: operator.eq, 0x50: operator.ne}
ENUM_VALUE_EXISTS = 10
OPTIONS = "the address of the loader's options"

# By kind, the bytes that follow a type in BTF: once, and for each member.
AFTER_TYPE = {1: 4, 3: 12, 14: 4, 17: 4}
FOR_MEMBER = {4: 12, 5: 12, 6: 8, 13: 8, 15: 12, 19: 12}


def text_at(table, offset):
    return table[offset : table.index(b"\0", offset)].decode()


def is_atomic(instruction):
    return instruction.code & 0xE7 == ATOMIC | STX


class BpfObject:
    """A place in its code is the number of a section and that of an instruction."""

    def __init__(self, data):
        self.data = data
        (start,) = struct.unpack_from("Q", self.data, 40)
        count, names = struct.unpack_from("2H", self.data, 60)
        headers = struct.iter_unpack("2I4Q2I2Q", self.data[start : start + 64 * count])
        self.sections = list(map(Section._make, headers))
        names = self._content(self.sections[names])
        self.numbers = {text_at(names, s.name): number for number, s in enumerate(self.sections)}

        table = next(section for section in self.sections if section.kind == SHT_SYMTAB)
        names = self._content(self.sections[table.link])
        symbols = list(map(Symbol._make, struct.iter_unpack("I2BH2Q", self._content(table))))
        self.starts = {
            text_at(names, symbol.name): (symbol.section, symbol.value // 8)
            for symbol in symbols
            if symbol.info == GLOBAL_FUNCTION
        }
        text = self.numbers.get(".text")
        self.programs = {name for name, (section, _) in self.starts.items() if section != text}
        self.lengths = {
            (symbol.section, symbol.value // 8): symbol.size // 8
            for symbol in symbols
            if symbol.info in (LOCAL_FUNCTION, GLOBAL_FUNCTION)
        }
        self.references = {
            (section.info, offset // 8): symbols[symbol]
            for section in self.sections
            if section.kind == SHT_REL
            for offset, _, symbol in struct.iter_unpack("Q2I", self._content(section))
        }
        self.questions = dict(self._questions())

    @property
    def btf_text(self):
        """It has the paths of the source files, among other things."""
        return self._content(self.sections[self.numbers[".BTF"]]).decode("latin-1")

    def _content(self, section):
        return self.data[section.offset : section.offset + section.size]

    def _types(self):
        """Where each type begins in the BTF, by its id; the BTF; and its names."""
        btf = self._content(self.sections[self.numbers[".BTF"]])
        header, at, size, names = struct.unpack_from("4I", btf, 4)
        btf, starts, end = btf[header:], [None], at + size
        while at < end:
            starts.append(at)
            members, kind = struct.unpack_from("HxB", btf, at + 4)
            at += 12 + AFTER_TYPE.get(kind & 31, 0) + members * FOR_MEMBER.get(kind & 31, 0)
        return starts, btf, btf[names:]

    def _questions(self):
        """The place of each HAS_HELPER(), and the number of the helper that it asks about."""
        starts, btf, names = self._types()
        extension = self._content(self.sections[self.numbers[".BTF.ext"]])
        header, at, size = struct.unpack_from("4xI16x2I", extension)
        at, end = header + at + 4, header + at + size
        while at < end:
            section, count = struct.unpack_from("2I", extension, at)
            records, at = extension[at + 8 : at + 8 + 16 * count], at + 8 + 16 * count
            for offset, type_id, access, kind in struct.iter_unpack("4I", records):
                if kind == ENUM_VALUE_EXISTS:
                    member = starts[type_id] + 12 + 8 * int(text_at(names, access))
                    name, value = struct.unpack_from("2I", btf, member)
                    if text_at(names, name).startswith("BPF_FUNC_"):
                        yield (self.numbers[text_at(names, section)], offset // 8), value

    def _instruction(self, section, index):
        at = self.sections[section].offset + 8 * index
        code, registers, offset, value = struct.unpack_from("2Bhi", self.data, at)
        return Instruction(code, registers & 15, registers >> 4, offset, value)

    def _callee(self, place, instruction):
        """The function that is called here, or whose address is taken for a callback."""
        symbol = self.references.get(place)
        if instruction.code == CALL and instruction.source:
            section, base = (symbol.section, symbol.value // 8) if symbol else place
            return section, base + instruction.value + 1
        if instruction.code == LOAD_WIDE and symbol and symbol.section == self.numbers.get(".text"):
            return symbol.section, (symbol.value + instruction.value) // 8
        return None

    def _names_options(self, place):
        symbol = self.references.get(place)
        return symbol and symbol.section in map(self.numbers.get, (".rodata", ".rodata.config"))

    def _step(self, place, instruction, known, setting):
        """Updates the registers that are known, and returns how far on the next step can be."""
        code, target, source, offset, value = instruction
        group, operation = code & 7, code & 0xF0
        operand = known.get(source) if code & FROM_REGISTER else value
        if code == CALL:
            for register in range(6):
                known.pop(register, None)
        elif code in (JUMP, EXIT):
            return [1 + offset] if code == JUMP else []
        elif group in (JMP, JMP32):
            if operation in COMPARISONS and None not in (known.get(target), operand):
                return [1 + offset if COMPARISONS[operation](known[target], operand) else 1]
            return [1, 1 + offset]
        elif place in self.questions:
            known[target] = int(self.questions[place] <= setting.last_helper)
        elif setting.options_are_off and code == LOAD_WIDE and self._names_options(place):
            known[target] = OPTIONS
        elif group == LDX and known.get(source) == OPTIONS:
            known[target] = 0
        elif group in (ALU, ALU64) and operation == MOVE and code & FROM_REGISTER:
            known[target] = operand
        elif group in (ALU, ALU64, LDX) or code == LOAD_WIDE:
            known.pop(target, None)
        elif is_atomic(instruction):
            known.pop(source, None)
            known.pop(0, None)
        return [2 if code == LOAD_WIDE else 1]

    def _reach(self, function, setting):
        """Yields each instruction that can run, but not those of the global functions it calls."""
        seen, pending = set(), [(self.starts[function], frozenset())]
        while pending:
            if (state := pending.pop()) in seen:
                continue
            seen.add(state)
            place, known = state[0], dict(state[1])
            instruction = self._instruction(*place)
            yield instruction
            callee = self._callee(place, instruction)
            if callee and callee not in self.starts.values():
                pending.append((callee, frozenset()))
            steps = self._step(place, instruction, known, setting)
            after = frozenset(item for item in known.items() if item[1] is not None)
            pending += [((place[0], place[1] + step), after) for step in steps]

    def helpers(self, function, last_helper):
        """The numbers of those that it can reach, if the kernel's helpers end at `last_helper`."""
        reached = self._reach(function, Setting(last_helper, options_are_off=False))
        return {each.value for each in reached if each.code == CALL and not each.source}

    def has_rich_atomics(self, function):
        """Whether it reaches any but a plain addition, even with all of its constants set to 0."""
        reached = self._reach(function, Setting(last_helper=0, options_are_off=True))
        return any(is_atomic(each) and each.value for each in reached)

    def linked_with(self, program):
        """The global functions that get loaded with it, whether or not they can run."""
        found, pending = set(), [self.starts[program]]
        while pending:
            section, first = start = pending.pop()
            found.add(start)
            places = [(section, index) for index in range(first, first + self.lengths[start])]
            callees = {self._callee(place, self._instruction(*place)) for place in places}
            pending += callees - found - {None}
        return {name for name, start in self.starts.items() if start in found}
