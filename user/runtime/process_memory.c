// SPDX-License-Identifier: BSD-2-Clause
#include "user/runtime/process_memory.h"

#include <string.h>

#include "base/util.h"
#include "user/unwind/unwinder.h"

void process_memory_forget(const struct process_memory *memory)
{
	for (size_t i = 0; memory->cache && i < ARRAY_SIZE(memory->cache->blocks); i++)
		memory->cache->blocks[i].end = 0;
}

/* Fails for a read that does not lie within one block. */
static bool read_cached(const struct process_memory *memory, void *to, size_t size,
			uint64_t address)
{
	struct cached_block *blocks = memory->cache->blocks;
	const size_t block_size = sizeof(blocks->bytes), offset = address % block_size;
	struct cached_block *block =
		&blocks[address / block_size % ARRAY_SIZE(memory->cache->blocks)];
	uint64_t start = address - offset, end = start + block_size;

	if (size > block_size - offset || !end)
		return false;
	if (block->end != end) {
		block->end = 0;
		if (pread(memory->fd, block->bytes, block_size, (off_t)start) !=
		    (ssize_t)block_size)
			return false;
		block->end = end;
	}
	memcpy(to, block->bytes + offset, size);
	return true;
}

bool process_memory_read(const struct process_memory *memory, void *to, size_t size,
			 uint64_t address)
{
	if (!size || (memory->cache && read_cached(memory, to, size, address)) ||
	    pread(memory->fd, to, size, (off_t)address) == (ssize_t)size)
		return true;
	memset(to, 0, size);
	return false;
}

bool process_memory_has(const struct process_memory *memory, uint64_t address)
{
	return process_memory_read(UNCACHED(memory), &(char){ 0 }, 1, address);
}

uint64_t process_memory_number(const struct process_memory *memory, uint64_t address, size_t size)
{
	uint64_t number = 0;

	process_memory_read(memory, &number, MIN(size, sizeof(number)), address);
	return number;
}

uint64_t process_memory_word(const struct process_memory *memory, uint64_t address)
{
	return process_memory_number(memory, address, sizeof(uint64_t));
}

/* A read that runs into a page that is not mapped gives what came before it. */
void process_memory_string(const struct process_memory *memory, char *to, size_t size,
			   uint64_t address)
{
	ssize_t length = memory->cache && read_cached(memory, to, size - 1, address) ?
				 (ssize_t)size - 1 :
				 pread(memory->fd, to, size - 1, (off_t)address);

	to[MAX(length, 0)] = '\0';
}

bool process_memory_has_stayed(const struct process_memory *memory, uint64_t start, uint64_t end)
{
	uint64_t copied;

	process_memory_forget(memory);
	for (uint64_t at = start; at < end && snapshot_read(memory->snapshot, at, &copied);
	     at += sizeof(copied))
		if (process_memory_word(memory, at) != copied)
			return false;
	return true;
}
