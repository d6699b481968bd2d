"""Loops for ever in machine code of its own, as an extension with a JIT might."""

import ctypes
import mmap
import platform

page = mmap.mmap(-1, 4096, mmap.MAP_PRIVATE, mmap.PROT_READ | mmap.PROT_WRITE | mmap.PROT_EXEC)
page.write(b"\0\0\0\x14" if platform.machine() == "aarch64" else b"\xeb\xfe")
print(flush=True)
ctypes.CFUNCTYPE(None)(ctypes.addressof(ctypes.c_char.from_buffer(page)))()
