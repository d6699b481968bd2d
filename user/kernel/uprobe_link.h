/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * If the kernel has uprobe_multi, all probes of a file share one link, which is called "bulk" here.
 * Otherwise each probe is a perf event, and removing one of those takes tens of milliseconds.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* BPF_TRACE_UPROBE_MULTI came in 6.6, after our headers. A program has to be loaded with it. */
#define ATTACH_IN_BULK ((enum bpf_attach_type)48)

struct bulk_probes {
	const char *path;
	const uint64_t *offsets;
	const uint64_t *semaphores, *cookies; /* each may be NULL */
	uint32_t count;
	uint32_t pid; /* 0 for every process that maps the file */
};

bool uprobes_can_be_bulk(void);

/* Returns the link's descriptor, or a negative errno. */
int uprobes_link_in_bulk(int program, const struct bulk_probes *probes);
