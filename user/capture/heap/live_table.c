// SPDX-License-Identifier: BSD-2-Clause
#include "user/capture/heap/live_table.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>

#include "base/log.h"
#include "bpf/shared/heap_records.h"

#include "bpf/sampler.skel.h"

#define BATCH 256

static int add_block(struct sampler_bpf *bpf, const struct living *living,
		     const struct block_key *key, const struct live_block *found,
		     block_list *blocks)
{
	struct block_in_use block = {
		found->site, found->bytes, (double)found->bytes / (double)found->size,
		.is_late = (int64_t)(found->generation - living->generation) >= 0
	};

	if (!block.is_late && hashmap_find(living->detached, key->owner))
		block.fate = FATE_DETACHED;
	else if (!block.is_late && !hashmap_find(living->owners, key->owner))
		block.fate = FATE_EXITED;
	if (block.fate != FATE_LIVE &&
	    !bpf_map_delete_elem(bpf_map__fd(bpf->maps.live_blocks), key)) {
		__atomic_fetch_sub(&bpf->bss->held_blocks, 1, __ATOMIC_RELAXED);
		__atomic_fetch_sub(&bpf->bss->held_bytes, found->bytes, __ATOMIC_RELAXED);
	}
	return vector_push(blocks, block);
}

int live_table_read(struct sampler_bpf *bpf, const struct living *living, block_list *blocks)
{
	struct block_key keys[BATCH];
	struct live_block found[BATCH];
	uint32_t position = 0;
	int err = 0;

	for (int status = 0; !err && status != -ENOENT;) {
		uint32_t count = BATCH;

		status = bpf_map_lookup_batch(bpf_map__fd(bpf->maps.live_blocks), &position,
					      &position, keys, found, &count, NULL);
		if (status && status != -ENOENT)
			return log_error(status, "cannot read the blocks that are in use: %m");
		for (uint32_t i = 0; !err && i < count; i++)
			err = add_block(bpf, living, &keys[i], &found[i], blocks);
	}
	return err;
}

bool live_table_is_filling(const struct sampler_bpf *bpf, size_t blocks)
{
	size_t eighth = bpf->rodata_config->config.max_blocks / 8 + 1;

	return bpf->bss->held_blocks > MAX(3 * eighth, blocks + eighth);
}
