/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Unwind tables, which user space writes and both unwinders read.
 *
 * A table covers one 64 KiB chunk of one file. It is a run of 32-byte cells in the arena: first
 * its rows, sorted, then the distinct rules that they refer to. A row applies from its offset to
 * the next row's, and the first is at offset 0.
 */
#pragma once

#include "bpf/shared/abi.h"

/*
 * A frame is a file id and an offset in that file, so it is the same in every process. Code that
 * is in no file has FRAME_ANONYMOUS and its address instead. No frame is 0.
 *
 * In a stack, a frame also has FRAME_GUESSED if the step to its caller followed a frame pointer
 * that nothing vouched for. That pointer may be an outer function's, and then callers are skipped.
 * An anonymous frame has FRAME_UNBUILT if it was interrupted in what may be a prologue or an
 * epilogue. Nothing can vouch for such a step.
 */
#define FRAME_OFFSET_BITS 40
#define FRAME_MAX_OFFSET  ((UINT64_C(1) << FRAME_OFFSET_BITS) - 1)
#define FRAME_ANONYMOUS	  (UINT64_C(1) << 63)
#define FRAME_GUESSED	  (UINT64_C(1) << 62)
#define FRAME_UNBUILT	  (UINT64_C(1) << 60)
#define FRAME_MAX_FILE	  ((1U << (62 - FRAME_OFFSET_BITS)) - 1)

/* Code that the kernel supplies has fixed file ids. */
#define FILE_VDSO   1
#define FILE_VDSO32 2

static inline uint64_t frame_in_file(uint32_t file, uint64_t offset)
{
	return (uint64_t)file << FRAME_OFFSET_BITS | (offset & FRAME_MAX_OFFSET);
}

static inline uint32_t frame_file(uint64_t frame)
{
	return (frame & ~FRAME_GUESSED) >> FRAME_OFFSET_BITS;
}

static inline uint64_t frame_offset(uint64_t frame)
{
	return frame & FRAME_MAX_OFFSET;
}

#define CHUNK_BITS 16
#define CHUNK_SIZE (UINT64_C(1) << CHUNK_BITS)

/* The key of the table that covers @frame. */
static inline uint64_t frame_chunk(uint64_t frame)
{
	return frame >> CHUNK_BITS;
}

/* The key of a table that stands for all chunks of the frame's file that have none of their own. */
static inline uint64_t frame_any_chunk(uint64_t frame)
{
	return frame_chunk(frame | FRAME_MAX_OFFSET);
}

/*
 * With this in its offset, a frame leads to a second table for its chunk. That one has
 * RULE_UNSUPPORTED at every byte that cannot be the last of a call, and is built only for chunks to
 * which a step in doubt returns. A snapshot has no copy of the code, so a walk cannot look there.
 */
#define FRAME_CALL_SITES (UINT64_C(1) << (FRAME_OFFSET_BITS - 1))

/*
 * With this in its offset, a frame is only the innermost function at its address. Go's own stacks
 * have such a frame for each inlined call.
 */
#define FRAME_INNERMOST (UINT64_C(1) << (FRAME_OFFSET_BITS - 2))

enum rule_kind {
	RULE_FRAME_POINTER, /* this code has no unwind data */
	RULE_CFA,	    /* the fields below apply */
	RULE_SIGNAL,	    /* the trampoline that a signal handler returns to */
	RULE_GO_GROWTH,	    /* Go's morestack, on the thread's own stack */
	RULE_ENTRY,	    /* the outermost frame of a program or thread */
	RULE_FIBER_ROOT,    /* the same for a fiber; like a trampoline, it has made no call */
	RULE_UNSUPPORTED,   /* described, in a way that a rule cannot hold */
};

enum rule_flag {
	RULE_CFA_INDIRECT = 1, /* CFA = *(register + cfa_offset) + cfa_addend */
	RULE_RA_IN_REGISTER = 2,
	RULE_SAVED_FROM_FP = 4, /* save_offset counts from the frame pointer, not the CFA */

	/* For Go. unwind_step.h has the details. */
	RULE_CFA_BY_GO_DEPTH = 8,
	RULE_CFA_BY_GO_THREAD = 16,
	RULE_RA_IS_EXACT = 32, /* a signal handler faked the call */

	/* The frame pointer is known to point at this function's saved fp and return address. */
	RULE_OWNS_FP = 64,
	RULE_OWNS_FP_IN_CALLS = 128, /* this may be an epilogue, but then it is not a call */

	/* Only with RULE_FRAME_POINTER: the code is in a runtime's file, and may be generated. */
	RULE_GENERATED = RULE_CFA_INDIRECT,
};

/* What few rules need. An ordinary step tests them all at once. */
enum rule_extra {
	/* The step counts only if it arrives just after a call. See FRAME_CALL_SITES. */
	EXTRA_CHECK = 1,
	EXTRA_GUESS = 2, /* even then, its frame gets FRAME_GUESSED */

	/* For code that has switched stacks. */
	EXTRA_SECOND_LOAD = 4, /* CFA = *(*(register + cfa_offset) + 8 * cfa_link) + cfa_addend */
	EXTRA_SP_IS_SAVED = 8, /* the caller's sp is not the CFA, but the word there */

	EXTRA_INDEXED = 16,  /* the first load adds 8 times the register that cfa_link names */
	EXTRA_JUNCTION = 32, /* see enum junction */
};

/* In place of a slot number. */
#define SAVED_UNCHANGED (-128)
#define SAVED_NOWHERE	(-127)

/* How to find the caller. The CFA is the value that sp had just before the call. */
struct unwind_rule {
	uint8_t kind, flags;
	uint8_t cfa_reg;
	union {
		uint8_t ra_reg;
		int8_t cfa_link;
	};
	int32_t cfa_offset, cfa_addend;
	int32_t ra_offset; /* from the CFA */
	int32_t save_offset;
	int8_t saved[11]; /* by abi_saved_reg() index, in words from save_offset */
	uint8_t extras;
};

struct unwind_row {
	uint16_t offset; /* in the chunk */
	uint16_t rule;	 /* in cells from the start of the table */
};

#define ROWS_PER_CELL 8

union unwind_cell {
	struct unwind_row rows[ROWS_PER_CELL];
	struct unwind_rule rule;
};

struct unwind_table {
	uint32_t first_cell, rows;
};

/* An arena that grows is in this many maps of one size. */
#define ARENA_PIECES 4
