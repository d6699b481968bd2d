"""What readelf says of the program and the library."""

import re
import subprocess

import pytest

from support.harness import BUILD, STACKTAP


def readelf(path):
    command = ["readelf", "--wide", "--program-headers", "--dynamic", "--dyn-syms", path]
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout


@pytest.mark.parametrize("path", [STACKTAP, BUILD / "libstacktap.so"], ids=["program", "library"])
def test_it_is_hardened(path):
    text = readelf(path)
    segments = re.findall(r"(?m)^ +(\w+) +(?:0x\w+ +){5}([RWE ]{3}) 0", text)

    assert "file type is DYN" in text and "TEXTREL" not in text
    assert ("GNU_RELRO", "R  ") in segments and re.search(r"\(FLAGS\).*BIND_NOW", text)
    assert ("GNU_STACK", "RW ") in segments
    assert not [name for name, flags in segments if "WE" in flags]
    assert not re.search(r"\((RPATH|RUNPATH)\)", text)
    assert " __stack_chk_fail@" in text


def test_the_programs_calls_are_fortified():
    """The library has the same flags, but none of its calls has a size to check at run time."""
    assert {"snprintf", "fprintf"} <= set(re.findall(r" __(\w+)_chk@", readelf(STACKTAP)))
