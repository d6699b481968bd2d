/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * The steps through an Erlang process's stack, for bpf/runtime/stepper.bpf.h.
 *
 * A scheduler thread has a C stack, on which its loop keeps a block of registers. The Erlang
 * process that it runs has a stack in its own heap, and C functions that it calls run on the C
 * stack again:
 *
 *	C functions  ->  the Erlang stack, up to normal_exit  ->  the C stack above the block
 *
 * Erlang frames have no pointers to each other. But every other word in them is a term, whose
 * lowest two bits are never both 0, so a step searches for the next word that is no term.
 *
 * A dirty scheduler runs no generated code. Its loop is in C, and calls NIFs for a process that it
 * has taken over. Those calls are junctions, at which the walk takes that process's stack.
 */
#pragma once

#include "bpf/runtime/beam/beam.h"
#include "bpf/runtime/jit_step.h"

/* In an Erlang process: the tops of its heap and its stack, while C code may look at those. */
#define PROCESS_HEAP  80
#define PROCESS_STACK 88

/* A process begins with its id, whose lowest four bits are these. */
#define PID_TAG 3

/* The registers that keep a junction's state. No frame but a leaf has a use for them. */
enum {
	KEPT_PC,
	KEPT_STACK,
	KEPT_KNOWN
};

/* The loop's return address lies in this range above the register for the block. */
#define MIN_BLOCK_SIZE (16384 + 8)
#define MAX_BLOCK_SIZE (16384 + 640)

/* From that return address to ->after_loop. */
#define MAX_DISTANCE_AFTER_LOOP 48

/* A saved frame pointer, as under +JPperf, leads no further than this. Code is never so near. */
#define MAX_ERLANG_FRAME    16384
#define LOWEST_CODE_ADDRESS 0x10000

/* A step that finds nothing in so many words is hidden, and the next goes on. */
#define WORDS_PER_STEP 32

/* Where the walk goes on from the first frame of generated code. */
struct beam_entry {
	uint64_t stack;	 /* past any slots that the function has yet to fill */
	uint64_t caller; /* if it is not on that stack; or else 0 */
};

/* The includer defines this, as unwind_read() or better. */
static inline bool beam_read_stack(const struct unwind_state *state, const void *memory,
				   uint64_t address, uint64_t *word);

static inline bool beam_is_fragment(const struct beam *beam, uint64_t address)
{
	return address - beam->fragments < beam->fragments_size;
}

static inline bool beam_is_far(uint64_t word, uint64_t slot)
{
	return word >= LOWEST_CODE_ADDRESS && word - slot >= MAX_ERLANG_FRAME;
}

/*
 * These define beam_enter(), which finds that place, and beam_return_to_c(), which leaves the loop.
 */
#if ABI_FRAME_RECORD_IS_TOP /* which only x86-64 has */
#include "bpf/runtime/beam/beam_x86_64.h"
#else
#include "bpf/runtime/beam/beam_arm64.h"
#endif

/* The loop has the process in a register that calls preserve. Returns its stack, or 0. */
static inline uint64_t beam_find_dirty_stack(const struct unwind_state *state, const void *memory)
{
	for (unsigned int i = 0; i < ABI_SAVED_REGS; i++) {
		uint64_t process = unwind_value(state, memory, abi_saved_reg(i)), tops[2];

		if (process % sizeof(process) || runtime_read_word(memory, process) % 16 != PID_TAG)
			continue;
		runtime_read(memory, tops, sizeof(tops), process + PROCESS_HEAP);
		if (tops[0] && tops[0] <= tops[1] && (tops[0] | tops[1]) % sizeof(*tops) == 0)
			return tops[1];
	}
	return 0;
}

/* The walk goes on as if it were in a fragment, in the middle of the Erlang stack. */
static inline void beam_enter_junction(const struct beam *beam, struct unwind_state *state,
				       const void *memory)
{
	uint64_t stack = beam_find_dirty_stack(state, memory);

	state->regs[KEPT_PC] = state->pc;
	state->regs[KEPT_STACK] = state->regs[BEAM_STACK];
	state->regs[KEPT_KNOWN] = state->known;
	state->regs[BEAM_STACK] = stack;
	state->known = 1U << BEAM_REGISTERS | 1U << ABI_SP;
	state->pc = beam->normal_exit - 1;
	state->junction = JUNCTION_ENTERED;
}

static inline enum stack_status beam_leave_junction(struct unwind_state *state)
{
	state->pc = state->regs[KEPT_PC];
	state->regs[BEAM_STACK] = state->regs[KEPT_STACK];
	state->known = state->regs[KEPT_KNOWN];
	state->junction = JUNCTION_PASSED;
	return STACK_UNFINISHED;
}

/* Returns @otherwise if the C stack cannot be read, as in a snapshot of the Erlang stack. */
static inline enum stack_status beam_leave_loop(const struct beam *beam, struct unwind_state *state,
						const void *memory, enum stack_status otherwise)
{
	if (state->junction == JUNCTION_ENTERED)
		return beam_leave_junction(state);

	uint64_t block = unwind_value(state, memory, BEAM_REGISTERS);

	for (uint64_t offset = MIN_BLOCK_SIZE; offset < MAX_BLOCK_SIZE;
	     offset += 2 * sizeof(offset)) {
		uint64_t to = abi_code_address(unwind_word(state, memory, block + offset),
					       state->stack_top);

		if (beam->after_loop - to < MAX_DISTANCE_AFTER_LOOP)
			return beam_return_to_c(state, block + offset, to);
	}
	return otherwise;
}

#define STACK_ENDS 1

/*
 * Moves *@stack past the next return address and gives that. Gives 0 if there is none so soon, and
 * STACK_ENDS if there is no more to read. As in Erlang's own backtrace, a call that repeats counts
 * once.
 */
static inline uint64_t beam_search(const struct beam *beam, const struct unwind_state *state,
				   const void *memory, uint64_t *stack)
{
	for (int i = 0; i < WORDS_PER_STEP; i++) {
		uint64_t slot = *stack, word;

		if (!beam_read_stack(state, memory, slot, &word))
			return STACK_ENDS;
		*stack += sizeof(word);
		if (word % 4 || !beam_is_far(word, slot) ||
		    (word == state->pc && !state->pc_is_exact))
			continue;
		return word == beam->normal_exit || (!beam_is_fragment(beam, word) &&
						     follows_call(memory, word)) ?
			       word :
			       0;
	}
	return 0;
}

static inline bool runtime_step(const struct runtime_facts *facts, struct unwind_state *state,
				const void *memory, struct runtime_step *step)
{
	const struct beam *beam = beam_of(facts);
	const uint64_t address = unwind_address(state);
	struct beam_entry entry = { .stack = state->regs[BEAM_STACK] };

	if (state->junction == JUNCTION_HERE) {
		beam_enter_junction(beam, state, memory);
		*step = (struct runtime_step){ .status = STACK_UNFINISHED, .is_hidden = true };
		return true;
	}
	if (!state->is_generated || !(state->known >> BEAM_REGISTERS & 1) ||
	    state->junction == JUNCTION_PASSED)
		return false;
	step->is_hidden = beam_is_fragment(beam, address);
	if (address - beam->loop < beam->loop_size) {
		step->status = beam_leave_loop(beam, state, memory, STACK_INCOMPLETE);
		return true;
	}

	/*
	 * From the first step on, the walk forgets the process, and that shows that it is under
	 * way.
	 */
	if (state->known >> BEAM_PROCESS & 1)
		entry = beam_enter(beam, state, memory);
	state->known &= 1U << BEAM_REGISTERS | 1U << ABI_SP;

	uint64_t to = entry.caller;

	if (!to || (beam_is_fragment(beam, to) && to != beam->normal_exit))
		to = beam_search(beam, state, memory, &entry.stack);
	state->regs[BEAM_STACK] = entry.stack;
	step->status = STACK_UNFINISHED;
	step->is_hidden |= !to;
	if (!step->is_hidden)
		step->frame = (struct runtime_frame){ address, beam_stamp(beam, memory, address) };
	if (to == STACK_ENDS) {
		/* A gap needs a frame to follow. */
		if (step->is_hidden)
			step->frame = STUB_FRAME;
		step->is_hidden = false;
		state->is_guess = true;
		step->status = beam_leave_loop(beam, state, memory, STACK_INCOMPLETE);
	} else if (to == beam->normal_exit) {
		step->status = beam_leave_loop(beam, state, memory, STACK_WHOLE);
	} else if (to) {
		state->pc = to;
		state->pc_is_exact = false;
	}
	return true;
}
