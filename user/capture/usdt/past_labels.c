// SPDX-License-Identifier: BSD-2-Clause
/*
 * There are two passes, first for the labels of processes and then for those of threads. Each sorts
 * the ticks and the labels by owner and time, and walks the two lists side by side. A label is
 * "open" while its range covers the current tick.
 */
#include "user/capture/usdt/past_labels.h"

#include "base/util.h"

struct sweep {
	const struct past_label *labels;
	bool *is_cut; /* for each label: a limit has kept it off some tick */
	struct interner *sets;
	bool of_threads;

	uint32_t open[MAX_PAST_OVERLAP];
	size_t open_count;
};

static uint32_t owner_of(const struct sweep *sweep, const struct tick *tick)
{
	return sweep->of_threads ? tick->tid : tick->pid;
}

static int compare_ticks(const void *left, const void *right, void *sweep)
{
	const struct tick *a = left, *b = right;

	return COMPARE(owner_of(sweep, a), owner_of(sweep, b)) ?: COMPARE(a->time, b->time);
}

static int compare_labels(const void *left, const void *right, void *context)
{
	const struct past_label *labels = ((const struct sweep *)context)->labels;
	const struct past_label *a = &labels[*(uint32_t *)left], *b = &labels[*(uint32_t *)right];

	return COMPARE(a->owner, b->owner) ?: COMPARE(a->from, b->from);
}

static bool has_begun(const struct sweep *sweep, uint32_t index, const struct tick *tick)
{
	const struct past_label *label = &sweep->labels[index];

	return (COMPARE(label->owner, owner_of(sweep, tick)) ?: COMPARE(label->from, tick->time)) <=
	       0;
}

/* The label must have begun. */
static bool has_ended(const struct sweep *sweep, uint32_t index, const struct tick *tick)
{
	const struct past_label *label = &sweep->labels[index];

	return label->owner != owner_of(sweep, tick) || label->to < tick->time;
}

static void close_labels(struct sweep *sweep, const struct tick *tick)
{
	for (size_t i = sweep->open_count; i--;)
		if (has_ended(sweep, sweep->open[i], tick))
			sweep->open[i] = sweep->open[--sweep->open_count];
}

static void open_label(struct sweep *sweep, uint32_t index, const struct tick *tick)
{
	if (has_ended(sweep, index, tick))
		return;
	if (sweep->open_count < MAX_PAST_OVERLAP)
		sweep->open[sweep->open_count++] = index;
	else
		sweep->is_cut[index] = true;
}

/* Adds the open labels to @tick. In the pass for threads, it may have its process's already. */
static int label_tick(struct sweep *sweep, struct tick *tick)
{
	const struct past_label *labels = sweep->labels;
	size_t count = interner_size(sweep->sets, tick->past) / sizeof(uint32_t);
	uint32_t set[MAX_PAST_KEYS];

	memcpy(set, interner_data(sweep->sets, tick->past), count * sizeof(*set));
	for (size_t i = 0; i < sweep->open_count; i++) {
		uint32_t index = sweep->open[i];
		size_t place = 0;

		while (place < count && labels[set[place]].key != labels[index].key)
			place++;
		if (place == MAX_PAST_KEYS)
			sweep->is_cut[index] = true;
		else if (place == count)
			set[count++] = index;
		else if (labels[set[place]].is_for_thread != sweep->of_threads ||
			 set[place] < index)
			set[place] = index;
	}

	int id = interner_add(sweep->sets, set, count * sizeof(*set));

	tick->past = MAX(id, 0);
	return MIN(id, 0);
}

static int sweep_scope(struct sweep *sweep, size_t label_count, tick_list *ticks)
{
	AUTO_VECTOR VECTOR(uint32_t) order = {};
	size_t next = 0;

	for (size_t i = 0; i < label_count; i++)
		if (sweep->labels[i].is_for_thread == sweep->of_threads && vector_push(&order, i))
			return -ENOMEM;
	if (!order.count)
		return 0;
	vector_sort_with(&order, compare_labels, sweep);
	vector_sort_with(ticks, compare_ticks, sweep);
	vector_for_each(tick, ticks) {
		close_labels(sweep, tick);
		while (next < order.count && has_begun(sweep, order.items[next], tick))
			open_label(sweep, order.items[next++], tick);
		if (sweep->open_count && label_tick(sweep, tick))
			return -ENOMEM;
	}
	return 0;
}

int past_labels_assign(const past_label_list *labels, tick_list *ticks, struct interner *sets)
{
	AUTO_FREE bool *is_cut = calloc(labels->count + 1, sizeof(*is_cut));
	struct sweep processes = { .labels = labels->items, .is_cut = is_cut, .sets = sets };
	struct sweep threads = processes;
	int cut = 0;

	threads.of_threads = true;
	if (!is_cut || interner_add(sets, "", 0) < 0 ||
	    sweep_scope(&processes, labels->count, ticks) ||
	    sweep_scope(&threads, labels->count, ticks))
		return -ENOMEM;
	for (size_t i = 0; i < labels->count; i++)
		cut += is_cut[i];
	return cut;
}
