/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Finishes the walks that the kernel could not, from a copy of the stack. The tables that it needs
 * on the way also let the kernel finish such walks itself from then on.
 */
#pragma once

#include "bpf/shared/runtime_records.h"
#include "user/unwind/arena.h"

/* What the unwinder needs to know about the sampled process. */
struct unwind_process {
	void *context;

	/* The frame at @address, or 0 if there is no code there. */
	uint64_t (*locate)(void *context, uint64_t address);

	/* Whether the table of call sites for @frame is ready. If it is not, the walk stops. */
	bool (*has_table)(void *context, uint64_t frame);

	/* As describe_chunk(), for the chunk at @offset in @file. */
	int (*describe)(void *context, uint32_t file, uint64_t offset, struct rows *rows);

	/* Whether the walk is to stop at a frame that has no unwind data. It may be NULL. */
	bool (*has_stepper)(void *context, bool is_generated);
};

/* A walk, which can stop and go on later. */
struct user_stack {
	struct unwind_state state;
	enum stack_status status;
	uint32_t depth, words; /* a runtime's frame takes two words */
	uint64_t frames[MAX_STACK_WORDS];
};

/* Sets @stack to the @count words of an earlier walk, which had come as far as @state. */
void user_stack_start(struct user_stack *stack, const struct unwind_state *state,
		      const uint64_t *words, size_t count);

/* Adds the frames in @count words, as far as there is room. Returns whether all have fitted. */
bool user_stack_append(struct user_stack *stack, const uint64_t *words, size_t count);

/*
 * Adds the rest of the frames to @stack and sets its status. That stays STACK_UNFINISHED only if
 * ->has_table() or ->has_stepper() stops the walk. Returns 0 or -ENOMEM.
 */
int unwinder_finish(struct arena *arena, const struct snapshot_record *snapshot,
		    const struct unwind_process *process, struct user_stack *stack);

/* Reads a word of the stack. Returns false if the snapshot does not have it. */
bool snapshot_read(const struct snapshot_record *snapshot, uint64_t address, uint64_t *value);
