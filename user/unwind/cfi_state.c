// SPDX-License-Identifier: BSD-2-Clause
#include "user/unwind/cfi_state.h"

#include <errno.h>

#include "base/util.h"

static bool narrow(int64_t value, int32_t *field)
{
	*field = (int32_t)value;
	return *field == value;
}

static bool pack_cfa(const struct symbolic_value *cfa, struct unwind_rule *rule)
{
	rule->cfa_reg = cfa->reg;
	rule->flags |= cfa->indirect ? RULE_CFA_INDIRECT : 0;
	return narrow((int64_t)cfa->offset, &rule->cfa_offset) &&
	       narrow((int64_t)cfa->addend, &rule->cfa_addend);
}

static bool pack_return_address(const struct cfi_place *place, uint64_t column,
				struct unwind_rule *rule)
{
	if (place->kind == PLACE_AT_CFA)
		return narrow(place->number, &rule->ra_offset);

	uint64_t reg = place->kind == PLACE_IN_REGISTER ? (uint64_t)place->number : column;

	rule->flags |= RULE_RA_IN_REGISTER;
	rule->ra_reg = reg;
	return reg < ABI_REGS &&
	       (place->kind == PLACE_IN_REGISTER || place->kind == PLACE_UNCHANGED);
}

/* Registers are saved side by side, so each is a few words from the first that is. */
static void pack_saved(const struct cfi_state *state, struct unwind_rule *rule)
{
	const struct cfi_place *anchor = NULL;

	for (unsigned int i = 0; i < ABI_SAVED_REGS; i++) {
		const struct cfi_place *place = &state->places[abi_saved_reg(i)];
		int32_t offset;

		rule->saved[i] = place->kind == PLACE_UNCHANGED ? SAVED_UNCHANGED : SAVED_NOWHERE;
		if ((place->kind != PLACE_AT_CFA && place->kind != PLACE_AT_FP) ||
		    !narrow(place->number, &offset))
			continue;
		if (!anchor) {
			anchor = place;
			rule->save_offset = offset;
			rule->flags |= place->kind == PLACE_AT_FP ? RULE_SAVED_FROM_FP : 0;
		}

		int64_t distance = offset - anchor->number;

		if (place->kind == anchor->kind && distance % 8 == 0 &&
		    distance / 8 > SAVED_NOWHERE && distance / 8 <= INT8_MAX)
			rule->saved[i] = (int8_t)(distance / 8);
	}
}

/*
 * A return address cannot be saved above the CFA. Where the data says so, it has left out what a
 * PLT pushed before jumping here, as that of arm64's _dl_runtime_resolve did for years.
 */
static void include_return_address(struct unwind_rule *rule)
{
	if (rule->flags || rule->cfa_reg != ABI_SP || rule->ra_offset != 8 ||
	    rule->cfa_offset > INT32_MAX - 16 || rule->save_offset < INT32_MIN + 16)
		return;
	rule->cfa_offset += 16;
	rule->ra_offset -= 16;
	rule->save_offset -= 16;
}

static bool find_cfa(const struct cfi_state *state, uint64_t pc, struct symbolic_value *cfa)
{
	if (state->cfa_expression.left)
		return cfi_evaluate(state->cfa_expression, pc, cfa);
	*cfa = (struct symbolic_value){ .reg = (int)state->cfa_register,
					.offset = state->cfa_offset };
	return state->cfa_register < ABI_REGS;
}

static struct unwind_rule pack(const struct cfi_state *state, uint64_t return_register, uint64_t pc,
			       struct symbolic_value *cfa)
{
	const struct cfi_place *return_address = &state->places[return_register];
	struct unwind_rule rule = { .kind = RULE_CFA };

	if (return_address->kind == PLACE_UNDEFINED)
		return (struct unwind_rule){ .kind = RULE_ENTRY };

	/* A rule for sp itself belongs to longjmp() and its kin, midway between two stacks. */
	if (state->places[ABI_SP].kind != PLACE_UNCHANGED || !find_cfa(state, pc, cfa) ||
	    !pack_cfa(cfa, &rule) || !pack_return_address(return_address, return_register, &rule))
		return (struct unwind_rule){ .kind = RULE_UNSUPPORTED };
	pack_saved(state, &rule);
	include_return_address(&rule);
	return rule;
}

int cfi_state_describe(const struct cfi_state *state, uint64_t return_register, uint64_t start,
		       uint64_t end, struct rows *rows)
{
	for (uint64_t pc = MAX(start, rows->start); pc < MIN(end, rows->end); pc++) {
		struct symbolic_value cfa = {};
		struct unwind_rule rule = pack(state, return_register, pc, &cfa);

		if (rows_add(rows, pc, &rule))
			return -ENOMEM;
		if (!cfa.depends_on_pc)
			break;
	}
	return 0;
}
