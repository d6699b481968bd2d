// SPDX-License-Identifier: BSD-2-Clause
#include "user/capture/collect/accumulator.h"

#include <errno.h>

#include "user/capture/collect/collector.h"
#include "user/capture/collect/published.h"

/* The state of accumulator_add() while it merges one slice. */
struct addition {
	struct accumulator *accumulator;
	const struct accumulator_filter *filter;
	uint64_t taken, labels_dropped; /* samples */
	size_t last_lost;		/* a sample whose user labels the lost ones can have */
	uint32_t *places;		/* of its samples in the sum, if it has a timeline */

	/*
	 * The entry of ->places for the last sample, which is known only once it has been merged.
	 */
	uint32_t *unset_place;
};

void accumulator_init(struct accumulator *accumulator, uint64_t max_stacks,
		      unsigned int dropped_labels)
{
	*accumulator =
		(struct accumulator){ .max_stacks = max_stacks, .dropped_labels = dropped_labels };
	accumulator->published = published_budget(max_stacks);
	thinning_init(&accumulator->thinning, max_stacks);
	accumulator->thinning.drops_frames = true;
}

void accumulator_deinit(struct accumulator *accumulator)
{
	merge_deinit(&accumulator->merge);
	label_budget_deinit(&accumulator->published);
	thinning_deinit(&accumulator->thinning);
	vector_deinit(&accumulator->sum.unnamed);
	vector_deinit(&accumulator->sum.timeline);
}

void accumulator_clear(struct accumulator *accumulator)
{
	struct metric metric = accumulator->metric;

	accumulator_deinit(accumulator);
	accumulator_init(accumulator, accumulator->max_stacks, accumulator->dropped_labels);
	accumulator->metric = metric;
}

static int label_kind(const struct profile *profile, const struct profile_label *label)
{
	const char *key = profile_string(profile, label->key);

	return task_label_find(key, strlen(key));
}

static bool is_under(const char *cgroup, const char *top)
{
	top += strspn(top, "/");
	cgroup += strspn(cgroup, "/");

	size_t length = strlen(top);

	while (length && top[length - 1] == '/')
		length--;
	return !length ||
	       (!strncmp(cgroup, top, length) && (!cgroup[length] || cgroup[length] == '/'));
}

static bool passes(const struct accumulator_filter *filter, const struct profile *profile,
		   const struct sample_draft *draft)
{
	bool cgroup_fits = !filter->cgroup, pid_fits = !filter->pid;

	vector_for_each(label, &draft->labels) {
		int kind = label_kind(profile, label);

		if (kind == LABEL_CGROUP && filter->cgroup)
			cgroup_fits =
				is_under(profile_string(profile, label->text), filter->cgroup);
		pid_fits |= kind == LABEL_PID && label->number == filter->pid;
	}
	return cgroup_fits && pid_fits;
}

static void drop_labels(const struct profile *profile, unsigned int dropped,
			struct sample_draft *draft)
{
	size_t kept = 0;

	vector_for_each(label, &draft->labels) {
		int kind = label_kind(profile, label);

		if (kind < 0 || !(dropped & 1U << kind))
			draft->labels.items[kept++] = *label;
	}
	draft->labels.count = kept;
}

static void record_place(struct addition *addition)
{
	if (addition->unset_place)
		*TAKE(addition->unset_place) = addition->accumulator->merge.profile->latest_sample;
}

static int edit_sample(void *context, const struct profile *from, struct sample_draft *draft)
{
	struct addition *addition = context;
	struct accumulator *accumulator = addition->accumulator;

	record_place(addition);
	if (location_is_marker(from, draft->locations.items[0], MARKER_LOST)) {
		addition->last_lost = draft->index;
		return 0;
	}
	if (addition->filter && !passes(addition->filter, from, draft))
		return 0;
	addition->unset_place = addition->places ? &addition->places[draft->index] : NULL;
	addition->taken += draft->values[0];
	drop_labels(from, accumulator->dropped_labels | accumulator->thinning.shed_labels, draft);

	int removed = label_budget_filter(&accumulator->published, from, draft->labels.items,
					  &draft->labels.count);

	addition->labels_dropped += removed > 0 ? draft->values[0] : 0;
	return removed < 0 ? removed : 1;
}

static int copy_user_labels(const struct profile *from, size_t index, struct profile *to,
			    struct label_set *labels)
{
	struct profile_sample sample = profile_sample(from, index);
	int err = 0;

	for (size_t i = 0; !err && i < sample.label_count; i++)
		if (label_kind(from, &sample.labels[i]) < 0 && !sample.labels[i].is_published &&
		    !mode_sets_label(mode_of_profile(from),
				     profile_string(from, sample.labels[i].key)))
			err = labels_add(to, profile_string(from, sample.labels[i].key),
					 profile_string(from, sample.labels[i].text), 0, labels);
	return err;
}

/* Merges in a profile with no more than a [lost] sample, labelled like sample @index of @from. */
static int add_lost(struct accumulator *accumulator, struct weight weight,
		    const struct profile *from, size_t index)
{
	struct profile *lost = mode_new_profile(accumulator->metric);
	struct label_set labels = {};
	int err = lost ? 0 : -ENOMEM;

	if (!err && (weight.count || weight.time))
		err = copy_user_labels(from, index, lost, &labels);
	err = err ?: collector_add_lost(lost, &labels, weight);
	err = err ?: merge_add(&accumulator->merge, lost, NULL, NULL);
	accumulator->sum.profile = accumulator->merge.profile;
	profile_destroy(lost);
	return err;
}

/* A sample does not say where it was unwound, so a part of a slice gets its share of @count. */
static uint64_t part_of(uint64_t count, uint64_t taken, uint64_t all)
{
	return all ? (unsigned __int128)count * taken / all : 0;
}

/* The stacks of each kind are counted from the profile, by result_complete(). */
static void add_stats(struct capture_stats *sum, const struct capture_stats *slice,
		      const struct addition *addition)
{
	uint64_t all = slice->in_kernel + slice->from_snapshot, taken = addition->taken;
	uint64_t from_snapshot = part_of(slice->from_snapshot, taken, all);

	for (int loss = 0; loss < LOSSES; loss++)
		sum->lost[loss] += slice->lost[loss];
	sum->lost_time += slice->lost_time;
	sum->samples += slice->samples - (all - taken);
	sum->from_snapshot += from_snapshot;
	sum->in_kernel += taken - from_snapshot;
	sum->snapshots_refused += part_of(slice->snapshots_refused, taken, all);
	sum->labels_dropped =
		MIN(sum->labels_dropped + slice->labels_dropped + addition->labels_dropped,
		    sum->samples);
	sum->stride = MAX(sum->stride, slice->stride);
	sum->overruns += slice->overruns;
	sum->throttles += slice->throttles;
	sum->bpf_time += slice->bpf_time;
	sum->bpf_memory = slice->bpf_memory;
}

static int note_stripped(struct capture_result *sum, const char *path)
{
	int index = interner_find(&sum->profile->strings, path, strlen(path));

	if (index < 0)
		return 0;
	vector_for_each(file, &sum->unnamed)
		if (file->path == (uint32_t)index && file->is_stripped)
			return 0;
	return vector_push(&sum->unnamed,
			   (struct unnamed_file){ .path = index, .is_stripped = true });
}

static int note_all_stripped(struct capture_result *sum, const struct profile *from,
			     const unnamed_list *files)
{
	vector_for_each(file, files)
		if (file->is_stripped && note_stripped(sum, profile_string(from, file->path)))
			return -ENOMEM;
	return 0;
}

/* Copies the sum, without the frames and texts that no sample has. Samples keep their order. */
static int drop_unused(struct accumulator *accumulator)
{
	CLEANUP(merge_deinit) struct merge old = accumulator->merge;
	AUTO_VECTOR unnamed_list files = accumulator->sum.unnamed;

	accumulator->merge = (struct merge){};
	accumulator->sum.unnamed = (unnamed_list){};
	accumulator->thinning.rare_location = -1;

	int err = merge_add(&accumulator->merge, old.profile, NULL, NULL);

	accumulator->sum.profile = accumulator->merge.profile;
	return err ?: note_all_stripped(&accumulator->sum, old.profile, &files);
}

/* Thins the sum if it has grown too large, and adds the samples that are lost by that to @lost. */
static int thin(struct accumulator *accumulator, struct weight *lost)
{
	struct capture_result *sum = &accumulator->sum;
	struct thinned thinned = {};

	thinning_measure(&accumulator->thinning, sum->profile);
	if (!thinning_is_due(&accumulator->thinning, sum->profile, 0))
		return 0;

	int err = thinning_run(&accumulator->thinning, sum->profile, &sum->timeline, &thinned);

	thinned_account(&thinned, &sum->stats);
	thinned_add(&accumulator->thinned, &thinned);
	lost->count += thinned.lost.count;
	lost->time += thinned.lost.time;
	return err ?: drop_unused(accumulator);
}

/* The sum drops the labels that the slice has dropped, or its totals by pid would be partial. */
static int drop_same_labels(struct accumulator *accumulator, const struct capture_stats *slice)
{
	struct profile *sum = accumulator->merge.profile;

	if (sum)
		return thinning_shed(&accumulator->thinning, sum, &accumulator->sum.timeline,
				     slice->shed_labels);
	accumulator->thinning.shed_labels = slice->shed_labels;
	return 0;
}

/* Undoes result_complete(), since the merge needs the mappings in their original order. */
static int reopen(struct accumulator *accumulator)
{
	struct profile *sum = accumulator->merge.profile;

	if (accumulator->main_mapping)
		profile_set_main_mapping(sum, accumulator->main_mapping);
	accumulator->main_mapping = 0;
	if (sum)
		sum->comments.count = 0;
	return sum && mode_of_profile(sum) == MODE_HEAP ? heap_add_types(sum) : 0;
}

/*
 * A later slice's figures of what is in use replace the sum's. A merge keeps only the types that
 * both sides have, so a slice that lacks those is added through @copy.
 */
static int prepare_for_heap(struct accumulator *accumulator, const struct capture_result *slice,
			    struct merge *copy)
{
	if (mode_of_profile(slice->profile) != MODE_HEAP)
		return 0;
	if (accumulator->merge.profile && slice->slice != accumulator->sum.slice)
		heap_clear_in_use(accumulator->merge.profile, false);
	if (heap_has_in_use(slice->profile))
		return 0;
	return merge_add(copy, slice->profile, NULL, NULL) ?: heap_add_types(copy->profile);
}

int accumulator_add(struct accumulator *accumulator, const struct capture_result *slice,
		    const struct accumulator_filter *filter)
{
	CLEANUP(merge_deinit) struct merge copy = {};

	if (reopen(accumulator) || prepare_for_heap(accumulator, slice, &copy))
		return -ENOMEM;

	const struct profile *from = copy.profile ?: slice->profile;
	size_t size = slice->timeline.count ? profile_sample_count(from) * sizeof(uint32_t) : 0;
	AUTO_FREE uint32_t *places = size ? malloc(size) : NULL;
	struct addition addition = { .accumulator = accumulator,
				     .filter = filter,
				     .places = places };

	if (size && !places)
		return -ENOMEM;
	for (size_t i = 0; i < size / sizeof(*places); i++)
		places[i] = SAMPLE_LEFT_OUT;
	accumulator->metric = metric_of_profile(from);

	struct weight lost = lost_weight(&slice->stats);
	int err = drop_same_labels(accumulator, &slice->stats) ?:
			  merge_add(&accumulator->merge, from, edit_sample, &addition);

	accumulator->sum.profile = accumulator->merge.profile;
	if (err)
		return err;
	record_place(&addition);
	add_stats(&accumulator->sum.stats, &slice->stats, &addition);
	err = timeline_merge(&accumulator->sum.timeline, &slice->timeline, places,
			     accumulator->max_stacks);
	err = err ?: note_all_stripped(&accumulator->sum, slice->profile, &slice->unnamed);
	err = err ?: thin(accumulator, &lost);
	err = err ?: add_lost(accumulator, lost, from, addition.last_lost);
	accumulator->sum.stats.shed_labels = accumulator->thinning.shed_labels;

	if (!accumulator->slices++ || (!accumulator->duration && from->duration > NO_DURATION))
		accumulator->time = from->time;
	accumulator->duration += from->duration > NO_DURATION ? from->duration : 0;
	accumulator->sum.slice = slice->slice;
	return err;
}

const struct capture_result *accumulator_result(struct accumulator *accumulator)
{
	if (reopen(accumulator) ||
	    (!accumulator->merge.profile && add_lost(accumulator, (struct weight){}, NULL, 0)))
		return NULL;
	accumulator->sum.profile->time =
		accumulator->slices ? accumulator->time : (int64_t)clock_ns(CLOCK_REALTIME);
	accumulator->sum.profile->duration = accumulator->duration ?: NO_DURATION;

	int moved = result_complete(&accumulator->sum);

	accumulator->main_mapping = MAX(moved, 0);
	return moved < 0 ? NULL : &accumulator->sum;
}

int accumulator_move(struct accumulator *accumulator, struct capture_result *result)
{
	bool is_complete = accumulator_result(accumulator);

	if (is_complete) {
		*result = accumulator->sum;
		result->profile = merge_take(&accumulator->merge);
		accumulator->sum = (struct capture_result){};
	}
	accumulator_clear(accumulator);
	return is_complete ? 0 : -ENOMEM;
}

const struct capture_result *accumulator_take(struct accumulator *accumulator)
{
	struct capture_result sum;

	return accumulator_move(accumulator, &sum) ? NULL : result_share(&sum);
}
