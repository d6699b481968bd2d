/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Which of the plan's probes has been hit. */
#pragma once

#include "bpf/lib/common.bpf.h"
#include "bpf/shared/probe_site.h"
#include "vmlinux/uprobes.h"

/* To indexes in the plan. The loader fills it only if the kernel has no cookies. */
DEFINE_MAP(probe_sites, HASH, struct probe_site, uint32_t, SIZED_BY_LOADER, 0);

/* The probe's index in the plan, or UINT32_MAX. */
static __always_inline uint32_t probe_index(void *context)
{
	if (HAS_HELPER(get_attach_cookie))
		return bpf_get_attach_cookie(context);

	struct task_struct___uprobes *task = (void *)bpf_get_current_task();
	struct uprobe_dispatch_data *hit = (void *)BPF_CORE_READ(task, utask, vaddr);
	struct probe_site site = { .offset = BPF_CORE_READ(hit, tu, offset) };

	bpf_probe_read_kernel_str(site.path, sizeof(site.path), BPF_CORE_READ(hit, tu, filename));

	const uint32_t *index = bpf_map_lookup_elem(&probe_sites, &site);

	return index ? *index : UINT32_MAX;
}
