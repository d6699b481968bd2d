// SPDX-License-Identifier: BSD-2-Clause
#include "user/trace/call_stats.h"

#include <bpf/bpf.h>

#include "base/util.h"

/* A batch must have room for any one bucket of a hash map. */
#define BATCH 256

struct reading {
	struct call_stats *call_stats;
	const struct trace_switches *switches;
	uint64_t now;
};

typedef int entry_fn(struct reading *reading, const void *key, const void *value);

/* Batch lookups return no entry twice while the map changes. A walk from key to key can. */
static int read_map(int map, size_t key_size, size_t value_size, entry_fn *take,
		    struct reading *reading)
{
	AUTO_FREE char *keys = calloc(BATCH, key_size);
	AUTO_FREE char *values = calloc(BATCH, value_size);
	uint32_t position = 0;
	int err = keys && values ? 0 : -ENOMEM;

	for (void *from = NULL; !err; from = &position) {
		uint32_t found = BATCH;
		int status = bpf_map_lookup_batch(map, from, &position, keys, values, &found, NULL);

		if (status && status != -ENOENT)
			return status;
		for (size_t i = 0; !err && i < found; i++)
			err = take(reading, keys + i * key_size, values + i * value_size);
		if (status)
			break;
	}
	return err;
}

static int take_counters(struct reading *reading, const void *key, const void *value)
{
	(void)key;
	return vector_push(&reading->call_stats->functions,
			   *(const struct function_counters *)value);
}

static int take_count(struct reading *reading, const void *key, const void *value)
{
	struct count_entry entry = { *(const struct trace_key *)key,
				     *(const struct trace_count *)value };

	return vector_push(&reading->call_stats->entries, entry);
}

static int take_thread(struct reading *reading, const void *key, const void *value)
{
	const struct trace_thread *thread = value;
	struct call_stats *call_stats = reading->call_stats;
	uint64_t time = unbooked_time(thread, reading->switches->cleared_at, reading->now);

	(void)key;
	if (!time || !thread->depth || thread->depth > TRACE_MAX_DEPTH)
		return 0;

	const struct trace_frame *frame = &thread->frames[thread->depth - 1];
	struct count_entry entry = { { thread->task, frame->chain, reading->switches->era },
				     { .self_time = time } };

	if (frame->chain != CHAIN_LOST)
		return vector_push(&call_stats->entries, entry);
	if (frame->function < call_stats->functions.count)
		call_stats->functions.items[frame->function].lost.self_time += time;
	return 0;
}

static int take_link(struct reading *reading, const void *key, const void *value)
{
	struct call_stats *call_stats = reading->call_stats;
	int err =
		hashmap_put(&call_stats->link_of, *(const uint64_t *)key, call_stats->links.count);

	return err ?: vector_push(&call_stats->links, *(const struct chain_link *)value);
}

int call_stats_read(struct call_stats *call_stats, const struct call_stat_maps *maps,
		    const struct trace_switches *switches, uint64_t now)
{
	struct reading reading = { call_stats, switches, now };
	int err = read_map(maps->functions, sizeof(uint32_t), sizeof(struct function_counters),
			   take_counters, &reading);

	if (!err)
		err = read_map(maps->counts, sizeof(struct trace_key), sizeof(struct trace_count),
			       take_count, &reading);
	if (!err && now > switches->cleared_at)
		err = read_map(maps->threads, sizeof(uint64_t), sizeof(struct trace_thread),
			       take_thread, &reading);

	/* The chains are read last, so that they include all that the other maps refer to. */
	if (!err)
		err = read_map(maps->chains, sizeof(uint64_t), sizeof(struct chain_link), take_link,
			       &reading);
	return err;
}

void call_stats_erase(const struct call_stats *call_stats, const struct call_stat_maps *maps,
		      uint64_t era)
{
	vector_for_each(entry, &call_stats->entries)
		if (entry->key.era < era)
			bpf_map_delete_elem(maps->counts, &entry->key);
}

void call_stats_subtract(struct call_stats *call_stats, const function_counter_list *earlier)
{
	for (size_t i = 0; i < MIN(call_stats->functions.count, earlier->count); i++) {
		struct function_counters *now = &call_stats->functions.items[i];
		const struct function_counters *then = &earlier->items[i];

		now->lost.calls -= then->lost.calls;
		now->lost.self_time -= MIN(now->lost.self_time, then->lost.self_time);
		now->cut_short -= then->cut_short;
		now->elapsed -= then->elapsed;
		for (int bucket = 0; bucket < TRACE_BUCKETS; bucket++)
			now->buckets[bucket] -= then->buckets[bucket];
	}
}

const struct chain_link *call_stats_link(const struct call_stats *call_stats, uint64_t chain)
{
	const struct hashmap_entry *entry = hashmap_find(&call_stats->link_of, chain);

	return entry ? &call_stats->links.items[entry->number] : NULL;
}

void call_stats_deinit(struct call_stats *call_stats)
{
	vector_deinit(&call_stats->entries);
	vector_deinit(&call_stats->links);
	hashmap_deinit(&call_stats->link_of);
	vector_deinit(&call_stats->functions);
}
