"""Loops for ever in machine code of its own, as an extension with a JIT might."""

import ctypes
import mmap
import platform

# Each makes a frame of 256 bytes, which is full of old return addresses, and then jumps to itself.
X86_64 = "55 4889e5 4881ec00010000 ebfe"
ARM64 = "fd7bbfa9 fd030091 ff0304d1 00000014"

page = mmap.mmap(-1, 4096, mmap.MAP_PRIVATE, mmap.PROT_READ | mmap.PROT_WRITE | mmap.PROT_EXEC)
page.write(bytes.fromhex(ARM64 if platform.machine() == "aarch64" else X86_64))
print(flush=True)
ctypes.CFUNCTYPE(None)(ctypes.addressof(ctypes.c_char.from_buffer(page)))()
