/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * The layout of a Go function's stack frame. Go's table has only the stack deltas. Whether and when
 * the frame pointer is saved differs between versions and kinds of function, so it is read from the
 * instructions of the prologue.
 */
#pragma once

#include "base/elf/go_table.h"
#include "bpf/shared/unwind_table.h"

/* Offsets count from the start of the function. */
struct go_frame {
	int32_t size;	   /* the first stack delta that is not 0, if there is one */
	bool is_standard;  /* the prologue is one that Go's assembler adds */
	uint32_t fp_saved; /* from this offset on, the caller's frame pointer is in its slot */
	uint32_t fp_set;   /* from this one on, the frame pointer points at that slot */
	uint32_t fp_early; /* it is the caller's again for so many bytes before the delta is 0 */
};

struct go_frame go_frame_read(const struct elf_file *elf, const struct go_function *function,
			      const go_runs *deltas);

/* The rule at @offset, where the stack delta is @delta. */
struct unwind_rule go_frame_rule_by_sp(const struct go_frame *frame, uint32_t offset,
				       int32_t delta);

/* The rule for wherever sp is on another stack, given a function that leaves fp alone. */
struct unwind_rule go_frame_rule_by_fp(const struct go_frame *frame);

/* Whether @code, a whole function, gives fp to the new stack too before it calls anything there. */
bool go_code_switches_fp(const uint8_t *code, size_t size);

/* Whether the instruction at @code is a tail call, for which the frame was given up by hand. */
bool go_code_is_tail_call(const uint8_t *code, size_t size);

/* Instructions start at multiples of this. */
uint32_t go_code_alignment(void);
