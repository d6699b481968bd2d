"""Changes a constant that a copy of a runtime's file exports."""

import re
import subprocess


def file_offset(file, symbol):
    listing = subprocess.check_output(["nm", "-D", file], text=True)
    address = int(re.search(rf"(\w+) \w {symbol}\b", listing)[1], 16)
    segments = subprocess.check_output(["readelf", "-lW", file], text=True)
    pairs = [[int(x, 16) for x in pair] for pair in re.findall(r"LOAD +(\w+) (\w+)", segments)]
    return [address - start + offset for offset, start in pairs if start <= address][-1]


def patch(path, symbol, value):
    """`value` is bytes, or a number of four bytes."""
    with open(path, "r+b") as file:
        file.seek(file_offset(path, symbol))
        file.write(value if isinstance(value, bytes) else value.to_bytes(4, "little"))
