// SPDX-License-Identifier: BSD-2-Clause
#include "user/unwind/cfi_state.h"

#include <errno.h>

#include "base/util.h"

static bool narrow(int64_t value, int32_t *field)
{
	*field = (int32_t)value;
	return *field == value;
}

/* One row, on its way to a rule. */
struct packing {
	const struct cfi_state *state;
	uint64_t pc;
	struct symbolic_value cfa; /* as the data has it */

	/* The rule's CFA. It is the caller's sp, unless the rule has EXTRA_SP_IS_SAVED. */
	const struct symbolic_value *base;
	struct symbolic_value *own_sp; /* room for it, if it is not the first */
	struct unwind_rule rule;
};

/* Finds the value of a place that has one, or the address of one that is in memory. */
static bool evaluate(const struct packing *packing, const struct cfi_place *place,
		     struct symbolic_value *value)
{
	if (place->kind == PLACE_AT_EXPRESSION || place->kind == PLACE_IS_EXPRESSION)
		return cfi_evaluate(cursor_over(place->expression, place->size), packing->pc,
				    &packing->cfa, value) &&
		       !value->depends_on_pc;
	if (place->kind == PLACE_IN_REGISTER) {
		*value = (struct symbolic_value){ .reg = (int)place->number };
		return (uint64_t)place->number < ABI_REGS;
	}
	*value = packing->cfa;
	if (place->kind == PLACE_AT_CFA || place->kind == PLACE_IS_CFA)
		value->offsets[value->loads] += place->number;
	return place->kind != PLACE_UNDEFINED;
}

static bool is_in_memory(const struct cfi_place *place)
{
	return place->kind == PLACE_AT_CFA || place->kind == PLACE_AT_EXPRESSION;
}

/* Whether @place is in memory, at a constant @distance from @base. */
static inline bool is_near(const struct packing *packing, const struct cfi_place *place,
			   const struct symbolic_value *base, int32_t *distance)
{
	struct symbolic_value address;

	if (place->kind == PLACE_AT_CFA && base == &packing->cfa)
		return narrow(place->number, distance);
	if (!is_in_memory(place) || !evaluate(packing, place, &address) ||
	    address.reg != base->reg || address.index != base->index ||
	    address.loads != base->loads)
		return false;
	for (unsigned int i = 0; i < base->loads; i++)
		if (address.offsets[i] != base->offsets[i])
			return false;
	return narrow((int64_t)(address.offsets[base->loads] - base->offsets[base->loads]),
		      distance);
}

/* cfa_link can serve one purpose, and only if ra_reg does not need its place. */
static bool pack_link(int64_t link, enum rule_extra extra, struct unwind_rule *rule)
{
	if (rule->flags & RULE_RA_IN_REGISTER || rule->extras & EXTRA_INDEXED)
		return false;
	rule->extras |= extra;
	rule->cfa_link = (int8_t)link;
	return rule->cfa_link == link;
}

static bool pack_base(struct packing *packing)
{
	const struct symbolic_value *base = packing->base;
	struct unwind_rule *rule = &packing->rule;
	int64_t between = (int64_t)base->offsets[1];

	rule->cfa_reg = base->reg;
	rule->flags |= base->loads ? RULE_CFA_INDIRECT : 0;
	if (base->index &&
	    (!base->loads || !pack_link(__builtin_ctz(base->index), EXTRA_INDEXED, rule)))
		return false;
	if (base->loads > 1 && (between % 8 || !pack_link(between / 8, EXTRA_SECOND_LOAD, rule)))
		return false;
	return narrow((int64_t)base->offsets[0], &rule->cfa_offset) &&
	       (!base->loads || narrow((int64_t)base->offsets[base->loads], &rule->cfa_addend));
}

static bool pack_return_address(struct packing *packing, uint64_t column)
{
	const struct cfi_place *place = &packing->state->places[column];
	uint64_t reg = place->kind == PLACE_IN_REGISTER ? (uint64_t)place->number : column;

	if (place->kind != PLACE_IN_REGISTER && place->kind != PLACE_UNCHANGED)
		return is_near(packing, place, packing->base, &packing->rule.ra_offset);
	packing->rule.flags |= RULE_RA_IN_REGISTER;
	packing->rule.ra_reg = reg;
	return reg < ABI_REGS;
}

/*
 * Code that has switched stacks may give sp a place of its own. The return address is then either
 * on the caller's stack, or in a record that has sp too.
 */
static bool pack_frame(struct packing *packing, uint64_t return_register)
{
	struct symbolic_value *own_sp = packing->own_sp;
	const struct cfi_place *sp = &packing->state->places[ABI_SP];

	packing->base = sp->kind == PLACE_UNCHANGED ? &packing->cfa : own_sp;
	if (packing->base == own_sp && !evaluate(packing, sp, own_sp))
		return false;
	if (!is_in_memory(sp))
		return pack_return_address(packing, return_register) && pack_base(packing);

	struct symbolic_value record = *own_sp;

	if (symbolic_load(own_sp) && pack_return_address(packing, return_register))
		return pack_base(packing);
	*own_sp = record;
	packing->rule.extras = EXTRA_SP_IS_SAVED;
	return pack_return_address(packing, return_register) && pack_base(packing);
}

/* Registers are saved side by side, so each is a few words from the first that is. */
static void pack_saved(struct packing *packing)
{
	static const struct symbolic_value fp = { .reg = ABI_FP };
	const struct symbolic_value *anchor = NULL;
	struct unwind_rule *rule = &packing->rule;

	for (unsigned int i = 0; i < ABI_SAVED_REGS; i++) {
		const struct cfi_place *place = &packing->state->places[abi_saved_reg(i)];
		int32_t offset;

		rule->saved[i] = place->kind == PLACE_UNCHANGED ? SAVED_UNCHANGED : SAVED_NOWHERE;
		if (!is_in_memory(place))
			continue;
		if (!anchor && is_near(packing, place, packing->base, &rule->save_offset))
			anchor = packing->base;
		else if (!anchor && is_near(packing, place, &fp, &rule->save_offset))
			anchor = &fp;
		if (!anchor || !is_near(packing, place, anchor, &offset))
			continue;

		int64_t distance = (int64_t)offset - rule->save_offset;

		if (distance % 8 == 0 && distance / 8 > SAVED_NOWHERE && distance / 8 <= INT8_MAX)
			rule->saved[i] = (int8_t)(distance / 8);
	}
	rule->flags |= anchor == &fp ? RULE_SAVED_FROM_FP : 0;
}

/*
 * A return address cannot be saved above the CFA. Where the data says so, it has left out what a
 * PLT pushed before jumping here, as that of arm64's _dl_runtime_resolve did for years.
 */
static void include_return_address(struct unwind_rule *rule)
{
	if (rule->flags || rule->extras || rule->cfa_reg != ABI_SP || rule->ra_offset != 8 ||
	    rule->cfa_offset > INT32_MAX - 16 || rule->save_offset < INT32_MIN + 16)
		return;
	rule->cfa_offset += 16;
	rule->ra_offset -= 16;
	rule->save_offset -= 16;
}

static bool find_cfa(const struct cfi_state *state, uint64_t pc, struct symbolic_value *cfa)
{
	if (state->cfa_expression.left)
		return cfi_evaluate(state->cfa_expression, pc, NULL, cfa);
	*cfa = (struct symbolic_value){ .reg = (int)state->cfa_register,
					.offsets = { state->cfa_offset } };
	return state->cfa_register < ABI_REGS;
}

static struct unwind_rule pack(struct packing *packing, uint64_t return_register)
{
	struct unwind_rule *rule = &packing->rule;

	if (packing->state->places[return_register].kind == PLACE_UNDEFINED)
		return (struct unwind_rule){ .kind = RULE_ENTRY };
	if (!find_cfa(packing->state, packing->pc, &packing->cfa) ||
	    !pack_frame(packing, return_register))
		return (struct unwind_rule){ .kind = RULE_UNSUPPORTED };
	pack_saved(packing);
	include_return_address(rule);

	/* In a caller, that register is right only if the callee has really left it alone. */
	rule->extras |= abi_is_scratch(rule->cfa_reg) ? EXTRA_CHECK : 0;
	return *rule;
}

int cfi_state_describe(const struct cfi_state *state, uint64_t return_register, uint64_t start,
		       uint64_t end, struct rows *rows)
{
	struct unwind_rule rules[PLT_ENTRY_SIZE];
	struct symbolic_value own_sp;
	bool depends_on_pc = true;

	start = MAX(start, rows->start);
	for (uint64_t pc = start; depends_on_pc && pc < MIN(end, rows->end); pc++) {
		struct unwind_rule *rule = &rules[pc % PLT_ENTRY_SIZE];

		if (pc - start < PLT_ENTRY_SIZE) {
			struct packing packing = { state, pc, .own_sp = &own_sp,
						   .rule.kind = RULE_CFA };

			*rule = pack(&packing, return_register);
			depends_on_pc = packing.cfa.depends_on_pc;
		}
		if (rows_add(rows, pc, rule))
			return -ENOMEM;
	}
	return 0;
}
