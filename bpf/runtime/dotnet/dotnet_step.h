/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The step from a .NET frame to its caller, for bpf/runtime/stepper.bpf.h. */
#pragma once

#include "bpf/runtime/dotnet/dotnet_rule.h"

/* What a step needs to know about one instruction. */
struct dotnet_site {
	union dotnet_rule rule;
	uint32_t stamp;
};

/* The includer defines this. It may keep what dotnet_find_site() gives, if that has no stamp. */
static inline struct dotnet_site
dotnet_site_at(const struct dotnet *clr, const struct unwind_state *state, const void *memory);

static inline struct dotnet_site dotnet_find_site(struct dotnet_code *code, uint64_t pc,
						  bool is_exact, uint64_t reader)
{
	if (!dotnet_find_code(code, pc - !is_exact, reader))
		return (struct dotnet_site){};
	return (struct dotnet_site){ dotnet_find_rule(code, pc, is_exact, reader),
				     dotnet_stamp(code, runtime_memory(reader)) };
}

/* A stub makes no frame. Not all stubs are in the range map, but the code that calls them is. */
static inline bool dotnet_leave_stub(const struct dotnet *clr, struct unwind_state *state,
				     const void *memory, struct runtime_step *step)
{
	for (uint64_t nth = 0, sp; nth < MAX_STUB_WORDS; nth++) {
		uint64_t to = dotnet_stub_return(state, memory, nth, &sp);

		if (!dotnet_find_section(clr->range_map, to, runtime_reader(memory)) ||
		    !follows_call(memory, to))
			continue;
		step->frame = (struct runtime_frame){ 0, DOTNET_STUB };
		step->status = unwind_return(state, to, sp);
		return true;
	}
	return false;
}

static inline bool runtime_step(const struct runtime_facts *facts, struct unwind_state *state,
				const void *memory, struct runtime_step *step)
{
	if (!state->is_generated)
		return false;

	struct dotnet_site site = dotnet_site_at(dotnet_of(facts), state, memory);

	if (!site.rule.is_found)
		return state->pc_is_exact &&
		       dotnet_leave_stub(dotnet_of(facts), state, memory, step);
	step->frame = (struct runtime_frame){ unwind_address(state), site.stamp };
	step->status = dotnet_leave(site.rule, state, memory);
	state->is_guess = site.stamp == DOTNET_DOUBT;
	return true;
}
