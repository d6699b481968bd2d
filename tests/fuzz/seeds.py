"""What each target starts from. A function gets an empty folder, and yields the inputs."""

import gzip
import json
import platform
import re
import struct
import subprocess
import zlib

from beam_seeds import beam_frames
from dotnet_seeds import assembly, dotnet_frames
from interpreter_seeds import interpreter_file, jit_steps, perl_walk, php_walk, ruby_walk
from memory_seeds import hotspot_frames, hotspot_probe, memory
from program_seeds import allocator, cfi, code, cpython, dwarf, elf, pclntab, trace
from v8_seeds import v8_blob, v8_frames

from support import timelines
from support.harness import ROOT, STACKTAP
from support.pprof_build import Builder, File, Line, Place, field, message


def sized(*parts):
    return b"".join(struct.pack("<H", len(part)) + part for part in parts)


def of_many_sizes(seed, padding):
    """profiles.c chooses its steps and views by the size."""
    return (seed + padding * extra for extra in range(0, 160, 3))


def small_profiles():
    program, library = File("/bin/app", "ab12cd"), File("/lib/z.so", has_functions=False)
    inlined = Place((Line("leaf", "a/../b.c", 7), Line("_ZN2ns4callEv", "b.c", 9)), program, 0x2000)
    full = Builder(
        comments=["a note"], time=10**18, duration=10**9, period=10**7, doc_url="http://"
    )
    full.add(["main", inlined], 2, 2 * 10**7, process="app", bytes=[(2048, "bytes"), "x"])
    full.add(["main", "a;b \x1b", Place((), library, 0x3000)], 1, 10**7, process="é")
    for tick in (1, 5):
        full.add(["main", "zip"], 1, 10**7, timestamp=(10**18 + tick * 10**8, "nanoseconds"))
    pruned = Builder("space/bytes", drop_frames="mal+oc|leaf", keep_frames="mallloc")
    pruned.add(["main", "malloc(int)", "brk"], 4096).add(["_RNvC3app4main", inlined], 1 << 40)
    pruned.add(["main"], -5, **{"pprof::base": "true"})
    return full.encode(), pruned.encode()


def converted(profile, form):
    command = [STACKTAP, "report", "--format", form, "-"]
    return subprocess.check_output(command, input=profile)


def pprof(_):
    for profile in small_profiles():
        ours = converted(profile, "pprof")
        yield from (ours, gzip.decompress(ours))
        yield from (profile + field(99, b"x" * extra) for extra in range(0, 120, 3))
        yield profile + field(6, b"") * 40 + field(4, message(99) + field(3, 1) * 20)


def folded(_):
    for profile in small_profiles():
        yield from of_many_sizes(converted(profile, "folded"), b"\n")
    typed = "\ufeff# a note\r\nmain;a b;\\x3b\\x23 12.00\r\n_Z1fv;main\t-3\r\n"
    yield from (typed.encode(), typed.encode("utf-16-le"), gzip.compress(typed.encode(), mtime=0))
    compared = b"main;work 10 30.5\nmain 0.000001 0\n"
    numbered = b"main;worker 1 30\nmain;worker 2 12.25\nworker 1;f 3 4\n"
    for text in (compared, numbered):
        yield from of_many_sizes(text, b"\n")
    yield from (b"--- contentionz 1 ---\n500 2 @ 0x401010\n", b"# old\nf profile: total 0\n")


def perf_script(_):
    text = b"""# a header
Web Content 12/13 [001] 51.250000:     250000 cpu-clock:ppp:
\tffffffff8172c2a5 kmem_cache_free+0x65 ([kernel.kallsyms])
\t 1191 (anonymous namespace)::leaf+0x1 (inlined)
  leaf.c:12
\t 1100 [unknown] (/tmp/a (deleted))

 app 14 52.000001: sched:sched_switch: prev_comm=app
 app 14 52.5: 7 page-faults: 4010 main+0x10 (/bin/app)
"""
    yield from of_many_sizes(text, b"\n")
    yield text.decode().encode("utf-16")


def window(_):
    line = {"name": "a", "size": 1, "modified": 2, "time": 10**18, "duration": 10**9, "total": 70}
    line |= {"process": ["\x1b", 60], "function": ["f", 50], "services": {"a.service": 60}}
    for kind, unit in ("cpu", "nanoseconds"), ("inuse_space", "bytes"), ("faults", "count"):
        yield json.dumps(line | {"type": kind, "unit": unit}).encode()


def csv(_):
    rows = [timelines.HEADER, timelines.mark("load", 1)]
    rows += [timelines.mark("=1+1", 2, 'a,"b"\n', pid=8, rss=5)]
    rows += [timelines.mark("é\x1b", 3.5, "'-")]
    for delimiter in ",;\t":
        yield timelines.marks_text(rows, delimiter=delimiter).encode()
    yield timelines.marks_text(rows[:3]).replace(",", ", ").encode()
    text = timelines.marks_text(rows[:2]) + "x,1.79822355612345E+15,12.0,0,0,,1,1\r\n"
    yield from (text.encode("utf-8-sig"), text.encode("utf-16"))


def config(_):
    example = (ROOT / "scripts/deploy/agent.conf").read_text()
    yield re.sub(r"(?m)^#(?=\w)|^# .*\n", "", example).encode()
    values = {"TIME": "1m30s", "N": "12", "HZ": "99", "SIZE": "64M", "LIST": "1,4-7", "": "yes"}
    values |= {"URL": "https://example.invalid/a", "PATTERN": "'{host}/%05d-{time}.csv' # a note"}
    values |= {"PERCENT": "0.5%", "[ADDR:]PORT": "[::1]:80", "KEY=VALUE": "a=b", "KEYS": "pid,cpu"}
    usage = subprocess.check_output([STACKTAP, "agent", "--help"], text=True)
    for flag, kind in re.findall(r"(?m)^ +(?:-\w, )?--([\w-]+) ?(\S*)", usage):
        value = values.get(kind, kind.split("|")[-1])
        yield f"output = %d\r\n{flag} = {value}\n".encode()


def side_band(_):
    def record(kind, pid, time, body, misc=0):
        body += struct.pack("<IIQ", pid, pid, time)
        return struct.pack("<IHH", kind, misc, 8 + len(body)) + body

    def task(kind, pid, parent, time):
        return record(kind, pid, time, struct.pack("<IIIIQ", pid, parent, pid, parent, time))

    def mapped(pid, time, start, size, path, flags=2):
        head = struct.pack("<IIQQQIIQQII", pid, pid, start, size, 0, 8, 1, 77, 0, 5, flags)
        return record(10, pid, time, head + path + b"\0")

    maps = b"1000-9000 r-xp 0 08:01 5   /a\n9000-a000 rw-p 0 0:0 0\na000-b000 r-xs 1 0:1 2 /b\n"
    fork, end = task(7, 2, 1, 3), task(4, 2, 1, 9)
    run = record(3, 2, 5, struct.pack("<II", 2, 2) + b"app\0", misc=1 << 13)
    first, inner = mapped(1, 2, 0x2000, 0x3000, b"/c"), mapped(2, 6, 0x3000, 0x1000, b"/d")
    shared = mapped(2, 7, 0x3800, 0x1000, b"/memfd:jit (deleted)", flags=1)
    lost, throttle = record(2, 0, 8, bytes(16)), record(5, 2, 8, bytes(24))
    yield sized(maps, first, fork, b"", inner, shared, b"", end, b"")
    yield sized(maps, inner, run, fork, first, b"", shared, lost, throttle, b"")
    yield sized(b"", fork, inner, b"")


def labels(_):
    def attribute(key, value):
        return field(2, message(key, value))

    def values(*pairs):
        return b"".join(bytes([index, len(value)]) + value for index, value in pairs)

    names = b"".join(field(1, message(key)) for key in (b"route", b"pid", b"\xff"))
    context = attribute(b"threadlocal.attribute_key_map", field(5, names))
    context += attribute(b"threadlocal.schema_version", message(b"tls_v1"))
    sources = values((0, b"acme"), (1, b"x")), values((0, b"/a"), (2, b"\xc3")), b"\2\1gox"
    yield sized(b"tenant\0secret\0\\xff\0", context) + b"\1\2" + sized(*sources, values((2, b"y")))
    yield sized(b"", b"") + bytes(2) + sized(*[b""] * 4) + struct.pack("<I28x", 1) + b"name\0more\0"
    keys = b"".join(b"%x\0" % number for number in range(50))
    yield sized(keys, b"") + bytes(2) + sized(values(*((key, b"v") for key in range(50))))


def usdt_arguments(_):
    yield from (b"8@%rdi -4@%r8d 8@$4096", b"8@-16(%rbp) 8@(%rax) 4@0x10(%r15)", b"8@total(%rip)")
    yield from (b"8@x0 -4@w30 8@4096", b"8@[sp, 16] 8@[x1] 4@[x29, #-8]")


def go_buckets(_):
    def record(flags, index, address, allocated, is_exit=0, frames=(0x1001, 0x2001)):
        head = struct.pack("<B3QI3Bx", flags, address, 0x2001, 1 << 19, index, 4, 1, is_exit)
        words = [0, 0, 1, 0, 4096, len(frames), *frames, allocated, 2, 0, 0, *[1, 0, 0, 0] * 3]
        return head + struct.pack(f"<{len(words)}Q", *words)

    for flags in range(4):
        first = record(flags, 0, 64, 5), record(1, 1, 128, 9, frames=[7] * 40), record(1, 2, 0, 0)
        last = record(flags, 0, 64, 8, is_exit=1), record(flags, 1, 0, 0, is_exit=1)
        yield sized(*first, b"", *first, b"", *last, b"")


def step(_):
    registers, sp, fp = (32, 31, 29) if platform.machine() == "aarch64" else (16, 7, 6)

    def rule(kind, flags=0, base=sp):
        return struct.pack("<4B4i12b", kind, flags, base, 3, 16, 0, -8, 0, -2, -127, *[-128] * 10)

    rules = [
        rule(1),
        rule(0),
        rule(1, 1, fp),
        rule(2),
        rule(1, 6),
        rule(1, 8),
        rule(1, 48),
        rule(3),
    ]
    for first, flags in [*((first, 1) for first in range(8)), (0, 6)]:
        state = struct.pack("<HBIIHH", 16 * first + 1, flags, 2**32 - 1, 0, 700, 760)
        stack = [16 * (word % 40) + 8 for word in range(registers + 100)]
        yield b"".join(rules) + state + struct.pack(f"<{len(stack)}H", *stack)


def python_walk(_):
    """The runtime, an interpreter, two threads, two frames, a code object, a str and a bytes."""
    heap = {8: 16, 16: [0, 32], 32: [56, 9000, 0], 56: [0, 500, 88], 88: [120, 152, 4, 0]}
    heap |= {120: [0, 152, 6, 3], 152: [0, 1, 200, 200, 248, 7], 200: [0, 2, 1, -1, 0x64, 0x66]}
    heap |= {248: [0, 3, 2, 5, 0x0102]}
    none = 0xFFFF
    for is_entry, owner, bytecode in ((none, none, none), (24, none, 48), (none, 24, 48)):
        threads, frames = (0, 0, 8, 0, 8, 16, none, none), (32, 0, 8, 16, is_entry, owner)
        objects = (48, 16, 24, 40, 32, bytecode, 40, 56, 8, 2, none, none)
        build = struct.pack("<4q27H2x", 8, 1, 2, 3, *threads, *frames, *objects, 12)
        for pointer in (500, 20000):
            yield build + struct.pack("<HBH", pointer, 1, 56) + memory(320, heap)


def merge(_):
    """tests/fuzz/runtimes.c says what the bytes stand for."""
    code = b"\1\1\1f<\x80\0\xd8\1"
    for status in range(9):
        for walk in (b"\2\0\1\0\1", b"\x83\0\x84\2\5\0\1\6", b"\2\x82" * 600):
            yield bytes([status, 11]) + sized(walk, b"\1\2\x81\0\2\4\x80\0", code, code[:4])


def replies(_):
    function = struct.pack("<qq", 3, 1) + b"run\0a.java\0"
    frees = struct.pack("<Q", 0)
    probe = frees + struct.pack("<21Q", 1, *range(20))
    state = bytes(296 if platform.machine() == "aarch64" else 168)
    frame = struct.pack("<QQ", 5 << 61 | 3 << 56 | 9, 77)
    names = frees + b"\2" + 2 * function + b"\0\1" + function
    for status in range(5):
        steps = state + struct.pack("<Q", status) + frame * 3**status
        steps = frees + struct.pack("<Q", len(steps) // 8) + steps
        yield sized(probe, steps, steps, names, names[:-3], b"\xff")
    stack = struct.pack("<IIQIHH", 3, 0, 1, 0, 0, 2) + struct.pack("<QiIQiI", 64, 2, 0, 0, 0, 1)
    copy = stack + struct.pack("<IIQ6HIiI", 4, 0, 64, 0, 0, 1, 1, 4, 1, 3, 7, 0) + b"fa.py\x80\0\0"
    copy = frees + struct.pack("<Q", len(copy) // 8) + copy
    yield sized(probe, b"", b"", names, names, copy)
    for verdict in b"\2", b"\4":
        yield sized(frees + verdict + probe[9:], b"", b"", names)


def jit(_):
    def record(kind, time, body):
        return struct.pack("<IIQ", kind, 16 + len(body), time) + body

    def load(time, start, index, name):
        return record(
            0, time, struct.pack("<II4Q", 1, 1, start, start, 0x100, index) + name + b"\0"
        )

    names = b"JS:*work /app/a.js:10:3", b"py::f:/a.py", b"int a.B.c(int)", b"RegExp:a b"
    names += b"LazyCompile:~f file:///a.mjs:1", b"Lcom/a/B;::c", b"Builtin:Call"
    yield b"".join(b"%x 0x90 %s\n" % (0x1000 + 0x80 * i, name) for i, name in enumerate(names))
    yield bytes(9) + b"1000 400 " + b"long" * 300 + b"\r\n1100\t20 inner\n1200 8 cut"
    rows = struct.pack("<QII5s", 0x1000, 3, 0, b"a.js") + struct.pack(
        "<QII2s", 0x1040, 4, 0, b"\xff"
    )
    dump = struct.pack("<6I2Q", 0x4A695444, 1, 40, 62, 0, 1, 0, 0)
    dump += record(2, 1, struct.pack("<QQ", 0x1000, 2) + rows) + load(2, 0x1000, 1, b"first")
    dump += load(5, 0x1080, 2, names[0]) + load(6, 0x1300, 3, names[1])
    yield (
        dump
        + record(1, 9, struct.pack("<II5Q", 1, 1, 0, 0x1000, 0x1200, 0x100, 1))
        + record(3, 9, b"")
    )


def kallsyms(_):
    yield (
        b"ext4 256 1 - Live 0x1200\n\f1000 T _stext\n1000 t first\n1040 t __pfx_read\n1050 T read\n"
        b"10c0 D data\n1180 T _etext\n1380 t bpf_prog_1\t[bpf]\n1200 t ext4_read\t[ext4]\n"
    )


def btf(_):
    kinds = 1, 4, 2, 3, 5, 6, 8, 10
    yield sized(bytes([4, 1, 0])) + bytes(
        n for i, kind in enumerate(kinds) for n in (kind, 0, i + 1)
    )


def words(_):
    text = """12 64M 1h30m 1.5s 1,4-6 1.79822355612345E+15 12,00 now 03:12:05.5+01:00 1798223556
        2026-12-25T03:12:00Z 20261225T031200Z /a/{host}/%05d-{time}%%.pb.gz [::1]:80 127.0.0.1:6060
        a/./b/../é;\x1b bytes=1kb:4mb,(a,b) libm.so.6:ns::f[a:b]* f.cold.1 _ZN2ns4callIiEEvT_
        cs LLC-load-misses r01c2"""
    pod = "kubepods-pod12345678_1234_1234_1234_123456789abc.slice"
    yield from (word.encode() for word in text.split())
    yield f"/a.service/{pod}/docker-{'ab' * 32}.scope".encode()


def requests(_):
    yield from (b"\0[::1]:80?seconds=1.5&pid=12&cgroup=a/../", b"\0localhost?&pid=1&pid")
    yield b"\0localhost?from=03:12&to=2026-12-25T03:12:00.5Z&base-from=2h&base-to=1h"
    lines = "status,pause,resume,clear,label a=c,label a=,mark 6162 63,timing on,snapshot,stop"
    yield from (b"\1" + line.encode() for line in lines.split(","))
    marks = timelines.marks_text([timelines.HEADER, timelines.mark("load", 1)]).encode()
    yield b"\2" + marks + b"\0" + converted(small_profiles()[1], "pprof")
    yield b"\3" + struct.pack("<H", 200) + message(message(1, b"too old"))
    yield b"\3" + struct.pack("<H", 503) + message(14, b"try later")


def spool(_):
    request = b"a request"
    yield b"17-5.request/stspool1" + struct.pack("<II", len(request), zlib.crc32(request)) + request
    yield from (b"draft/a-tenant.of_some_length\r\n", b"9-9.request/user:pass word\n")


MAKERS = cfi, code, elf, pclntab, dwarf, cpython, trace, btf, jit, kallsyms, side_band, labels, step
MAKERS += python_walk, hotspot_probe, hotspot_frames, v8_blob, v8_frames, merge, replies
MAKERS += php_walk, ruby_walk, perl_walk, jit_steps, interpreter_file
MAKERS += assembly, dotnet_frames, beam_frames
MAKERS += allocator, usdt_arguments, go_buckets
MAKERS += pprof, folded, perf_script, window, csv, config, words, requests, spool
SEEDS = {make.__name__: make for make in MAKERS}
