"""Writes pprof as another producer might, for fixtures. It shares nothing with stacktap."""

import gzip
from typing import NamedTuple

NUMBERS = {"time": 9, "duration": 10, "period": 12}
TEXTS = {"drop_frames": 7, "keep_frames": 8, "default_sample_type": 14, "doc_url": 15}


class File(NamedTuple):
    path: str
    build_id: str = ""
    start: int = 0x1000
    limit: int = 0x100000
    offset: int = 0
    has_functions: bool = True


class Line(NamedTuple):
    name: str | bytes
    file: str = ""
    line: int = 0


class Place(NamedTuple):
    """A location. Its lines are innermost first."""

    lines: tuple[Line, ...] = ()
    mapping: File | None = None
    address: int = 0


def varint(value):
    value &= 2**64 - 1
    out = bytearray()
    while value > 0x7F:
        out.append(value & 0x7F | 0x80)
        value >>= 7
    return bytes([*out, value])


def field(number, value):
    if isinstance(value, bytes):
        return varint(number << 3 | 2) + varint(len(value)) + value
    return varint(number << 3) + varint(value)


def message(*values):
    """The values are those of fields 1, 2, 3..."""
    return b"".join(field(number, value) for number, value in enumerate(values, 1) if value)


class Builder:
    """Keywords set the Profile's fields of those names. Ids are sparse, which pprof allows."""

    def __init__(self, *types, period_type="cpu/nanoseconds", comments=(), **header):
        self._strings, self._ids, self._parts = {"": 0}, {}, []
        for name in types or ("samples/count", "cpu/nanoseconds"):
            self._parts.append(field(1, message(*map(self._text, name.split("/")))))
        self._parts.append(field(11, message(*map(self._text, period_type.split("/")))))
        self._parts += [field(13, self._text(comment)) for comment in comments]
        for key, value in header.items():
            if key in NUMBERS:
                self._parts.append(field(NUMBERS[key], value))
            else:
                self._parts.append(field(TEXTS[key], self._text(value)))

    def _text(self, text):
        return self._strings.setdefault(text, len(self._strings))

    def _id(self, number, key, encode):
        if (number, key) not in self._ids:
            body = encode()
            self._ids[number, key] = 3 * len(self._ids) + 2
            self._parts.append(field(number, field(1, self._ids[number, key]) + body))
        return self._ids[number, key]

    def _mapping(self, file):
        names = self._text(file.path), self._text(file.build_id)
        values = 0, file.start, file.limit, file.offset, *names, int(file.has_functions)
        return self._id(3, file, lambda: message(*values))

    def _line(self, line):
        name, file = self._text(line.name), self._text(line.file)
        return message(self._id(5, (name, file), lambda: message(0, name, name, file)), line.line)

    def _location(self, frame):
        def encode():
            place = frame
            if not isinstance(frame, Place):
                place = Place((frame if isinstance(frame, Line) else Line(frame),))
            head = message(0, place.mapping and self._mapping(place.mapping), place.address)
            return head + b"".join(field(4, self._line(line)) for line in place.lines)

        return self._id(4, frame, encode)

    def _label(self, key, value):
        if isinstance(value, str | bytes):
            return message(self._text(key), self._text(value))
        number, unit = value if isinstance(value, tuple) else (value, "")
        return message(self._text(key), 0, number, self._text(unit))

    def add(self, stack, *values, **labels):
        """
        A stack is names, Lines or Places, outermost first. A label is text, a number, a pair of a
        number and its unit, or a list of those.
        """
        body = field(1, b"".join(varint(self._location(frame)) for frame in reversed(stack)))
        body += b"".join(field(2, value) for value in values)
        for key, given in labels.items():
            for value in given if isinstance(given, list) else [given]:
                body += field(3, self._label(key, value))
        self._parts.append(field(2, body))
        return self

    def encode(self):
        texts = (text if isinstance(text, bytes) else text.encode() for text in self._strings)
        return b"".join([*self._parts, *(field(6, text) for text in texts)])

    def write(self, path):
        path.write_bytes(gzip.compress(self.encode(), 1))
        return path
