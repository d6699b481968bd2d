"""Seeds for interpreters.c: small images of memory with one of each object, and made-up files."""

import platform
import struct

from memory_seeds import memory
from program_seeds import LIBRARY, made

BASE = 0x1000


def image(contents):
    """Its addresses count from 0, as a process's do."""
    return memory(BASE + 0x900, contents)[BASE:]


def facts(form, *values):
    return struct.pack(f"<{form}", *values).ljust(160, b"\0")


def php_walk(_):
    """A C function, under a method, under a generator's placeholder, under an included file."""
    heap = {0x1000: 0x1010, 0x1010: [0, 0, 0, 0x1200, 0, 0, 0x1050]}
    heap |= {0x1050: [0x1400, 0, 0, 0x1240, 0, 1 << 17, 0x1090]}
    heap |= {0x1090: [0, 0, 0, 0, 0x1500, 8, 0x10D0], 0x10D0: [0x1400, 0, 0, 0x12C0, 0, 0, 0x1110]}
    heap |= {0x1110: [0x1400, 0, 0, 0x12C0, 0, 1 << 17, 0], 0x1200: [1, 0x1380, 0]}
    heap |= {0x1240: [2, 0x1380, 0x1360, 1, 0x1400, 0x1380, 3], 0x1360: [0, 0x1380]}
    heap |= {0x12C0: [2, 0, 0, 1, 0x1400, 0x1380, 1], 0x1380: [6 << 32, 0, 2, 0x6261]}
    heap |= {0x1400: [0, 0, 2 << 32, 73 << 32 | 7], 0x1538: 0x1050, 0x1598: 0x1600}
    for flags in 2, 6:
        yield facts("q4H", 0, 0, 24, 32, 40) + bytes([flags, 0]) + image(heap)


def ruby_walk(_):
    """A C method of a class, under a rescue clause, under a block, under the method around it."""
    string = [0x2005, 0, 4, 0x15E8, 0, int.from_bytes(b"Cart", "little")]
    heap = {0x1008: 0x1010, 0x1010: [0x1040, 32, 0x1080], 0x1028: 0x1000}
    for frame, environment in enumerate((0x1150, 0x1168, 0x1180, 0x1198)):
        heap[0x1080 + 48 * frame] = [0x1700 + 8 * 60 * frame, 0, 0x1300, 0, environment]
    heap[0x1140] = [0x1200, 0, 0x55550003, 0, 0x1180, 0x78880001, 0, 0x1198, 0x22220021]
    heap |= {0x1188: [0x1230, 0, 0x11110023], 0x1200: [0x601A, 0, 0x1260, 0, 0x1400]}
    heap |= {0x1230: [0x201A, 0x1200], 0x1280: 1, 0x1300: [0x701A, 0, 0x1320]}
    heap |= {0x1320: [600 << 32, 0x1700], 0x1360: [0x1580, 0, 0x15C0, 3, 0x1600, 0, 2, 0x1620]}
    heap |= {
        0x1400: [0x2002, 0, 0, 0x1480, 0x14E0, 0x1440],
        0x1440: [2, 0, 0, 0x1480, 0x14E0, 0, 0x15C0],
    }
    heap |= {0x1488: 0x1480, 0x14A8: [1, 0x14C0], 0x14C0: [0, 9, 0x15C0], 0x14E0: 0x15C0}
    heap |= {0x1500: [9, 0, 0x1520], 0x1520: [7, 0, 1, 0, 0x1548, 0x1550, 0x2007, 0, 0, 0, 0x15C0]}
    heap |= {
        0x1580: [0x2007, 0, 0x15C0],
        0x15C0: string,
        0x1600: [5, 6],
        0x1620: [1] * 6 + [1, 0, 1],
    }
    for version, name in (301, 0), (302, 0), (304, 48):
        layout = version, 48, 8, 96, 128, 0x2000, name, 40
        build = facts("qQ2I3qI8H", 8, 1, 1, 0, 0x28, 0x500, 0x500, 0, *layout)
        yield build + bytes([3, 0]) + image(heap)


def perl_walk(_):
    """A sub, under an eval on an outer stack. Its call is in a block with a single statement."""
    heap = {0x1000: [0x1010, 0, 0x1380, 0x1300, 0x1040], 0x1040: [0, 0x1100, 0x1080, 0, 1 << 32, 0]}
    heap |= {0x1080: [0, 0x1180, 0, 0, 1 << 32, 0], 0x1180: [11, 0, 0x1300, 0, 0, 0, 0, -1]}
    heap |= {0x1100: [9, 0, 0x1300, 0, 0, 0, 0x1400, -1, 0, 0x1500]}
    heap |= {0x1300: [0, 0x1340, 0, 0, 4 << 32 | 0x40C0, 0, 0x1700]}
    heap |= {0x1340: [0, 0, 0, 0, 0x40009, 0x13C0], 0x1380: [0x1400, 0, 0, 0, 7]}
    heap |= {0x13C0: [0, 0x1380, 0, 0xC0, 6 << 32 | 0x4000], 0x1500: [0x1520, 13 << 32]}
    heap |= {0x1558: 0x1600, 0x1600: [0x1600, 9 << 32, 0, 0, 0x1680, 0x1640]}
    heap |= {
        0x1640: [0x1640, 12 << 32, 0x1658, 0, 0x1680],
        0x1680: [2 << 32, 0x6261],
        0x1700: b"a.pl",
    }
    for model, key, minor in (1, 8, 36), (0, 8, 32), (0, 0, 40):
        offsets = (0, 8, 16) if key else (16, 24, 32)
        yield facts("qQ5qI", -8, model, key, 0, *offsets, minor) + bytes([3, 8]) + image(heap)


def jit_steps(_):
    """Every other word of the stack returns to just after a call through a register."""
    call = bytes(4) + (b"\0\0\x3f\xd6" if platform.machine() == "aarch64" else b"\0\0\xff\xd0")
    heap = {0x1000: call, 0x1010: b"\0\0\0\xe8\x0a", 0x1020: [0x1010, 99, 0, 0x1040, 2]}
    for returns in 0x1008, 0x1018:
        heap |= {0x1100: [1, returns] * 4 + [1, 0x1008] * 12}
        php = facts("2QqQQ", 0x1000, 7, 16, 0x1000, 16)
        for runtime, build in enumerate([php, *[facts("2Q", 0x1000, 16)] * 2]):
            for fp in 0x140, 0x148, 0x20:
                state = struct.pack("<4HB", 0x10, 0x100, fp, 0x20, fp == 0x148)
                yield bytes([runtime]) + build + state + image(heap)


def interpreter_file(folder):
    (folder / "all.c").write_text("""
        const int ruby_api_version[] = { 3, 2 };
        const char PL_version = 36;
        __thread void *ruby_current_ec, *PL_current_context;
        static long symbols[3] = { 200 }, *vm, name_id;
        long executor_globals, PL_thr_key;
        __attribute__((cold)) void rare(const void *);
        #define STEP(n) if (code[n]) rare(&code), rare(0); code[n + 20]++;
        #define LOOP(name) void name(volatile int *code) { STEP(0) STEP(1) STEP(2) STEP(3) }
        __attribute__((noinline)) static LOOP(loop) LOOP(execute_ex) LOOP(Perl_runops_standard)
        void php_load_extension() { rare("API20220829,NTS"); }
        void rb_iseq_eval(int *code) { loop(code); }
        void rb_sym_immortal_count() { rare(symbols); }
        void ruby_vm_at_exit() { rare(&vm), rare(ruby_current_ec), rare(PL_current_context); }
        void rb_mod_name() { rare(&name_id); }
        long rb_shape_get_shape_by_id() { return vm[80]; }
        #define BIG(name) __attribute__((noipa)) static void name(volatile int *code)
        #define MANY(n) _Pragma("GCC unroll 200") for (int i = 0; i < n; i++) code[i * 9] = i;
        BIG(work) { MANY(90) } BIG(wait) { MANY(200) }
        BIG(dirty) { wait(code), work(code), rare(0); }
        void enif_schedule_nif(int *code)
        { dirty(code), rare("Dirty CPU scheduler thread number %beu terminated"); }
        void zend_execute() {} void _PyEval_EvalFrameDefault() {}""")
    yield from made(folder, f"gcc {LIBRARY} -nostartfiles -s -o out all.c")
