// SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
#include "bpf/runtime/stepper.bpf.h"

#include "bpf/runtime/dotnet/dotnet_step.h"

/* Finding a rule takes some 30 reads. A large program has some thousands of hot calls. */
#define KEPT_RULES 16384

/*
 * All CPUs share these. ->check is the key plus the rule, so one that is half written is no match.
 */
struct kept_rule {
	uint64_t check, rule;
};

DEFINE_MAP(dotnet_rules, ARRAY, uint32_t, struct kept_rule, KEPT_RULES, 0);
DEFINE_MAP(dotnet_searches, PERCPU_ARRAY, uint32_t, struct dotnet_search, 1, 0);

static inline struct dotnet_search *dotnet_search_of(const void *memory)
{
	uint32_t slot = ((const struct sample *)memory)->slot;

	return bpf_map_lookup_elem(&dotnet_searches, &slot);
}

static inline void dotnet_recall_site(struct dotnet_search *search,
				      const struct unwind_state *state, const void *memory)
{
	const struct process_key *process = &((const struct sample *)memory)->process_key;
	uint64_t owner = hash_word(process->start_time ^ process->pid << 40, process->exec_count);
	uint64_t key = hash_word(owner, state->pc << 1 | state->pc_is_exact);
	uint32_t index = (key >> 32) % KEPT_RULES;
	struct kept_rule *kept = bpf_map_lookup_elem(&dotnet_rules, &index);
	struct dotnet_site *site = &search->site;

	*site = (struct dotnet_site){ .rule.word = kept ? *(volatile uint64_t *)&kept->rule : 0 };
	if (!kept || kept->check == key + site->rule.word)
		return;
	dotnet_find_site(search, state->pc, state->pc_is_exact);
	if (site->rule.is_found && !site->stamp && !search->code.has_faulted)
		*kept = (struct kept_rule){ key + site->rule.word, site->rule.word };
}

static __always_inline void run_runtime(struct sample *sample)
{
	run_stepper(sample);
}
