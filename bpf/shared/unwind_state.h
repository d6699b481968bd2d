/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* A stack walk in progress, and the ways in which it can end. */
#pragma once

#include "bpf/shared/abi.h"

#define MAX_USER_FRAMES 1024

enum stack_status {
	STACK_WHOLE,	  /* reaches the entry of the program, the loader or the thread */
	STACK_TRUNCATED,  /* deeper than the limit */
	STACK_INCOMPLETE, /* the walk could not go on */
	STACK_STATUSES,
	STACK_DROPPED = STACK_STATUSES, /* the ring or the counts map had no room for it */
	COUNTED_STATUSES,
	STACK_UNFINISHED = COUNTED_STATUSES, /* the walk is still under way */
};

/*
 * A junction is a call in a runtime's C code that works for frames on another stack, though no
 * generated code has called it. The runtime's stepper adds those frames, and comes back there.
 */
enum junction {
	JUNCTION_NONE,
	JUNCTION_HERE,
	JUNCTION_ENTERED, /* the stepper sets this one and the next */
	JUNCTION_PASSED,
};

struct unwind_state {
	uint64_t pc;
	uint64_t regs[ABI_REGS];

	/*
	 * Bit masks of regs[]. For a spilled register, regs[] has the address at which it was
	 * saved. Few are ever needed, so most steps read only one word: the return address.
	 */
	uint32_t known, spilled;

	/* The main thread's sp at exec. Arguments and environment follow, and are never read. */
	uint64_t stack_top, environment_end;

	bool pc_is_exact;    /* interrupted there, as opposed to a return address */
	bool is_guess;	     /* the last step followed a frame pointer that nothing vouched for */
	bool is_in_doubt;    /* the last step counts only if the pc follows a call */
	bool leaf_has_frame; /* the exact pc is known to be in no prologue or epilogue */
	bool is_generated;   /* the code at the pc is in no file, or has RULE_GENERATED */
	bool is_in_data;     /* the pc is not executable, as when a JIT is writing its code */
	uint8_t junction;

	/*
	 * The kernel has already walked the frame pointers. The "stack" is its list of addresses,
	 * stack_top bytes at address 0.
	 */
	bool in_chain, chain_is_cut;
};

/* An address inside the current instruction, which for a caller is the call. */
static inline uint64_t unwind_address(const struct unwind_state *state)
{
	return state->pc - !state->pc_is_exact;
}
