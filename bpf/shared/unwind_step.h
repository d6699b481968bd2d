/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * One step of a stack walk, from a frame to its caller. This is compiled into the BPF program,
 * which reads the live stack, and into the snapshot unwinder, which reads a copy. A walk that the
 * first gives up, the second continues from the same state.
 */
#pragma once

#include "bpf/shared/unwind_state.h"
#include "bpf/shared/unwind_table.h"

/* Entry code aligns sp and pushes a few words before its first call. */
#define ENTRY_FRAME_SIZE 64

/* In Go's record of a goroutine: the top of its stack, its thread, and where it has left off. */
#define GO_STACK_TOP 0x08
#define GO_THREAD    0x30
#define GO_SAVED_SP  0x38
#define GO_SAVED_PC  0x40

/* The includer supplies this. */
static inline bool unwind_memory_read(const void *memory, uint64_t address, uint64_t *value);

/* The frame to report. A trampoline is returned to, but has made no call to step back to. */
static inline uint64_t unwind_reported_frame(const struct unwind_state *state,
					     const struct unwind_rule *rule, uint64_t frame,
					     uint32_t depth)
{
	if (rule->kind == RULE_CFA)
		return frame;
	if (frame & FRAME_ANONYMOUS && state->pc_is_exact && !state->leaf_has_frame &&
	    !state->in_chain)
		return frame | FRAME_UNBUILT;
	return frame + ((rule->kind == RULE_SIGNAL || rule->kind == RULE_FIBER_ROOT) &&
			!state->pc_is_exact && depth);
}

/* Whether the word at @address is among the process's arguments and environment. */
static inline bool unwind_is_private(const struct unwind_state *state, uint64_t address)
{
	return address + sizeof(address) > state->stack_top && address < state->environment_end;
}

static inline bool unwind_read(const struct unwind_state *state __attribute__((unused)),
			       const void *memory, uint64_t address, uint64_t *value)
{
	/* BPF checks this only when it fetches more of the stack, which is far less to verify. */
#ifndef __bpf__
	if (unwind_is_private(state, address))
		return false;
#endif
	return unwind_memory_read(memory, address, value);
}

static inline bool unwind_register(const struct unwind_state *state, const void *memory,
				   uint32_t reg, uint64_t *value)
{
	/* A mask that the compiler cannot see through, since the verifier must. */
	asm volatile("" : "+r"(reg));
	reg &= ABI_REGS - 1;
	*value = state->regs[reg];
	if (!(state->known >> reg & 1))
		return false;
	return !(state->spilled >> reg & 1) || unwind_read(state, memory, *value, value);
}

/* These two give 0 for what cannot be read or is not known. */
static __always_inline uint64_t unwind_word(const struct unwind_state *state, const void *memory,
					    uint64_t address)
{
	uint64_t value;

	return unwind_read(state, memory, address, &value) ? value : 0;
}

static __always_inline uint64_t unwind_value(const struct unwind_state *state, const void *memory,
					     uint32_t reg)
{
	uint64_t value;

	return unwind_register(state, memory, reg, &value) ? value : 0;
}

static inline enum stack_status unwind_return(struct unwind_state *state, uint64_t to, uint64_t sp)
{
	state->pc = abi_code_address(to, state->stack_top);
	state->pc_is_exact = false;
	state->regs[ABI_SP] = sp;
	state->spilled &= ~(1U << ABI_SP);
	return state->pc ? STACK_UNFINISHED : STACK_INCOMPLETE;
}

/* The goroutine is stored at @slot, and beside it how much of its stack is in use. */
static inline bool unwind_go_sp_by_depth(const struct unwind_state *state, const void *memory,
					 uint64_t slot, uint64_t *sp)
{
	uint64_t goroutine, depth;

	if (!unwind_read(state, memory, slot, &goroutine) ||
	    !unwind_read(state, memory, ABI_FRAME_RECORD_IS_TOP ? slot - 8 : slot + 8, &depth) ||
	    !unwind_read(state, memory, goroutine + GO_STACK_TOP, sp))
		return false;
	*sp -= depth;
	return true;
}

/* @scheduler leads to its thread, which has the goroutine that it works for at @offset. */
static inline bool unwind_go_sp_by_thread(const struct unwind_state *state, const void *memory,
					  uint64_t scheduler, int32_t offset, uint64_t *sp)
{
	uint64_t thread, goroutine;

	return unwind_read(state, memory, scheduler + GO_THREAD, &thread) &&
	       unwind_read(state, memory, thread + offset, &goroutine) &&
	       unwind_read(state, memory, goroutine + GO_SAVED_SP, sp);
}

/* For RULE_CFA_INDIRECT. *@cfa comes as the register plus cfa_offset. */
static inline bool unwind_load_cfa(const struct unwind_state *state, const struct unwind_rule *rule,
				   const void *memory, uint64_t *cfa)
{
	uint64_t index = 0;

	if (rule->extras & EXTRA_INDEXED &&
	    !unwind_register(state, memory, (uint8_t)rule->cfa_link, &index))
		return false;
	return unwind_read(state, memory, *cfa + 8 * index, cfa) &&
	       (!(rule->extras & EXTRA_SECOND_LOAD) ||
		unwind_read(state, memory, *cfa + INT64_C(8) * rule->cfa_link, cfa));
}

static inline bool unwind_find_cfa(const struct unwind_state *state, const struct unwind_rule *rule,
				   const void *memory, uint64_t *cfa)
{
	if (!ABI_FRAME_RECORD_IS_TOP && rule->cfa_reg == ABI_SP && !(state->known >> ABI_SP & 1)) {
		/* The last step lost sp, but the frame pointer points at its own save slot. */
		if (rule->flags & ~RULE_OWNS_FP || rule->saved[0] <= SAVED_NOWHERE ||
		    !unwind_register(state, memory, ABI_FP, cfa))
			return false;
		*cfa -= rule->save_offset + INT64_C(8) * rule->saved[0];
		return true;
	}

	/* A function that keeps its CFA in a scratch register knows that its callees spare that. */
	if (!unwind_register(state, memory, rule->cfa_reg, cfa) &&
	    !(rule->extras & EXTRA_CHECK && abi_is_scratch(rule->cfa_reg % ABI_REGS)))
		return false;

	uint64_t base = *cfa;
	bool found = true;

	*cfa = base + rule->cfa_offset;
	if (rule->flags & RULE_CFA_INDIRECT)
		found = unwind_load_cfa(state, rule, memory, cfa);
	else if (rule->flags & RULE_CFA_BY_GO_DEPTH)
		found = unwind_go_sp_by_depth(state, memory, *cfa, cfa);
	else if (rule->flags & RULE_CFA_BY_GO_THREAD)
		found = unwind_go_sp_by_thread(state, memory, base, rule->cfa_offset, cfa);
	if (!found)
		return false;
	*cfa += rule->cfa_addend;
	return true;
}

static inline void unwind_note_saved(struct unwind_state *state, const struct unwind_rule *rule,
				     uint64_t base)
{
	uint32_t preserved = 0;

#ifdef __clang__
#pragma unroll
#endif
	for (unsigned int i = 0; i < ABI_SAVED_REGS; i++) {
		unsigned int reg = abi_saved_reg(i);

		preserved |= 1U << reg;
		if (rule->saved[i] == SAVED_UNCHANGED)
			continue;
		state->known &= ~(1U << reg);
		if (rule->saved[i] == SAVED_NOWHERE)
			continue;
		state->regs[reg] = base + rule->save_offset + INT64_C(8) * rule->saved[i];
		state->known |= 1U << reg;
		state->spilled |= 1U << reg;
	}
	state->known = (state->known & preserved) | 1U << ABI_SP;
}

static inline enum stack_status unwind_step_cfa(struct unwind_state *state,
						const struct unwind_rule *rule, const void *memory)
{
	uint64_t cfa, to;

	if (!unwind_find_cfa(state, rule, memory, &cfa))
		return STACK_INCOMPLETE;

	uint64_t base = cfa;
	bool found = rule->flags & RULE_RA_IN_REGISTER ?
			     unwind_register(state, memory, rule->ra_reg, &to) :
			     unwind_read(state, memory, cfa + rule->ra_offset, &to);

	if (!found || (to == state->pc && cfa == state->regs[ABI_SP]))
		return STACK_INCOMPLETE;
	if (rule->flags & RULE_SAVED_FROM_FP && !unwind_register(state, memory, ABI_FP, &base))
		return STACK_INCOMPLETE;
	if (rule->extras) {
		state->is_in_doubt = rule->extras & EXTRA_CHECK;
		state->is_guess = rule->extras & EXTRA_GUESS;
		if (rule->extras & EXTRA_SP_IS_SAVED && !unwind_read(state, memory, cfa, &cfa))
			return STACK_INCOMPLETE;
	}
	unwind_note_saved(state, rule, base);

	enum stack_status status = unwind_return(state, to, cfa);

	state->pc_is_exact = rule->flags & RULE_RA_IS_EXACT;
	return status;
}

/* Whether a step by frame pointer leads to the direct caller, and skips none. */
static inline bool unwind_owns_fp(const struct unwind_state *state, const struct unwind_rule *rule)
{
	if (rule->flags & (RULE_OWNS_FP | RULE_OWNS_FP_IN_CALLS))
		return rule->flags & RULE_OWNS_FP || !state->pc_is_exact;
	if (rule->kind != RULE_CFA)
		return false;

	/* On arm64, a function that saves fp just below its return address points fp there. */
	return rule->cfa_reg == ABI_FP ||
	       (!ABI_FRAME_RECORD_IS_TOP && !rule->flags && rule->saved[0] > SAVED_NOWHERE &&
		rule->save_offset + INT64_C(8) * rule->saved[0] + 8 == rule->ra_offset);
}

static inline enum stack_status unwind_step_frame_pointer(struct unwind_state *state,
							  const void *memory)
{
	uint64_t fp, to, sp = state->regs[ABI_SP];

	if (!unwind_register(state, memory, ABI_FP, &fp))
		return STACK_INCOMPLETE;
	if (fp < sp || fp % 8 || !unwind_read(state, memory, fp + 8, &to))
		return STACK_INCOMPLETE;

	/*
	 * A frame record at sp leaves no room for the return address of a skipped caller, unless
	 * that is still in arm64's link register.
	 */
	if (fp == sp && (ABI_FRAME_RECORD_IS_TOP || !state->pc_is_exact))
		state->is_guess = false;
	state->regs[ABI_FP] = fp;
	state->spilled = 1U << ABI_FP;
	state->known = 1U << ABI_FP | (uint32_t)ABI_FRAME_RECORD_IS_TOP << ABI_SP;
	return unwind_return(state, to, fp + 16);
}

static inline enum stack_status unwind_step_signal(struct unwind_state *state, const void *memory)
{
	uint64_t context = state->regs[ABI_SP];

	if (!(state->known >> ABI_SP & 1))
		return STACK_INCOMPLETE;
#ifdef __clang__
#pragma unroll
#endif
	for (unsigned int reg = 0; reg < ABI_REGS; reg++)
		state->regs[reg] = context + UINT64_C(8) * abi_signal_slot(reg);
	state->known = UINT32_MAX;
	state->spilled = ~(1U << ABI_SP);
	state->pc_is_exact = true;
	state->leaf_has_frame = false;
	if (!unwind_read(state, memory, state->regs[ABI_SP], &state->regs[ABI_SP]) ||
	    !unwind_read(state, memory, context + UINT64_C(8) * ABI_SIGNAL_PC_SLOT, &state->pc))
		return STACK_INCOMPLETE;
	return STACK_UNFINISHED;
}

/*
 * The goroutine whose stack is growing has left off in a prologue, and its record says where. On
 * arm64, its link register is in there too, at ->ra_offset. If the thread has no goroutine any
 * more, it is running the scheduler, whose stack begins here.
 */
static inline enum stack_status unwind_step_go_growth(struct unwind_state *state,
						      const struct unwind_rule *rule,
						      const void *memory)
{
	uint64_t goroutine = unwind_value(state, memory, ABI_GO_GOROUTINE_REG);

	if (!unwind_read(state, memory, goroutine + GO_THREAD, &goroutine) ||
	    !unwind_read(state, memory, goroutine + rule->cfa_offset, &goroutine))
		return STACK_INCOMPLETE;
	if (!goroutine)
		return STACK_WHOLE;
	state->known = 1U << ABI_SP;
	if (!ABI_FRAME_RECORD_IS_TOP) {
		state->regs[(ABI_FP + 1) % ABI_REGS] = goroutine + rule->ra_offset;
		state->spilled = 1U << (ABI_FP + 1);
		state->known |= state->spilled;
	}
	return unwind_return(state, unwind_word(state, memory, goroutine + GO_SAVED_PC),
			     unwind_word(state, memory, goroutine + GO_SAVED_SP));
}

static inline enum stack_status unwind_step_chain(struct unwind_state *state, const void *memory)
{
	uint64_t next = state->regs[ABI_SP];

	if (next >= state->stack_top)
		return state->chain_is_cut ? STACK_TRUNCATED : STACK_INCOMPLETE;
	state->regs[ABI_SP] += sizeof(state->pc);
	state->pc_is_exact = false;
	return unwind_memory_read(memory, next, &state->pc) ? STACK_UNFINISHED : STACK_INCOMPLETE;
}

/*
 * The dynamic loader's entry does not say that it is one. But it has a frame pointer of zero, and
 * is at the very top of the stack. Either alone could be chance. The same goes for the entry of an
 * arm64 program that was linked with an old glibc, except that its frame pointer is that top.
 */
static inline bool unwind_looks_like_entry(const struct unwind_state *state, const void *memory)
{
	uint64_t fp;

	return state->stack_top - state->regs[ABI_SP] <= ENTRY_FRAME_SIZE &&
	       unwind_register(state, memory, ABI_FP, &fp) && (!fp || fp == state->stack_top);
}

/*
 * Whether the last step counts only if a call ends at the pc, which has @rule. A trampoline has
 * made no call. Its rule covers only code that was recognised, so arriving there is proof enough.
 */
static inline bool unwind_needs_call(const struct unwind_state *state,
				     const struct unwind_rule *rule)
{
	return state->is_in_doubt && rule->kind != RULE_SIGNAL && rule->kind != RULE_FIBER_ROOT;
}

/* Whether a runtime's stepper gets to try the frame that has @rule. If so, this prepares @state. */
static inline bool unwind_offer_to_stepper(struct unwind_state *state,
					   const struct unwind_rule *rule)
{
	bool is_junction = rule->extras & EXTRA_JUNCTION && !state->pc_is_exact &&
			   state->junction <= JUNCTION_HERE;

	if ((rule->kind != RULE_FRAME_POINTER && !is_junction) || state->in_chain)
		return false;
	if (state->junction <= JUNCTION_HERE)
		state->junction = is_junction ? JUNCTION_HERE : JUNCTION_NONE;
	state->is_generated = is_junction || rule->flags & RULE_GENERATED;
	return true;
}

static inline enum stack_status unwind_step_otherwise(struct unwind_state *state,
						      const struct unwind_rule *rule,
						      const void *memory)
{
	state->is_guess = (state->in_chain || rule->kind == RULE_FRAME_POINTER) &&
			  !unwind_owns_fp(state, rule);
	if (rule->kind == RULE_ENTRY || rule->kind == RULE_FIBER_ROOT)
		return STACK_WHOLE;
	if (state->in_chain)
		return unwind_step_chain(state, memory);
	if (rule->kind == RULE_SIGNAL)
		return unwind_step_signal(state, memory);
	if (rule->kind == RULE_GO_GROWTH)
		return unwind_step_go_growth(state, rule, memory);
	return rule->kind == RULE_FRAME_POINTER ? unwind_step_frame_pointer(state, memory) :
						  STACK_INCOMPLETE;
}

/*
 * Moves @state to the caller and returns STACK_UNFINISHED, or says how the stack ends here. If it
 * sets ->is_in_doubt, the caller has to settle and clear that before the next step.
 */
static inline enum stack_status unwind_step(struct unwind_state *state,
					    const struct unwind_rule *rule, const void *memory)
{
	enum stack_status status;

	state->is_guess = false;
	if (rule->kind == RULE_CFA && !state->in_chain)
		status = unwind_step_cfa(state, rule, memory);
	else
		status = unwind_step_otherwise(state, rule, memory);
	if (status != STACK_INCOMPLETE || state->in_chain || rule->kind == RULE_SIGNAL)
		return status;
	return unwind_looks_like_entry(state, memory) ? STACK_WHOLE : status;
}
