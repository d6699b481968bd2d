/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * BEAM's registers and instructions on x86-64, where Erlang code has its own stack in rsp.
 * beam_step.h says what each function is for.
 */
#pragma once

#define BEAM_REGISTERS 3 /* rbx */
#define BEAM_STACK     ABI_SP
#define BEAM_PROCESS   13

/* The C stack ends this far below the registers' block, or less. */
#define MAX_REGISTERS_BIAS 256

/* Instructions, or their first bytes, as little-endian numbers. */
#define MOV_RBP_TO_RSP	0xec8948
#define MOV_STOP_TO_RSP 0x58658b49
#define SUB_RSP		0xec8348
#define ADD_RSP		0xc48348

#define SEARCHED_BYTES 64

/* Before a call to C, the code has put rsp in rbp or in the process. What follows shows which. */
static inline uint64_t find_saved_stack(const struct unwind_state *state, const void *memory)
{
	uint64_t code = 0;

	for (uint64_t i = 0; i < SEARCHED_BYTES; i++, code >>= 8) {
		if (i % 4 == 0)
			code = runtime_read_word(memory, state->pc + i);
		if ((code & 0xffffff) == MOV_RBP_TO_RSP)
			return unwind_value(state, memory, ABI_FP);
		if ((uint32_t)code == MOV_STOP_TO_RSP)
			return runtime_read_word(memory, unwind_value(state, memory, BEAM_PROCESS) +
								 PROCESS_STACK);
	}
	return 0;
}

static inline uint64_t fresh_frame_size(const void *memory, uint64_t pc)
{
	uint64_t code = 0;

	for (uint64_t i = 0; i < SEARCHED_BYTES; i++, code <<= 8) {
		if (i % 4 == 0)
			code = runtime_read_word(memory, pc - i - sizeof(code));
		if ((code >> 32 & 0xffffff) == SUB_RSP)
			return code >> 56;

		/* A call, a jump or a return, or what only looks like one. */
		if ((code >> 32 & 0xffffff) == ADD_RSP || code >> 57 == 0xe8 >> 1 ||
		    code >> 56 == 0xc3)
			break;
	}
	return 0;
}

static inline struct beam_entry beam_enter(const struct beam *beam,
					   const struct unwind_state *state, const void *memory)
{
	struct beam_entry entry = { .stack = state->regs[ABI_SP] };

	if (unwind_value(state, memory, BEAM_REGISTERS) - entry.stack <= MAX_REGISTERS_BIAS)
		entry.stack = find_saved_stack(state, memory);
	else if (state->pc_is_exact && !beam_is_fragment(beam, state->pc))
		entry.stack += fresh_frame_size(memory, state->pc);

	/*
	 * A fragment that will not look at the stack can have been called with no care for the tag.
	 */
	uint64_t top;

	if (beam_is_fragment(beam, state->pc) &&
	    beam_read_stack(state, memory, entry.stack, &top) && top % 4 &&
	    beam_is_far(top, entry.stack) && follows_call(memory, top))
		entry = (struct beam_entry){ entry.stack + sizeof(top), top };
	return entry;
}

/*
 * The loop was reached by a tail call, from a function that pushed rbp first if anything needs it.
 */
static inline enum stack_status beam_return_to_c(struct unwind_state *state, uint64_t slot,
						 uint64_t to)
{
	state->known = 1U << ABI_SP;
	note_saved_register(state, ABI_FP, slot - sizeof(slot));
	return unwind_return(state, to, slot + sizeof(slot));
}
