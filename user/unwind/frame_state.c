// SPDX-License-Identifier: BSD-2-Clause
#include "user/unwind/frame_state.h"

#include <string.h>

#include "base/util.h"

#define WORD		8
#define STACK_ALIGNMENT 16

/* Anything larger is taken for nonsense, so that no sum of a few offsets overflows. */
#define MAX_OFFSET (1 << 28)

/* x86-64's call has pushed the return address. */
#define ENTRY_SP (ABI_FRAME_RECORD_IS_TOP ? -WORD : 0)

/* No signal handler writes to so many bytes below sp. */
#define RED_ZONE (ABI_FRAME_RECORD_IS_TOP ? 128 : 0)

/* The return address's index in slots[]. */
#define LINK ABI_SAVED_REGS

static const struct value unknown = { BASE_UNKNOWN, 0 };

static unsigned int kept_reg(unsigned int index)
{
	return index == LINK ? EFFECT_LINK_REG : abi_saved_reg(index);
}

static struct value callers(unsigned int reg)
{
	return (struct value){ BASE_CALLER, (int32_t)reg };
}

static bool is_same(struct value a, struct value b)
{
	return a.base == b.base && a.offset == b.offset;
}

static bool is_on_stack(struct value value)
{
	return value.base == BASE_CFA || value.base >= BASE_FIRST_ANCHOR;
}

static struct value plus(struct value value, int64_t offset)
{
	if (!offset)
		return value;
	if (!is_on_stack(value) || magnitude(value.offset + offset) > MAX_OFFSET)
		return unknown;
	return (struct value){ value.base, (int32_t)(value.offset + offset) };
}

static bool is_unchanged(const struct frame_state *state, unsigned int index)
{
	return is_same(state->regs[kept_reg(index)], callers(kept_reg(index)));
}

/* The first register that holds @value, or EFFECT_NO_REG. */
static unsigned int find_holder(const struct frame_state *state, struct value value)
{
	for (unsigned int reg = 0; reg < ABI_REGS; reg++)
		if (is_same(state->regs[reg], value))
			return reg;
	return EFFECT_NO_REG;
}

struct frame_state frame_state_at_entry(void)
{
	struct frame_state state = { .regs[ABI_SP] = { BASE_CFA, ENTRY_SP },
				     .compared = EFFECT_NO_REG };

	for (unsigned int i = 0; i < ABI_SAVED_REGS; i++)
		state.regs[kept_reg(i)] = callers(kept_reg(i));
	if (ABI_FRAME_RECORD_IS_TOP)
		state.slots[LINK] = state.regs[ABI_SP];
	else
		state.regs[EFFECT_LINK_REG] = callers(EFFECT_LINK_REG);
	return state;
}

static struct value load(const struct frame_state *state, struct value address)
{
	if (!is_on_stack(address))
		return unknown;
	for (unsigned int i = 0; i < KEPT_REGS; i++)
		if (is_same(state->slots[i], address))
			return callers(kept_reg(i));
	return is_same(state->stash, address) ? (struct value){ BASE_CFA, state->stashed } :
						unknown;
}

static bool is_below(struct value slot, struct value end, uint32_t reach)
{
	return slot.base == end.base && slot.offset < end.offset &&
	       (uint32_t)(end.offset - slot.offset) < reach;
}

static void forget_stash(struct frame_state *state)
{
	state->stash = unknown;
	state->stashed = 0;
}

/* Forgets the slots that are less than @reach below @end. The stash may be @spared bytes below. */
static void forget(struct frame_state *state, struct value end, uint32_t reach, int32_t spared)
{
	for (unsigned int i = 0; i < KEPT_REGS; i++)
		if (is_below(state->slots[i], end, reach))
			state->slots[i] = unknown;
	if (is_below(state->stash, plus(end, -spared), reach))
		forget_stash(state);
}

static void store(struct frame_state *state, struct value address, struct value value)
{
	if (!is_on_stack(address))
		return;
	forget(state, plus(address, WORD), 2 * WORD, 0);
	for (unsigned int i = 0; i < KEPT_REGS; i++)
		if (is_same(value, callers(kept_reg(i))) && !state->slots[i].base)
			state->slots[i] = address;
	if (value.base == BASE_CFA && address.base != BASE_CFA &&
	    (!state->stash.base || state->stashed == value.offset)) {
		state->stash = address;
		state->stashed = value.offset;
	}
}

static void operate(struct frame_state *state, const struct operation *operation)
{
	struct value *reg = &state->regs[operation->reg], *sp = &state->regs[ABI_SP];
	struct value sum = plus(state->regs[operation->base], operation->offset);

	switch (operation->kind) {
	case OPERATION_ADD:
		*reg = sum;
		break;
	case OPERATION_LOAD:
		*reg = load(state, sum);
		break;
	case OPERATION_STORE:
		store(state, sum, *reg);
		break;
	case OPERATION_CONSTANT:
		*reg = (struct value){ BASE_CONSTANT, operation->offset };
		break;
	case OPERATION_GROW:
		*sp = reg->base == BASE_CONSTANT ?
			      plus(*sp, (int64_t)reg->offset * operation->offset) :
			      unknown;
		break;
	default:
		state->compared = operation->reg;
	}
	state->regs[EFFECT_NO_REG] = unknown;
}

/* The frame pointer points at the caller's, and the return address is just above that. */
static bool has_frame_record(const struct frame_state *state)
{
	struct value fp = state->regs[ABI_FP];

	return fp.base == BASE_CFA && is_same(fp, state->slots[0]) &&
	       is_same(plus(fp, WORD), state->slots[LINK]);
}

static bool find_cfa_in(const struct frame_state *state, unsigned int reg, struct unwind_rule *rule)
{
	rule->cfa_reg = reg;
	rule->cfa_offset = -state->regs[reg].offset;
	return state->regs[reg].base == BASE_CFA;
}

static bool find_cfa_in_stash(const struct frame_state *state, unsigned int reg,
			      struct unwind_rule *rule)
{
	if (!state->stash.base || state->regs[reg].base != state->stash.base)
		return false;
	rule->flags |= RULE_CFA_INDIRECT;
	rule->cfa_reg = reg;
	rule->cfa_offset = state->stash.offset - state->regs[reg].offset;
	rule->cfa_addend = -state->stashed;
	return true;
}

/* The ways are in the order that compilers prefer. A scratch register is the last resort. */
static bool find_cfa(const struct frame_state *state, bool prefers_fp, struct unwind_rule *rule)
{
	if ((prefers_fp && has_frame_record(state) && find_cfa_in(state, ABI_FP, rule)) ||
	    find_cfa_in(state, ABI_SP, rule) || find_cfa_in(state, ABI_FP, rule) ||
	    find_cfa_in_stash(state, ABI_FP, rule) || find_cfa_in_stash(state, ABI_SP, rule))
		return true;
	for (unsigned int i = 1; i < ABI_SAVED_REGS; i++)
		if (find_cfa_in(state, abi_saved_reg(i), rule))
			return true;
	for (unsigned int reg = 0; reg < ABI_REGS; reg++)
		if (find_cfa_in(state, reg, rule))
			return true;
	return false;
}

/* Hand-written code may count on its callee to spare the one register that leads to the CFA. */
static void apply_call(struct frame_state *state)
{
	struct unwind_rule rule = {};
	unsigned int spared = find_cfa(state, false, &rule) ? rule.cfa_reg : ABI_SP;

	for (unsigned int reg = 0; reg < EFFECT_REGS; reg++)
		if (abi_is_scratch(reg) && reg != spared)
			state->regs[reg] = unknown;
	forget(state, state->regs[ABI_SP], UINT32_MAX, 0);
}

void frame_state_apply(struct frame_state *state, const struct effect *effect, uint64_t address)
{
	struct value *sp = &state->regs[ABI_SP], old_sp = *sp;

	if (effect->flow != FLOW_BRANCH)
		state->compared = EFFECT_NO_REG;
	for (unsigned int i = 0; i < effect->count; i++)
		operate(state, &effect->operations[i]);
	for (uint32_t left = effect->clobbers; left; left &= left - 1)
		state->regs[__builtin_ctz(left)] = unknown;
	state->has_made_syscall |= effect->flow == FLOW_SYSCALL;

	if (effect->flow == FLOW_CALL)
		apply_call(state);
	else if (!is_on_stack(*sp) && (old_sp.base || effect->clobbers >> ABI_SP & 1))
		*sp = (struct value){ BASE_FIRST_ANCHOR + address % INT32_MAX, 0 };
	else if (sp->base != old_sp.base || sp->offset > old_sp.offset)
		forget(state, *sp, UINT32_MAX, RED_ZONE);
}

/* A large frame is made a page at a time, in a loop that ends when sp has reached a register. */
void frame_state_fall_through(struct frame_state *state, const struct effect *effect)
{
	if (effect->falls_if_equal && state->regs[state->compared].base == BASE_CFA)
		state->regs[ABI_SP] = state->regs[state->compared];
	state->compared = EFFECT_NO_REG;
}

static void intersect(struct value *values, const struct value *others, size_t count)
{
	for (size_t i = 0; i < count; i++)
		if (!is_same(values[i], others[i]))
			values[i] = unknown;
}

/* Whether the stash is at the same distance from sp in both. A loop may move it along with sp. */
static bool is_moved_with_sp(const struct frame_state *a, const struct frame_state *b)
{
	struct value sp = a->regs[ABI_SP], other_sp = b->regs[ABI_SP];

	return a->stash.base && a->stash.base == sp.base && b->stash.base == other_sp.base &&
	       a->stashed == b->stashed &&
	       a->stash.offset - sp.offset == b->stash.offset - other_sp.offset;
}

/* Counts all that is relative to sp's anchor in @state from @sp's instead. */
static void move_anchor(struct frame_state *state, struct value sp)
{
	struct value old = state->regs[ABI_SP];

	for (unsigned int reg = 0; reg < EFFECT_REGS; reg++)
		if (state->regs[reg].base == old.base)
			state->regs[reg] = plus(sp, state->regs[reg].offset - old.offset);
	state->stash = plus(sp, state->stash.offset - old.offset);
}

bool frame_state_merge(struct frame_state *state, const struct frame_state *incoming)
{
	struct frame_state moved = *incoming, *other = &moved;

	if (is_moved_with_sp(state, other))
		move_anchor(other, state->regs[ABI_SP]);

	struct value sp = state->regs[ABI_SP], other_sp = other->regs[ABI_SP];
	bool heights_differ =
		sp.base == BASE_CFA && other_sp.base == BASE_CFA && sp.offset != other_sp.offset;
	bool kept_registers =
		frame_state_keeps_registers(state) && frame_state_keeps_registers(other);

	intersect(state->regs, other->regs, EFFECT_REGS);
	intersect(state->slots, other->slots, KEPT_REGS);
	if (!is_same(state->stash, other->stash) || state->stashed != other->stashed)
		forget_stash(state);
	if (state->compared != other->compared)
		state->compared = EFFECT_NO_REG;
	state->has_made_syscall &= other->has_made_syscall;
	return frame_state_has_caller(state) &&
	       (!kept_registers || frame_state_keeps_registers(state)) &&
	       (!heights_differ || has_frame_record(state) || other->compared != EFFECT_NO_REG);
}

static bool find_return_address(const struct frame_state *state, struct unwind_rule *rule)
{
	if (state->slots[LINK].base == BASE_CFA) {
		rule->ra_offset = state->slots[LINK].offset;
		return true;
	}
	rule->flags |= RULE_RA_IN_REGISTER;
	rule->ra_reg = find_holder(state, callers(EFFECT_LINK_REG));
	return rule->ra_reg != EFFECT_NO_REG;
}

/* A rule can count all of its slots from the CFA, or all from the frame pointer. */
static void find_saved(const struct frame_state *state, struct unwind_rule *rule)
{
	struct value fp = state->regs[ABI_FP], first = unknown;

	for (unsigned int i = 0; i < ABI_SAVED_REGS; i++) {
		struct value slot = state->slots[i];

		if (!first.base && slot.base && (slot.base == BASE_CFA || slot.base == fp.base)) {
			first = slot;
			rule->save_offset = slot.offset - (slot.base == BASE_CFA ? 0 : fp.offset);
			rule->flags |= slot.base == BASE_CFA ? 0 : RULE_SAVED_FROM_FP;
		}

		int32_t distance = slot.offset - first.offset;

		if (slot.base && slot.base == first.base && distance % WORD == 0 &&
		    distance / WORD > SAVED_NOWHERE && distance / WORD <= INT8_MAX)
			rule->saved[i] = (int8_t)(distance / WORD);
		else
			rule->saved[i] = is_unchanged(state, i) ? SAVED_UNCHANGED : SAVED_NOWHERE;
	}
}

bool frame_state_rule(const struct frame_state *state, bool prefers_fp, struct unwind_rule *rule)
{
	*rule = (struct unwind_rule){ .kind = RULE_CFA,
				      .flags = has_frame_record(state) ? RULE_OWNS_FP : 0 };
	find_saved(state, rule);
	return find_cfa(state, prefers_fp, rule) && find_return_address(state, rule);
}

bool frame_state_has_caller(const struct frame_state *state)
{
	struct unwind_rule rule = {};

	return find_cfa(state, false, &rule) && find_return_address(state, &rule);
}

unsigned int frame_state_saved_count(const struct frame_state *state)
{
	unsigned int count = 0;

	for (unsigned int i = 0; i < KEPT_REGS; i++)
		count += state->slots[i].base != BASE_UNKNOWN;
	return count;
}

int32_t frame_state_height(const struct frame_state *state)
{
	return state->regs[ABI_SP].base == BASE_CFA ? ENTRY_SP - state->regs[ABI_SP].offset : -1;
}

bool frame_state_returns(const struct frame_state *state, unsigned int via)
{
	return is_same(state->regs[ABI_SP], (struct value){ BASE_CFA, 0 }) &&
	       is_same(state->regs[via], callers(EFFECT_LINK_REG));
}

bool frame_state_is_empty(const struct frame_state *state)
{
	return !frame_state_height(state) &&
	       (ABI_FRAME_RECORD_IS_TOP ? is_same(state->slots[LINK], state->regs[ABI_SP]) :
					  is_unchanged(state, LINK));
}

bool frame_state_is_overdrawn(const struct frame_state *state)
{
	return state->regs[ABI_SP].base == BASE_CFA && state->regs[ABI_SP].offset > ENTRY_SP;
}

bool frame_state_keeps_registers(const struct frame_state *state)
{
	for (unsigned int i = 0; i < ABI_SAVED_REGS; i++)
		if (!is_unchanged(state, i) && !state->slots[i].base &&
		    find_holder(state, callers(kept_reg(i))) == EFFECT_NO_REG)
			return false;
	return true;
}

bool frame_state_may_call(const struct frame_state *state)
{
	struct value sp = state->regs[ABI_SP];

	return state->slots[LINK].base && (sp.base != BASE_CFA || sp.offset % STACK_ALIGNMENT == 0);
}
