"""Mistakes in a BPF program that only kernels older than those in CI would refuse.

One is to reach a helper that the kernel lacks. Before Linux 6.8, the verifier checks every global
function, whether or not anything calls it. Another is an atomic other than a plain addition, which
arm64 cannot compile before 5.18. The last is to pass on a struct that lies on the stack and has
padding, which the compiler leaves unwritten.
"""

import re
import subprocess
import sysconfig

import pytest

from support.bpf_object import BpfObject
from support.harness import BUILD, ROOT

# From include/uapi/linux/bpf.h. RHEL 9.0 ends with bpf_sys_close(), and 5.15 has seven more.
LAST_HELPER, TASK_PT_REGS, LOOP = 168, 175, 181

# Programs that are loaded only where the kernel has their helper.
OPTIONAL = {
    "sampler": {"stacktap_scan": {191}, "stacktap_owners": {191}},  # bpf_copy_from_user_task()
    "symbols": {"stacktap_find": {179}},  # bpf_kallsyms_lookup_name()
}


# Waits and --mode heap need Linux 5.18 in any case.
FOR_WAITS = [
    "stacktap_wall",
    "stacktap_switch",
    "stacktap_resume",
    "stacktap_wakeup",
    "stacktap_scan",
    "stacktap_waking",
    "stacktap_waker",
    "stacktap_allocation",
    "stacktap_owners",
    "stacktap_go_exit",
]

# These are copied onto the stack whole, by a helper.
COPIED = {"struct.go_map"}

each_source = pytest.mark.parametrize(
    "source", sorted(ROOT.glob("bpf/**/*.bpf.c")), ids=lambda path: path.name
)


def compile_bpf(text, *flags):
    target = ["-target", "bpf", "-mcpu=v3", "-ffreestanding", "-O2", "-g", "-D__TARGET_ARCH_x86"]
    folders = [f"-I{ROOT}", "-idirafter", f"/usr/include/{sysconfig.get_config_var('MULTIARCH')}"]
    command = ["clang", *target, *folders, *flags, "-xc", "-"]
    return subprocess.run(command, input=text, capture_output=True, text=True, check=True)


def too_new(path, last_helper=LAST_HELPER):
    program = BpfObject(path.read_bytes())
    found = {name: program.helpers(name, last_helper) for name in program.starts}
    found = {name: {n for n in helpers if n > last_helper} for name, helpers in found.items()}
    return {name: helpers for name, helpers in found.items() if helpers}


@each_source
def test_recent_helpers_are_guarded(source):
    """If this fails, call the helper through a wrapper in vmlinux/helpers.h."""
    found = too_new(BUILD / source.relative_to(ROOT).with_suffix(".o"))
    if source.is_relative_to(ROOT / "bpf" / "runtime"):  # loaded only where there is bpf_loop()
        found = {name: helpers - {LOOP} for name, helpers in found.items() if helpers != {LOOP}}
    assert found == OPTIONAL.get(source.name.partition(".")[0], {})


MISTAKES = """
#include "bpf/lib/common.bpf.h"

static long idle(uint32_t index, void *context) { return 0; }
static long peek(uint32_t index, void *context) { return bpf_task_pt_regs(NULL); }
static __noinline long inner(int count) { return bpf_loop(count, idle, NULL, 0); }

GLOBAL int guarded(int count) { loop_if_supported(count, peek, NULL); return 0; }
GLOBAL int unguarded(int count) { return bpf_loop(count, idle, NULL, 0); }
GLOBAL int through_a_static_function(int count) { return inner(count); }
GLOBAL int guarded_by_another_helper(int count) { return HAS_HELPER(task_pt_regs) && inner(count); }
GLOBAL int guarded_the_wrong_way(int count) { return !HAS_HELPER(loop) && inner(count); }

SEC("perf_event") int guarding_only_its_call(void *context)
{
	return HAS_HELPER(loop) && unguarded(1);
}
"""


def test_each_kind_of_unguarded_call_is_found(tmp_path):
    path = tmp_path / "mistakes.o"
    compile_bpf(MISTAKES, "-c", "-o", path)
    always = ["unguarded", "through_a_static_function", "guarded_the_wrong_way"]

    assert too_new(path) == {name: {LOOP} for name in always}
    assert too_new(path, TASK_PT_REGS).keys() == {*always, "guarded_by_another_helper"}
    assert BpfObject(path.read_bytes()).helpers("guarded", LOOP) == {LOOP, TASK_PT_REGS}


def with_rich_atomics(path, left_out=()):
    code = BpfObject(path.read_bytes())
    programs = code.programs - set(left_out)
    functions = {name for program in programs for name in code.linked_with(program)}
    return set(filter(code.has_rich_atomics, functions))


@each_source
def test_only_options_bring_in_rich_atomics(source):
    """Note that clang turns the addition of a constant 0 into an atomic OR."""
    assert not with_rich_atomics(BUILD / source.relative_to(ROOT).with_suffix(".o"), FOR_WAITS)


def test_rich_atomics_are_found_in_functions_that_never_run(tmp_path):
    text = """#include "bpf/lib/common.bpf.h"
        const volatile int is_on; long word;
        GLOBAL long adds(long n) { __sync_fetch_and_add(&word, n); return word; }
        GLOBAL long swaps(long n) { return __sync_lock_test_and_set(&word, n); }
        GLOBAL long asks_first(long n) { return is_on ? __sync_lock_test_and_set(&word, n) : n; }
        GLOBAL long is_not_linked(long n) { return __sync_lock_test_and_set(&word, n); }
        SEC("uprobe") int stacktap_x(void)
        { return is_on ? adds(1) + swaps(1) + asks_first(1) : 0; }"""
    compile_bpf(text, "-c", "-o", tmp_path / "atomics.o")
    assert with_rich_atomics(tmp_path / "atomics.o") == {"swaps"}


def padded_on_the_stack(text):
    """After optimising, a struct is left on the stack only if its address is passed on."""
    outcome = compile_bpf(text, "-Wpadded", "-S", "-emit-llvm", "-o", "-")
    padded = {f"struct.{name}" for name in re.findall(r"padding .*?'struct (\w+)'", outcome.stderr)}
    members = dict(re.findall(r"(?m)^%(\S+) = type (.*)", outcome.stdout))
    pending, found = re.findall(r"= alloca (.*)", outcome.stdout), set()
    while pending:
        names = set(re.findall(r"%((?:struct|union)\.[\w.]+)[], ]", pending.pop())) - found
        pending += [members[name] for name in names]
        found |= names
    return found & padded


@each_source
def test_structs_on_the_stack_have_no_padding(source):
    """If this fails, widen a member of the struct, or add one."""
    assert padded_on_the_stack(source.read_text()) <= COPIED


def test_padding_is_found_inside_another_struct():
    text = """struct inner { long a; char b; }; struct outer { struct inner parts[2]; };
        struct elsewhere { char a; long b; } global; void use(struct outer *, struct elsewhere *);
        void function(void) { use(&(struct outer){ { { 1, 2 } } }, &global); }"""
    assert padded_on_the_stack(text) == {"struct.inner"}
