/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The step from a .NET frame to its caller, for bpf/runtime/stepper.bpf.h. */
#pragma once

#include "bpf/runtime/dotnet/dotnet_rule.h"

/* What a step needs to know about one instruction. */
struct dotnet_site {
	union dotnet_rule rule;
	uint32_t stamp;
};

struct dotnet_search {
	struct dotnet_code code;
	struct dotnet_site site;
};

/*
 * The includer defines these. The first gives room for a search, or NULL. The second is
 * dotnet_find_site(), but may keep a site that has no stamp.
 */
static inline struct dotnet_search *dotnet_search_of(const void *memory);
static inline void dotnet_recall_site(struct dotnet_search *search,
				      const struct unwind_state *state, const void *memory);

RUNTIME_FUNCTION int dotnet_find_site(struct dotnet_search *search, uint64_t pc, uint64_t is_exact)
{
	if (!search)
		return 0;
	search->site = (struct dotnet_site){};
	if (!dotnet_find_code(&search->code, pc - !is_exact))
		return 0;
	search->site.rule = dotnet_find_rule(&search->code, pc, is_exact);
	search->site.stamp = dotnet_stamp(&search->code);
	return 0;
}

/* A stub makes no frame. Not all stubs are in the range map, but the code that calls them is. */
static inline bool dotnet_leave_stub(struct dotnet_code *code, struct unwind_state *state,
				     const void *memory, struct runtime_step *step)
{
	for (uint64_t nth = 0, sp; nth < MAX_STUB_WORDS; nth++) {
		uint64_t to = dotnet_stub_return(state, memory, nth, &sp);

		if (!dotnet_find_section(code, to) || !follows_call(memory, to))
			continue;
		step->frame = STUB_FRAME;
		step->status = unwind_return(state, to, sp);
		return true;
	}
	return false;
}

static inline bool runtime_step(const struct runtime_facts *facts, struct unwind_state *state,
				const void *memory, struct runtime_step *step)
{
	struct dotnet_search *search = state->is_generated ? dotnet_search_of(memory) : 0;

	if (!search)
		return false;
	search->code.clr = *dotnet_of(facts);
	search->code.reader = runtime_reader(memory);
	search->code.has_faulted = false;
	dotnet_recall_site(search, state, memory);
	step->needs_worker = search->code.has_faulted;
	if (step->needs_worker)
		return false;
	if (!search->site.rule.is_found)
		return state->pc_is_exact && dotnet_leave_stub(&search->code, state, memory, step);
	step->frame = (struct runtime_frame){ unwind_address(state), search->site.stamp };
	step->status = dotnet_leave(search->site.rule, state, memory);
	state->is_guess = search->site.stamp == DOTNET_DOUBT;
	return true;
}
