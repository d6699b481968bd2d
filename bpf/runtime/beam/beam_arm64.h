/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * BEAM's registers and instructions on arm64, where sp stays in the C stack. beam_step.h says what
 * each function is for.
 */
#pragma once

#define BEAM_REGISTERS 19
#define BEAM_STACK     20
#define BEAM_PROCESS   21

#define PUSH_LINK      0xf81f8e9e /* str x30, [x20, #-8]! */
#define POP_LINK       0xf840869e /* ldr x30, [x20], #8 */
#define LOAD_STACK     0xf9402eb4 /* ldr x20, [x21, #88] */
#define LOAD_BOTH      0xa94552b7 /* ldp x23, x20, [x21, #80] */
#define SUB_FROM_STACK 0xd1000294 /* sub x20, x20, #0 */
#define IMMEDIATE      0x003ffc00
#define IS_SUB	       0x40000000 /* and not add */

#define SEARCHED_INSTRUCTIONS 12

static inline uint32_t instruction_at(const void *memory, uint64_t address)
{
	return runtime_read_word(memory, address & -sizeof(address)) >>
	       address % sizeof(address) * 8;
}

/* b, bl, br, blr or ret. */
static inline bool always_branches(uint32_t insn)
{
	return (insn & 0x7c000000) == 0x14000000 || insn >> 24 == 0xd6;
}

/* C code may have moved the stack if the code that it returns to loads it anew. */
static inline bool reloads_stack(const void *memory, uint64_t pc)
{
	for (int i = 0; i < SEARCHED_INSTRUCTIONS; i++, pc += sizeof(uint32_t)) {
		uint32_t insn = instruction_at(memory, pc);

		if (insn == LOAD_STACK || insn == LOAD_BOTH || always_branches(insn))
			return !always_branches(insn);
	}
	return false;
}

/*
 * A function pushes the link register with its first instruction, and pops it shortly before it
 * leaves.
 */
static inline void look_back(const struct unwind_state *state, const void *memory,
			     struct beam_entry *entry)
{
	bool is_in_link = instruction_at(memory, state->pc) == PUSH_LINK;

	for (uint64_t i = 1; i <= SEARCHED_INSTRUCTIONS && !is_in_link; i++) {
		uint32_t insn = instruction_at(memory, state->pc - i * sizeof(insn));

		is_in_link = insn == POP_LINK;
		if ((insn & ~IMMEDIATE) == SUB_FROM_STACK)
			entry->stack += (insn & IMMEDIATE) >> 10;
		if (always_branches(insn) ||
		    (insn & ~IMMEDIATE & ~IS_SUB) == (SUB_FROM_STACK & ~IS_SUB))
			break;
	}
	entry->caller = is_in_link ? unwind_value(state, memory, LINK_REG) : 0;
}

static inline struct beam_entry beam_enter(const struct beam *beam,
					   const struct unwind_state *state, const void *memory)
{
	struct beam_entry entry = { .stack = unwind_value(state, memory, BEAM_STACK) };
	uint64_t fp = unwind_value(state, memory, ABI_FP);

	if (!state->pc_is_exact && reloads_stack(memory, state->pc))
		entry.stack = runtime_read_word(memory, unwind_value(state, memory, BEAM_PROCESS) +
								PROCESS_STACK);

	/*
	 * A fragment that calls C keeps its return address in a frame record, or on the Erlang
	 * stack.
	 */
	if (fp != unwind_value(state, memory, BEAM_REGISTERS))
		entry.caller = unwind_word(state, memory, fp + sizeof(fp));
	else if (state->pc_is_exact && beam_is_fragment(beam, state->pc))
		entry.caller = unwind_value(state, memory, LINK_REG);
	else if (state->pc_is_exact)
		look_back(state, memory, &entry);
	return entry;
}

/* The loop has pushed a frame record, but has no frame pointer to it. */
static inline enum stack_status beam_return_to_c(struct unwind_state *state, uint64_t slot,
						 uint64_t to)
{
	state->known = 0;
	note_saved_register(state, ABI_FP, slot - sizeof(slot));
	return unwind_return(state, to, slot + sizeof(slot));
}
