"""A pprof reader that shares nothing with the code under test, and is stricter than pprof."""

import gzip
from collections import defaultdict
from dataclasses import dataclass

MARKERS = {"[truncated]", "[incomplete]", "[rare stacks]", "[lost]"}

# How the names of frames begin that have neither a mapping nor a source file.
FILELESS = ("[", "Builtins_", "RegExp: ")


def varint(data, at):
    value = shift = 0
    while True:
        byte = data[at]
        at += 1
        value |= (byte & 0x7F) << shift
        shift += 7
        if byte < 0x80:
            return value, at


def fields(data, has_fixed=False):
    """Field number -> list of ints and byte strings. Fields of 8 bytes are skipped, if allowed."""
    found, at = defaultdict(list), 0
    while at < len(data):
        tag, at = varint(data, at)
        if has_fixed and tag & 7 == 1:
            at += 8
            continue
        value, at = varint(data, at)
        if tag & 7 == 2:
            assert at + value <= len(data), "a field runs past its message"
            value, at = data[at : at + value], at + value
        else:
            assert tag & 7 == 0, "pprof has only varints and byte strings"
        found[tag >> 3].append(value)
    return found


def scalar(message, number):
    assert len(message[number]) <= 1, f"field {number} is repeated"
    return message[number][0] if message[number] else 0


def numbers(message, number):
    result = []
    for item in message[number]:
        if isinstance(item, int):
            result.append(item)
            continue
        at = 0
        while at < len(item):
            value, at = varint(item, at)
            result.append(value)
    return result


@dataclass(eq=False)
class Mapping:
    start: int
    limit: int
    offset: int
    file: str
    build_id: str


@dataclass(eq=False)
class Frame:
    name: str
    system_name: str
    address: int
    mapping: Mapping | None
    chain: list[tuple[str, str, int]]  # function, source file and line, innermost first

    @property
    def file(self):
        return self.mapping.file if self.mapping else ""

    @property
    def in_kernel(self):
        return self.file.startswith("[") and not self.file.startswith(("[vdso", "[jit]"))


@dataclass
class Sample:
    frames: list[Frame]  # outermost first
    count: int
    nanoseconds: int
    labels: dict
    in_use: tuple = ()  # of a heap profile, the objects and their bytes

    @property
    def names(self):
        return [frame.name for frame in self.frames]

    @property
    def with_inlined(self):
        return [name for frame in self.frames for name, _, _ in reversed(frame.chain)]

    @property
    def user(self):
        return [frame.name for frame in self.frames if not frame.in_kernel]

    @property
    def kernel(self):
        return [frame.name for frame in self.frames if frame.in_kernel]

    @property
    def marker(self):
        """Why the stack is not whole: the marker at its root, or else a gap inside it."""
        if self.frames[0].name in MARKERS:
            return self.frames[0].name
        return "[gap]" if "[gap]" in self.names else None


class Profile:
    def __init__(self, data):
        top = fields(gzip.decompress(data))
        self.strings = [text.decode("utf-8") for text in top[6]]
        assert self.strings[0] == ""
        self.sample_types = [self._value_type(item) for item in top[1]]
        self.period_type = self._value_type(scalar(top, 11))
        self.time, self.duration, self.period = (scalar(top, n) for n in (9, 10, 12))
        assert self.time and self.duration and self.period
        self.comments = [self.strings[index] for index in numbers(top, 13)]

        # A waker's name has no file, nor has the frame from which a class's name is taken.
        self._has_bare_names = "[woken by]" in self.strings or "class" in self.strings
        self.mappings = [self._mapping(item) for item in self._table(top[3])]
        self._functions = self._table(top[5])
        self.locations = [self._location(item) for item in self._table(top[4])]
        self.samples = [self._sample(fields(item)) for item in top[2]]

    @staticmethod
    def _table(items):
        table = [fields(item) for item in items]
        assert [scalar(item, 1) for item in table] == list(range(1, len(table) + 1))
        return table

    def _text(self, message, number):
        return self.strings[scalar(message, number)]

    def _value_type(self, data):
        return f"{self._text(fields(data), 1)}/{self._text(fields(data), 2)}"

    def _mapping(self, item):
        assert scalar(item, 7), "has_functions keeps pprof away from the viewer's files"
        return Mapping(
            *(scalar(item, n) for n in (2, 3, 4)), *(self._text(item, n) for n in (5, 6))
        )

    def _location(self, item):
        chain, mapping_id = [], scalar(item, 2)
        for line in map(fields, item[4]):
            assert scalar(line, 1)
            function = self._functions[scalar(line, 1) - 1]
            chain.append((self._text(function, 2), self._text(function, 4), scalar(line, 2)))
        assert chain and all(name for name, _, _ in chain)
        mapping = self.mappings[mapping_id - 1] if mapping_id else None
        frame = Frame(chain[-1][0], self._text(function, 3), scalar(item, 3), mapping, chain)
        assert frame.name
        if mapping:
            assert mapping.start <= frame.address < mapping.limit
        else:
            assert frame.name.startswith(FILELESS) or chain[0][1] or self._has_bare_names, (
                "neither a marker nor an interpreter's frame"
            )
        return frame

    def _sample(self, item):
        labels = {}
        for label in map(fields, item[3]):
            key, text, number = self._text(label, 1), self._text(label, 2), scalar(label, 3)
            assert key not in labels and not (text and number)
            assert text or number or scalar(label, 4), "pprof would drop this label"
            labels[key] = text or number
        ids = numbers(item, 1)
        count, nanoseconds, *in_use = numbers(item, 2)
        assert ids and min(ids) > 0 and (nanoseconds > 0 or in_use)
        assert nanoseconds == count * self.period or self.period_type != "cpu/nanoseconds"
        frames = [self.locations[i - 1] for i in reversed(ids)]
        return Sample(frames, count, nanoseconds, labels, tuple(in_use))


def total(samples):
    return sum(sample.count for sample in samples)


def nanoseconds(samples):
    return sum(sample.nanoseconds for sample in samples)


def share(samples, holds):
    """The percentage of the samples for which `holds` is true."""
    return 100 * total(filter(holds, samples)) / total(samples)
