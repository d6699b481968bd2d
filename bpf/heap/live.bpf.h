/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * The table of sampled blocks that are still in use. It is kept in the kernel, so a free needs no
 * record, and can never be lost. User space reads the table at each cut.
 *
 * Once the table is half full, it keeps a small block only by chance, and that block then stands
 * for all those that were not kept. "Small" is a fixed part of all the bytes in the table. The
 * second half therefore has room for millions of times the bytes of the first, and the totals stay
 * right.
 */
#pragma once

#include "bpf/core/maps.bpf.h"

/* The bytes grow e times for each this part of the table. */
#define COARSE_PARTS 32

DEFINE_MAP(live_blocks, HASH, struct block_key, struct live_block, SIZED_BY_LOADER, 0);

/* Of what the table has. The loader subtracts the blocks that it deletes. */
uint64_t held_blocks, held_bytes;

static inline uint64_t owner_of(struct task_struct *task)
{
	uint64_t hash = hash_word(BPF_CORE_READ(task, group_leader, start_time),
				  BPF_CORE_READ(task, self_exec_id));

	return hash_word(hash, BPF_CORE_READ(task, tgid)) >> 1;
}

/* Returns @bytes if that is at least @least. Otherwise it is @least or 0, and @bytes on average. */
static inline uint64_t round_by_chance(uint64_t bytes, uint64_t least)
{
	if (bytes >= least)
		return bytes;

	uint64_t random = (uint64_t)bpf_get_prandom_u32() << 32 | bpf_get_prandom_u32();

	return random % least < bytes ? least : 0;
}

GLOBAL int forget_block(uint64_t address)
{
	struct block_key key = { owner_of((void *)bpf_get_current_task()), address };
	const struct live_block *block = bpf_map_lookup_elem(&live_blocks, &key);
	uint64_t bytes = block ? block->bytes : 0;

	if (block && !bpf_map_delete_elem(&live_blocks, &key)) {
		__sync_fetch_and_add(&held_blocks, -1);
		__sync_fetch_and_add(&held_bytes, -bytes);
	}
	return 0;
}

/* For a sample that has been recorded. */
GLOBAL int keep_block(struct sample *sample)
{
	if (!sample || !sample->allocation.address)
		return 0;

	struct block_key key = { owner_of((void *)sample->subject), sample->allocation.address };
	uint64_t least = held_blocks < config.max_blocks / 2 ?
				 0 :
				 held_bytes / (config.max_blocks / COARSE_PARTS + 1);
	struct live_block block = { key_id(&sample->key), sample->allocation.size,
				    round_by_chance(sample->allocation.bytes, least),
				    sample->generation };

	if (block.bytes && !bpf_map_update_elem(&live_blocks, &key, &block, BPF_NOEXIST)) {
		__sync_fetch_and_add(&held_blocks, 1);
		__sync_fetch_and_add(&held_bytes, block.bytes);
	}
	return 0;
}
