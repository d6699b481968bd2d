/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Finishes the walks that the kernel could not, from a copy of the stack. It builds the tables
 * that it lacks on the way, and so teaches the kernel to finish such walks itself.
 */
#pragma once

#include "bpf/shared/records.h"
#include "user/unwind/arena.h"

/* What the unwinder needs to know about the sampled process. */
struct unwind_process {
	void *context;

	/* The frame at @address, or 0 if there is no code there. */
	uint64_t (*locate)(void *context, uint64_t address);

	/* As describe_chunk(), for the chunk at @offset in @file. */
	int (*describe)(void *context, uint32_t file, uint64_t offset, struct rows *rows);
};

struct user_stack {
	uint64_t frames[MAX_USER_FRAMES];
	uint32_t depth;
	enum stack_status status;
};

/* Adds the rest of the frames to @stack and sets its status. Returns 0 or -ENOMEM. */
int unwinder_finish(struct arena *arena, const struct snapshot_record *snapshot,
		    const struct unwind_process *process, struct user_stack *stack);
