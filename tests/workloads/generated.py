"""Loops for ever in machine code of its own, as an extension with a JIT might.

With an argument, that code calls malloc() instead, again and again.
"""

import ctypes
import mmap
import platform
import sys

# Each makes a frame of 256 bytes, which is full of old return addresses, and then jumps to itself.
X86_64 = "55 4889e5 4881ec00010000 ebfe"
ARM64 = "fd7bbfa9 fd030091 ff0304d1 00000014"

# These call their second argument, and pass it their first.
if sys.argv[1:]:
    X86_64, ARM64 = "55 4889e5 ffd6 5d c3", "fd7bbfa9 fd030091 20003fd6 fd7bc1a8 c0035fd6"

page = mmap.mmap(-1, 4096, mmap.MAP_PRIVATE, mmap.PROT_READ | mmap.PROT_WRITE | mmap.PROT_EXEC)
page.write(bytes.fromhex(ARM64 if platform.machine() == "aarch64" else X86_64))
print(flush=True)
code = ctypes.CFUNCTYPE(None)(ctypes.addressof(ctypes.c_char.from_buffer(page)))
while True:
    code(1 << 20, ctypes.CDLL(None).malloc)
    sum(range(100_000))
