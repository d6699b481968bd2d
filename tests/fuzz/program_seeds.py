"""Seeds that are ELF files: our workloads, compiled now, and made as small as they can be."""

import platform
import struct
import sys

import go_seed

from support.debug_data import sh
from support.golang import build_go, release
from support.harness import ROOT

# Nothing in a seed may depend on where or when it was made.
FLAGS = f"-w -D_GNU_SOURCE -O2 -I{ROOT} -ffile-prefix-map={ROOT}=/src -ffile-prefix-map=$PWD=/tmp"
FLAGS += " -Wl,-z,noseparate-code,-z,norelro,-z,max-page-size=4096,--build-id"
LIBRARY = f"{FLAGS} -shared -fPIC -nodefaultlibs"
WORKLOADS, INLINING = ROOT / "tests/workloads", ROOT / "tests/unit/inlining"


def made(folder, script):
    """What the script leaves in files whose names start with "out"."""
    sh(script, folder)
    return [path.read_bytes() for path in sorted(folder.glob("out*"))]


def elf(folder):
    yield struct.pack("<III4s8s", 4, 8, 1, b"Xen", b"") + struct.pack(
        "<III4s8s", 4, 8, 3, b"GNU", b"1"
    )
    (folder / "ifunc.c").write_text("""
        __thread void *otel_thread_ctx_v1;
        static int real(void) { return !otel_thread_ctx_v1; }
        static void *pick(void) { return real; }
        static int picked(void) __attribute__((ifunc("pick")));
        int mangled(void) __asm__("_ZN2ns4callEv");
        int mangled(void) { return picked() + puts(""); }
        void refill(void) __asm__("_ZN11AllocTracer27send_allocation_in_new_tlabEP8HeapWord");
        void outside(void) __asm__("_ZN11AllocTracer28send_allocation_outside_tlabE");
        void refill(void) { puts("in"); }
        void outside(void) { puts("out"); }
        int main(void) { return mangled() + 1; }""")
    yield from made(
        folder,
        f"""gcc {LIBRARY} -o out-events {ROOT}/user/client/events.c -Os -nostartfiles -s
        gcc {LIBRARY} -o out-sampler {WORKLOADS}/own_sampler.c -nostartfiles -s
        gcc {FLAGS} -o out-program ifunc.c -rdynamic
        gcc {LIBRARY} -o out-library ifunc.c -fuse-ld=lld -Wl,--hash-style=sysv
        for machine in aarch64 i386; do
            clang {LIBRARY} -nostdlib --target=$machine-linux -fuse-ld=lld -o out-$machine ifunc.c
        done
        objcopy --only-keep-debug out-library mini; xz -0 --check=none <mini >packed
        objcopy -S --add-gnu-debuglink=mini --add-section .gnu_debugdata=packed out-library out-xz
        """,
    )


def cfi(folder):
    sigreturn = (
        "mov x8, #139; svc #0" if platform.machine() == "aarch64" else "mov $15, %rax; syscall"
    )
    (folder / "signal.s").write_text(
        f".cfi_startproc; .cfi_signal_frame; {sigreturn}; .cfi_endproc\n"
    )
    return made(
        folder,
        f"""gcc {FLAGS} -s -o out-shapes {WORKLOADS}/shapes.c -Wl,-z,lazy
        gcc {LIBRARY} -s -o out-lld {WORKLOADS}/short_life.c signal.s \\
            -fuse-ld=lld -Wl,--no-eh-frame-hdr
        clang {LIBRARY} -o debug {INLINING}/*.c -g \\
            -fno-asynchronous-unwind-tables -fno-unwind-tables
        objcopy -S --keep-section=.debug_frame debug out-debug-frame
        gcc {LIBRARY} -o out-prologues {WORKLOADS}/short_life.c -fno-omit-frame-pointer \\
            -fno-asynchronous-unwind-tables -fno-unwind-tables
        gcc {FLAGS} -s -o out-bare {WORKLOADS}/assembly.c \\
            -fno-asynchronous-unwind-tables -fno-unwind-tables
        """,
    )


def code(folder):
    return made(
        folder,
        f"""for name in assembly shapes; do
            gcc {FLAGS} -fstack-clash-protection -o $name {WORKLOADS}/$name.c
            objcopy -O binary -j .text $name out-$name
        done
        """,
    )


def dwarf(folder):
    sources = f"{LIBRARY} -nostartfiles {INLINING}/*.c"
    return made(
        folder,
        f"""gcc -o out-5 -gdwarf-5 {sources}
        gcc -o out-4 -gdwarf-4 {sources}
        clang -o out-clang -gdwarf-5 -gdwarf64 -ffunction-sections {sources}
        objcopy --compress-debug-sections out-4 out-packed
        cp out-5 out-shared; cp out-5 twin; dwz -m common -M common out-shared twin
        """,
    )


def pclntab(_):
    special = rb"runtime\.(goexit|systemstack|asmcgocall|nanotime1|mcall|sigreturn\w*|sigpanic0)"
    for version in ("newest", "1.19"):
        program = build_go(version, "plain", stripped=False, source="goroutines")
        labels = rb"runtime/pprof\.(runtime_setProfLabel|Do)|runtime\.systemstack"
        yield go_seed.cut_down(program, release(version), labels, is_relocated=version == "1.19")
        yield go_seed.cut_down(program, release(version), special + rb"|runtime\.asyncPreempt")
        heap = rb"runtime\.(goexit|mProf_FlushLocked|profilealloc|nextSample)"
        yield go_seed.cut_down(program, release(version), heap)
        yield go_seed.cut_down(program, release(version), rb"runtime\.findObject")  # inlines a lot
    program = build_go("newest", "arm64", stripped=False)
    yield go_seed.cut_down(program, release("newest"), rb"main\.(outer|leaf)|" + special)


def trace(folder):
    (folder / "jumps.c").write_text("""
        #include <setjmp.h>
        jmp_buf back;
        __attribute__((cold)) void rare(int);
        __attribute__((noinline)) int open_end(int (*next)(int), int x) { return next(x); }
        int cases(int x) {
            switch (x) {
            case 0: return puts("a") + 1; case 1: rare(x); rare(2); case 2: return 7;
            case 3: return cases(x - 1); case 4: return open_end(cases, 9) + 1; case 5: abort();
            }
            return getpid();
        }
        int catcher(int x) { return setjmp(back) ? 0 : open_end(cases, x) + 1; }""")
    return made(
        folder,
        f"""gcc {LIBRARY} -o libneeded.so jumps.c -Wl,-soname,libneeded.so
        gcc {LIBRARY} -o out-jumps jumps.c -Wl,--no-as-needed,-rpath,'$ORIGIN' libneeded.so
        clang {LIBRARY} -o out-hidden jumps.c -fvisibility=hidden -fno-plt
        gcc {LIBRARY} -o out-inlining {INLINING}/*.c
        """,
    )


def allocator(folder):
    (folder / "heap.c").write_text("""
        static char *next;
        __attribute__((noipa)) static void *take(long size) {
            if (size > 4096) return sbrk(size);
            return (next += size) ?: (abort(), next);
        }
        void *malloc(unsigned long size) { return take(size); }
        void *calloc(unsigned long n, unsigned long size) { return memset(take(n * size), 0, n); }
        void free(void *block) { next = block; }""")
    return made(
        folder,
        f"""gcc {LIBRARY} -nostartfiles -o out-whole heap.c
        gcc {LIBRARY} -nostartfiles -s -o out-bare heap.c \\
            -fno-asynchronous-unwind-tables -fno-unwind-tables
        """,
    )


def cpython(folder):
    """The interpreter is made up, since a real one has megabytes. The tables of lines are real."""
    for function in (made, elf, go_seed.link):
        code = function.__code__
        for minor, width in ((9, 1), (10, 2), (sys.version_info.minor, 4)):
            yield struct.pack("<BBii", minor, width, 1, len(code.co_code) - 2) + code.co_linetable
    (folder / "python.c").write_text("""
        const unsigned Py_Version = VERSION;
        long PyCode_Type = 1, PyUnicode_Type = 1, PyBytes_Type = 1;
        long _PyRuntime[96] = { 0x7970677562656478 /* "xdebugpy" */, VERSION,
            [45] = 8, [65] = 16, 32, [68] = 32, 16 };
        __attribute__((cold)) void rare(int);
        #define STEP(n) if (code[n]) rare(n), rare(1); code[n + 20]++;
        void _PyEval_EvalFrameDefault(volatile int *code) {
            STEP(0) STEP(1) STEP(2) STEP(3) STEP(4) STEP(5) STEP(6) STEP(7) STEP(8) STEP(9)
        }""")
    yield from made(
        folder,
        f"""gcc {LIBRARY} -nostartfiles -s -o out-13 python.c -DVERSION=0x030d01f0
        gcc {LIBRARY} -nostartfiles -s -o out-11 python.c -DVERSION=0x030b02f0 -Wl,--hash-style=sysv
        """,
    )
