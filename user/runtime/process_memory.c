// SPDX-License-Identifier: BSD-2-Clause
#include "user/runtime/process_memory.h"

#include <string.h>

#include "base/util.h"

bool process_memory_read(const struct process_memory *memory, void *to, size_t size,
			 uint64_t address)
{
	if (pread(memory->fd, to, size, (off_t)address) == (ssize_t)size)
		return true;
	memset(to, 0, size);
	return false;
}

uint64_t process_memory_word(const struct process_memory *memory, uint64_t address)
{
	uint64_t word;

	process_memory_read(memory, &word, sizeof(word), address);
	return word;
}

/* A read that runs into a page that is not mapped gives what came before it. */
void process_memory_string(const struct process_memory *memory, char *to, size_t size,
			   uint64_t address)
{
	ssize_t length = pread(memory->fd, to, size - 1, (off_t)address);

	to[MAX(length, 0)] = '\0';
}
