// SPDX-License-Identifier: BSD-2-Clause
#include "user/kernel/uprobe_link.h"

#include <bpf/bpf.h>
#include <sys/syscall.h>

#include "base/util.h"

/* The part of union bpf_attr for such a link. */
struct bulk_link {
	uint32_t program_fd, target_fd, attach_type, flags;
	uint64_t path, offsets, semaphores, cookies;
	uint32_t count, uprobe_flags, pid, padding;
};

int uprobes_link_in_bulk(int program, const struct bulk_probes *probes)
{
	struct bulk_link link = {
		.program_fd = program,
		.attach_type = ATTACH_IN_BULK,
		.path = (uintptr_t)probes->path,
		.offsets = (uintptr_t)probes->offsets,
		.semaphores = (uintptr_t)probes->semaphores,
		.cookies = (uintptr_t)probes->cookies,
		.count = probes->count,
		.pid = probes->pid,
	};
	int fd = (int)syscall(SYS_bpf, BPF_LINK_CREATE, &link, sizeof(link));

	return fd < 0 ? -errno : fd;
}

bool uprobes_can_be_bulk(void)
{
	static const struct bpf_insn return_0[] = { { .code = BPF_ALU64 | BPF_MOV | BPF_K },
						    { .code = BPF_JMP | BPF_EXIT } };
	struct bpf_prog_load_opts options = { .sz = sizeof(options),
					      .expected_attach_type = ATTACH_IN_BULK };
	AUTO_CLOSE int program = bpf_prog_load(BPF_PROG_TYPE_KPROBE, NULL, "Dual BSD/GPL", return_0,
					       ARRAY_SIZE(return_0), &options);
	struct bulk_probes folder = { "/", &(const uint64_t){ 0 }, .count = 1 }, negative = folder;

	/* The variable lets tests use single probes on any kernel. */
	if (program < 0 || getenv("STACKTAP_SINGLE_UPROBES"))
		return false;

	/*
	 * A kernel with uprobe_multi rejects a folder with EBADF. Its first versions applied a pid
	 * to one thread only. The fix for that also began to reject a negative pid, so the second
	 * call detects it.
	 */
	negative.pid = UINT32_MAX;
	return uprobes_link_in_bulk(program, &folder) == -EBADF &&
	       uprobes_link_in_bulk(program, &negative) == -EINVAL;
}
