/* SPDX-License-Identifier: BSD-2-Clause */
/* The kernel's table of sampled blocks that are in use (bpf/heap/live.bpf.h), from user space. */
#pragma once

#include "user/capture/heap/in_use.h"

struct sampler_bpf;

/* Whose blocks are still in use. All that a reading asks of it is from before the table is read. */
struct living {
	uint64_t generation;		/* the blocks of earlier ones are older than ->owners */
	const struct hashmap *owners;	/* that have a task */
	const struct hashmap *detached; /* whose frees are no longer seen */
};

/* Lists all blocks, and deletes those that are not live. Failures are reported. */
int live_table_read(struct sampler_bpf *bpf, const struct living *living, block_list *blocks);

/* Whether a reading may make room: the table is filling, and has grown since it had @blocks. */
bool live_table_is_filling(const struct sampler_bpf *bpf, size_t blocks);
