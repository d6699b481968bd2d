"""WebAssembly modules for the tests. Each function takes an i32 and returns one."""

SHARES = ["half", "three_tenths", "one_fifth"]
RUNGS = [f"rung{number}" for number in range(5)]


def number(value):
    return bytes([value]) if value < 128 else bytes([value % 128 + 128]) + number(value // 128)


def sized(data):
    return number(len(data)) + data


def listed(items):
    return number(len(items)) + b"".join(items)


def module(bodies, imports=(), name=None, has_names=True):
    """Exports all `bodies`, by their names. Each has one local beside its argument."""
    indexes = {each: index for index, each in enumerate([*imports, *bodies])}
    names = [number(indexes[each]) + sized(each.encode()) for each in bodies]
    title = b"\0" + sized(sized(name.encode())) if name else b""
    sections = {
        1: listed([b"\x60\x01\x7f\x01\x7f"]),
        2: listed([sized(b"env") + sized(each.encode()) + b"\0\0" for each in imports]),
        3: listed([b"\0"] * len(bodies)),
        7: listed([sized(each.encode()) + b"\0" + number(indexes[each]) for each in bodies]),
        10: listed([sized(b"\x01\x01\x7f" + body + b"\x0b") for body in bodies.values()]),
    }
    if has_names:
        sections[0] = sized(b"name") + title + b"\x01" + sized(listed(names))
    return b"\0asm\1\0\0\0" + b"".join(bytes([n]) + sized(data) for n, data in sections.items())


def loop(step):
    """Runs `step`, which changes the local, as often as the argument says."""
    return b"\x03\x40" + step + b"\x21\x01\x20\x00\x41\x01\x6b\x22\x00\x0d\x00\x0b\x20\x01"


def shares(**options):
    def square_and_add(step):
        return b"\x20\x01\x20\x01\x6c\x41" + bytes([step]) + b"\x6a"

    steps = zip(SHARES, (1, 3, 5), strict=True)
    return module({name: loop(square_and_add(step)) for name, step in steps}, **options)


def ladder():
    """Each rung calls the next. The last is JavaScript, and gets only one call in eight."""

    def call(rung):
        return b"\x10" + number((rung + 1) % len(RUNGS)) + b"\x41\x01\x6a"

    sometimes = b"\x20\x00\x41\x07\x71\x04\x7f\x20\x00\x05\x20\x00" + call(4) + b"\x0b"
    bodies = [loop(b"\x20\x00" + call(1)), b"\x20\x00" + call(2), b"\x20\x00" + call(3), sometimes]
    return module(dict(zip(RUNGS, bodies, strict=False)), imports=RUNGS[-1:])
