"""The BPF programs reach no helper that the oldest supported kernel lacks.

Before Linux 6.8, the verifier checks every global function, whether or not anything calls it.
"""

import subprocess
import sysconfig

import pytest

from support.bpf_object import BpfObject
from support.harness import BUILD, ROOT

# From include/uapi/linux/bpf.h. RHEL 9.0 ends with bpf_sys_close(), and 5.15 has seven more.
LAST_HELPER, TASK_PT_REGS, LOOP = 168, 175, 181

# Programs that are loaded only where the kernel has their helper.
OPTIONAL = {
    "sampler": {"stacktap_scan": {191}},  # bpf_copy_from_user_task()
    "symbols": {"stacktap_find": {179}},  # bpf_kallsyms_lookup_name()
}


def too_new(path, last_helper=LAST_HELPER):
    program = BpfObject(path)
    found = {name: program.helpers(name, last_helper) for name in program.starts}
    found = {name: {n for n in helpers if n > last_helper} for name, helpers in found.items()}
    return {name: helpers for name, helpers in found.items() if helpers}


@pytest.mark.parametrize("source", sorted(ROOT.glob("bpf/*.bpf.c")), ids=lambda path: path.name)
def test_recent_helpers_are_guarded(source):
    """If this fails, call the helper through a wrapper in vmlinux/helpers.h."""
    found = too_new(BUILD / "bpf" / source.with_suffix(".o").name)
    assert found == OPTIONAL.get(source.name.partition(".")[0], {})


MISTAKES = """
#include "bpf/common.bpf.h"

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


def test_the_check_finds_each_kind_of_mistake(tmp_path):
    path = tmp_path / "mistakes.o"
    flags = ["-target", "bpf", "-mcpu=v3", "-ffreestanding", "-O2", "-g", "-D__TARGET_ARCH_x86"]
    folders = [f"-I{ROOT}", "-idirafter", f"/usr/include/{sysconfig.get_config_var('MULTIARCH')}"]
    command = ["clang", *flags, *folders, "-xc", "-c", "-", "-o", path]
    subprocess.run(command, input=MISTAKES, text=True, check=True)
    always = ["unguarded", "through_a_static_function", "guarded_the_wrong_way"]

    assert too_new(path) == {name: {LOOP} for name in always}
    assert too_new(path, TASK_PT_REGS).keys() == {*always, "guarded_by_another_helper"}
    assert BpfObject(path).helpers("guarded", LOOP) == {LOOP, TASK_PT_REGS}
