/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Compiles a runtime's steps natively. Include this and then the runtime's step header, and give
 * the steps a struct process_memory as their memory.
 */
#pragma once

#include <string.h>

#include "bpf/shared/runtime_step.h"
#include "bpf/shared/unwind_step.h"
#include "user/runtime/process_memory.h"
#include "user/unwind/unwinder.h"

static inline bool runtime_read(const void *memory, void *to, uint64_t size, uint64_t address)
{
	return process_memory_read(memory, to, size, address);
}

static inline uint32_t runtime_read_string(const void *memory, char *to, uint32_t size,
					   uint64_t address)
{
	process_memory_string(memory, to, size, address);
	return strlen(to);
}

static inline bool unwind_memory_read(const void *memory, uint64_t address, uint64_t *value)
{
	return snapshot_read(((const struct process_memory *)memory)->snapshot, address, value);
}
