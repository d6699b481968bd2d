"""Burns CPU time in a C extension under many kinds of Python stack, and prints each as JSON."""

import asyncio
import json
import os
import sys
import threading
import traceback

import spinner

SECONDS = float(sys.argv[1])


def tell():
    frames = [frame for frame, _ in traceback.walk_stack(sys._getframe(1))]
    names = [getattr(f.f_code, "co_qualname", f.f_code.co_name) for f in reversed(frames)]
    places = traceback.extract_stack()[:-1]
    stack = [(names[i], place.filename, place.lineno) for i, place in enumerate(places)]
    os.write(1, json.dumps(stack).encode() + b"\n")


def leaf(release=False, seconds=SECONDS):
    tell() or spinner.spin(seconds, release)


class Shape:
    def __init__(self):
        leaf()

    @property
    def área(self):
        return [leaf() for _ in range(1)]


def inner():
    yield leaf()
    try:
        yield
    except KeyError:
        yield leaf()


def outer():
    yield from inner()


def generators():
    running = outer()
    next(running)
    next(running)
    running.throw(KeyError())


async def handle():
    await asyncio.sleep(0)
    leaf()


async def serve():
    await handle()
    await asyncio.gather(handle(), handle())


def 回调():
    sorted([1], key=lambda _: leaf())


def worker(depth):
    return worker(depth - 1) if depth else leaf(release=True)


def threads():
    started = [threading.Thread(target=worker, args=[depth]) for depth in (1, 2, 30)]
    for thread in started:
        thread.start()
    leaf(release=True)
    for thread in started:
        thread.join()


def forks():
    if not os.fork():
        leaf()
        os._exit(0)
    os.wait()


if "--wait" in sys.argv:
    leaf(seconds=0.05)
    sys.stdin.readline()
assert Shape().área
generators()
asyncio.run(serve())
spinner.call(回调)
forks()
threads()
