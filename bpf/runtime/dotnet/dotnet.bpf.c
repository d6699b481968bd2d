// SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
#include "bpf/runtime/stepper.bpf.h"

#include "bpf/runtime/dotnet/dotnet_step.h"

/* Finding a rule takes some 30 reads. A large program has some thousands of hot calls. */
#define KEPT_RULES 16384

/* All CPUs share these. ->check is the key plus the rule, so one that is half written is no match.
 */
struct kept_rule {
	uint64_t check, rule;
};

struct site_search {
	struct dotnet_code code;
	struct dotnet_site site;
};

DEFINE_MAP(dotnet_rules, ARRAY, uint32_t, struct kept_rule, KEPT_RULES, 0);
DEFINE_MAP(dotnet_searches, PERCPU_ARRAY, uint32_t, struct site_search, 1, 0);

GLOBAL int search_for_site(struct site_search *search, uint64_t pc, uint64_t is_exact)
{
	if (search)
		search->site = dotnet_find_site(&search->code, pc, is_exact, 0);
	return 0;
}

static inline struct dotnet_site
dotnet_site_at(const struct dotnet *clr, const struct unwind_state *state, const void *memory)
{
	const struct sample *sample = memory;
	const struct process_key *process = &sample->process_key;
	uint64_t key =
		hash_word(hash_word(process->start_time ^ process->pid << 40, process->exec_count),
			  state->pc << 1 | state->pc_is_exact);
	uint32_t index = (key >> 32) % KEPT_RULES, slot = sample->slot;
	struct kept_rule *kept = bpf_map_lookup_elem(&dotnet_rules, &index);
	uint64_t rule = kept ? *(volatile uint64_t *)&kept->rule : 0;

	if (kept && kept->check == key + rule)
		return (struct dotnet_site){ .rule.word = rule };

	struct site_search *search = bpf_map_lookup_elem(&dotnet_searches, &slot);

	if (!kept || !search)
		return (struct dotnet_site){};
	search->code.clr = *clr;
	search_for_site(search, state->pc, state->pc_is_exact);
	if (search->site.rule.is_found && !search->site.stamp)
		*kept = (struct kept_rule){ key + search->site.rule.word, search->site.rule.word };
	return search->site;
}

static __always_inline void run_runtime(struct sample *sample)
{
	run_stepper(sample);
}
