// SPDX-License-Identifier: BSD-2-Clause
#include "user/trace/result.h"

#include <inttypes.h>

#include "user/capture/collect/comments.h"
#include "user/capture/collect/labels.h"

/* A function's location has the function's number. The locations of these markers come after. */
enum marker {
	MARKER_TRUNCATED,
	MARKER_LOST,
};

struct builder {
	struct trace_result *result;
	const struct call_stats *call_stats;
	const struct trace_setting *setting;
	struct pods *pods;
};

struct chain {
	uint32_t locations[TRACE_MAX_DEPTH + 1]; /* leaf first */
	size_t functions, depth;		 /* without and with the marker */
};

static int add_sample_type(struct profile *profile, const char *name, const char *unit)
{
	struct profile_value_type type;

	return profile_value_type(profile, name, unit, &type) ?:
		       vector_push(&profile->sample_types, type);
}

static int add_header(struct profile *profile, const struct trace_setting *setting)
{
	int err = profile_value_type(profile, "calls", "count", &profile->period_type);

	profile->period = 1;
	profile->time = (int64_t)setting->time;
	profile->duration = (int64_t)MAX(setting->duration, 1);
	err = err ?: add_sample_type(profile, "calls", "count");
	return err || !setting->has_times ? err : add_sample_type(profile, "self", "nanoseconds");
}

static int add_location(struct profile *profile, const char *name, const char *system_name,
			uint32_t mapping, uint64_t address)
{
	int index = profile_add_location(profile);

	if (index < 0)
		return index;
	profile->locations.items[index].mapping = mapping;
	profile->locations.items[index].address = address;

	int err = profile_add_line(profile, index,
				   &(struct profile_source){ name, .system_name = system_name });

	return MIN(err, 0);
}

static int add_locations(struct profile *profile, const struct plan *plan)
{
	static const char *const markers[] = { PROFILE_TRUNCATED, PROFILE_LOST };
	int err = 0;

	vector_for_each(file, &plan->files) {
		struct profile_mapping range = { file->start, file->limit, .offset = file->offset };

		if (profile_add_mapping(profile, range, file->path, file->build_id) < 0)
			return -ENOMEM;
	}
	vector_for_each(function, &plan->functions)
		if (!err)
			err = add_location(profile, plan->text.items + function->name,
					   plan->text.items + function->system_name, function->file,
					   function->address);
	for (size_t i = 0; !err && i < ARRAY_SIZE(markers); i++)
		err = add_location(profile, markers[i], markers[i], PROFILE_NO_MAPPING, 0);
	return err;
}

static void add_marker(const struct builder *builder, struct chain *chain, enum marker marker)
{
	chain->locations[chain->depth++] = builder->result->functions.count + marker;
}

static void read_chain(const struct builder *builder, uint64_t id, struct chain *chain)
{
	for (const struct chain_link *link;
	     chain->depth < TRACE_MAX_DEPTH && (link = call_stats_link(builder->call_stats, id));
	     id = link->caller)
		chain->locations[chain->depth++] = link->function;
	chain->functions = chain->depth;
	if (id != CHAIN_TOP)
		add_marker(builder, chain, MARKER_TRUNCATED);
}

/* A recursive function is in the chain several times, but gets the time only once. */
static void add_to_totals(struct trace_result *result, const struct chain *chain,
			  struct trace_count count)
{
	result->calls += count.calls;
	for (size_t i = 0; i < chain->functions; i++) {
		struct function_total *total = &result->functions.items[chain->locations[i]];
		size_t first = 0;

		while (chain->locations[first] != chain->locations[i])
			first++;
		total->total_time += first == i ? count.self_time : 0;
		total->calls += i ? 0 : count.calls;
		total->self_time += i ? 0 : count.self_time;
	}
}

static int add_sample(const struct builder *builder, const struct chain *chain,
		      struct label_set *set, struct trace_count count)
{
	const int64_t values[] = { (int64_t)count.calls, (int64_t)count.self_time };
	struct profile_sample sample = { chain->locations, chain->depth, set->labels, set->count,
					 values };

	if (!count.calls && !(count.self_time && builder->setting->has_times))
		return 0;
	add_to_totals(builder->result, chain, count);
	profile_sort_labels(set->labels, set->count);

	int index = profile_add_sample(builder->result->profile, &sample);

	return MIN(index, 0);
}

static int add_user_labels(const struct builder *builder, uint64_t era, struct label_set *set)
{
	const struct trace_setting *setting = builder->setting;

	return labels_add_user(builder->result->profile, &setting->labels[era - setting->first_era],
			       set);
}

static int add_task_labels(const struct builder *builder, const struct count_entry *entry,
			   struct label_set *set)
{
	struct task_record record;

	if (!trace_paths_describe(builder->setting->paths, &entry->key.task, &record))
		builder->result->without_paths += entry->count.calls;
	return labels_add_task(builder->result->profile, builder->pods, &record,
			       DEFAULT_TASK_LABELS, set);
}

static int add_entry(const struct builder *builder, const struct count_entry *entry)
{
	struct label_set set = {};
	struct chain chain = {};

	if (entry->key.era < builder->setting->first_era)
		return 0;
	read_chain(builder, entry->key.chain, &chain);
	if (chain.depth > chain.functions)
		builder->result->truncated += entry->count.calls;

	int err = add_user_labels(builder, entry->key.era, &set);

	err = err ?: add_task_labels(builder, entry, &set);
	return err ?: add_sample(builder, &chain, &set, entry->count);
}

/* Adds the calls whose chain was lost. Only their function is known. They get the latest labels. */
static int add_lost(const struct builder *builder, uint32_t function)
{
	struct trace_result *result = builder->result;
	const struct function_counters *counters = &result->functions.items[function].counters;
	struct chain chain = { { function }, 1, 1 };
	struct label_set set = {};
	int err = add_user_labels(builder, builder->setting->last_era, &set);

	result->lost += counters->lost.calls;
	result->cut_short += counters->cut_short;
	add_marker(builder, &chain, MARKER_LOST);
	return err ?: add_sample(builder, &chain, &set, counters->lost);
}

static int add_comments(const struct trace_result *result)
{
	char lost[64];

	snprintf(lost, sizeof(lost), "lost: %" PRIu64 " of %" PRIu64 " calls", result->lost,
		 result->calls);
	return comments_add_host(result->profile) ?: profile_add_comment(result->profile, lost);
}

int trace_result_init(struct trace_result *result, const struct call_stats *call_stats,
		      const struct trace_setting *setting)
{
	CLEANUP(pods_deinit) struct pods pods = {};
	struct builder builder = { result, call_stats, setting, &pods };
	size_t functions = setting->plan->functions.count;

	*result = (struct trace_result){ profile_create(), .has_times = setting->has_times };
	if (!result->profile || vector_extend(&result->functions, functions))
		return -ENOMEM;
	for (size_t i = 0; i < functions; i++) {
		result->functions.items[i].name = plan_name(setting->plan, i);
		result->functions.items[i].symbol = plan_symbol(setting->plan, i);
		result->functions.items[i].counters = call_stats->functions.items[i];
	}

	int err = add_header(result->profile, setting);

	err = err ?: add_locations(result->profile, setting->plan);
	vector_for_each(entry, &call_stats->entries)
		err = err ?: add_entry(&builder, entry);
	for (size_t i = 0; !err && i < functions; i++)
		err = add_lost(&builder, i);
	return err ?: add_comments(result);
}

void trace_result_deinit(struct trace_result *result)
{
	profile_destroy(TAKE(result->profile));
	vector_deinit(&result->functions);
}
