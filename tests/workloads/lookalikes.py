"""lookalikes.py SEED: runs functions in turn that differ in one character or one line number.

While each runs, the thread has a name of its own. It prints that name, the address of the code, and
the name, file and line that Python itself gives the frame.
"""

import gc
import marshal
import os
import random
import sys
import time

generator = random.Random(int(sys.argv[1]))
comm = os.open("/proc/self/comm", os.O_WRONLY)


def spin(thread, seconds):
    os.write(comm, thread.encode())
    until = time.thread_time() + seconds
    while time.thread_time() < until:
        pass
    os.write(comm, b"between")
    caller = sys._getframe(1)
    code = caller.f_code
    print(thread, id(code), code.co_name, code.co_filename, caller.f_lineno, flush=True)


def text(length, letter, place):
    return "x" * place + letter + "x" * (length - place - 1)


def compiled(name="a", file="a", blank_lines=0, place=0):
    source = "x = 1\n" * place + "\n" * blank_lines + "x = 1\n" * (400 - place)
    code = compile(f"x = 1\n{source}spin(thread, 0.005)\n" + "x = 1\n" * 40, "", "exec")
    names = {"co_name": text(400, name, place), "co_filename": text(900, file, 2 * place)}
    if hasattr(code, "co_qualname"):
        names["co_qualname"] = names["co_name"]

    # As from a .pyc file, where Python has hashed only some of the strings.
    return marshal.dumps(code.replace(**names))


functions = []
for place in generator.sample(range(360), 4):
    functions += [compiled(name=letter, place=place) for letter in "bcd"]
    functions += [compiled(file=letter, place=place) for letter in "bcd"]
    functions += [compiled(blank_lines=count, place=place) for count in (2, 3, 4)]
spin("first", 0.05)
sys.stdin.readline()
for number, function in enumerate(functions):
    exec(marshal.loads(function), {"spin": spin, "thread": f"f{number}"})
    gc.collect()  # Only that frees code in a free-threaded build.
