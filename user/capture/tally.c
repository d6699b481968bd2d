// SPDX-License-Identifier: BSD-2-Clause
#include "user/capture/tally.h"

#include <errno.h>

#include "user/capture/collector.h"
#include "user/capture/memory.h"

/* One slice on its way in. */
struct addition {
	struct tally *tally;
	const struct tally_filter *filter;
	uint64_t kept[STACK_STATUSES];
	uint64_t labels_dropped;
	size_t last_lost; /* a sample whose user labels the lost ones can have */
	uint32_t *places; /* of its samples in the sum, if it has a timeline */

	/* Only afterwards does the merge show whether it took a sample. */
	struct {
		size_t index;
		enum stack_status status;
		int64_t count, refused_before;
	} offered;
};

void tally_init(struct tally *tally, uint64_t max_stacks, unsigned int dropped_labels)
{
	*tally = (struct tally){ .max_stacks = max_stacks, .dropped_labels = dropped_labels };
	tally->published = label_budget_for(max_stacks);
}

void tally_deinit(struct tally *tally)
{
	merge_deinit(&tally->merge);
	label_budget_deinit(&tally->published);
	vector_deinit(&tally->sum.unnamed);
	vector_deinit(&tally->sum.timeline);
}

void tally_clear(struct tally *tally)
{
	enum capture_mode mode = tally->mode;
	int64_t period = tally->period;

	tally_deinit(tally);
	tally_init(tally, tally->max_stacks, tally->dropped_labels);
	tally->mode = mode;
	tally->period = period;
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

static bool passes(const struct tally_filter *filter, const struct profile *profile,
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

static bool is_marker(const struct profile *profile, uint32_t index, enum marker marker)
{
	const struct profile_location *location = &profile->locations.items[index];

	return location->mapping == PROFILE_NO_MAPPING &&
	       !strcmp(profile_string(profile, profile_frame_name(profile, location, 0)),
		       marker_name(marker));
}

static bool is_marked(const struct profile *profile, const struct sample_draft *draft,
		      enum marker marker)
{
	return is_marker(profile, draft->locations.items[draft->locations.count - 1], marker);
}

static enum stack_status status_of(const struct profile *profile, const struct sample_draft *draft)
{
	if (is_marked(profile, draft, MARKER_TRUNCATED))
		return STACK_TRUNCATED;
	vector_for_each(location, &draft->locations)
		if (is_marker(profile, *location, MARKER_GAP))
			return STACK_INCOMPLETE;
	return is_marked(profile, draft, MARKER_INCOMPLETE) ? STACK_INCOMPLETE : STACK_WHOLE;
}

static void settle_offer(struct addition *addition)
{
	int64_t refused = addition->tally->merge.refused;

	if (addition->places && addition->offered.count &&
	    refused == addition->offered.refused_before)
		addition->places[addition->offered.index] =
			addition->tally->merge.profile->latest_sample;
	if (refused == addition->offered.refused_before)
		addition->kept[addition->offered.status] += addition->offered.count;
	else
		addition->last_lost = addition->offered.index;
	addition->offered = (typeof(addition->offered)){ .refused_before = refused };
}

/* The merge knows only a limit on the number of stacks, and takes 0 for none. */
static void limit_stacks(struct tally *tally)
{
	const struct profile *sum = tally->merge.profile;
	bool is_spent = memory_is_spent(sum, &tally->published);

	tally->merge.max_stacks = is_spent ? MAX(profile_sample_count(sum), 1) : tally->max_stacks;
}

static int offer(void *context, const struct profile *from, struct sample_draft *draft)
{
	struct addition *addition = context;

	settle_offer(addition);
	if (is_marked(from, draft, MARKER_LOST)) {
		addition->last_lost = draft->index;
		return 0;
	}
	if (addition->filter && !passes(addition->filter, from, draft))
		return 0;
	addition->offered.status = status_of(from, draft);
	addition->offered.index = draft->index;
	addition->offered.count = draft->values[0];
	drop_labels(from, addition->tally->dropped_labels, draft);
	limit_stacks(addition->tally);

	int removed = label_budget_filter(&addition->tally->published, from, draft->labels.items,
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
static int add_lost(struct tally *tally, struct weight weight, const struct profile *from,
		    size_t index)
{
	struct profile *lost = mode_new_profile(tally->mode, tally->period);
	struct label_set labels = {};
	int err = lost ? 0 : -ENOMEM;

	if (!err && (weight.count || weight.time))
		err = copy_user_labels(from, index, lost, &labels);
	err = err ?: collector_add_lost(lost, &labels, weight);
	tally->merge.max_stacks = 0;
	err = err ?: merge_add(&tally->merge, lost, NULL, NULL);
	tally->sum.profile = tally->merge.profile;
	profile_destroy(lost);
	return err;
}

static void add_stats(struct capture_stats *sum, const struct capture_stats *slice,
		      const uint64_t kept[STACK_STATUSES], uint64_t refused)
{
	uint64_t all = slice->in_kernel + slice->from_snapshot, taken = 0;

	for (int status = 0; status < STACK_STATUSES; status++) {
		sum->stacks[status] += kept[status];
		taken += kept[status];
	}
	for (int loss = 0; loss < LOSSES; loss++)
		sum->lost[loss] += slice->lost[loss];
	sum->lost[LOST_MAX_STACKS] += refused;
	sum->samples += taken + refused + total_lost(slice);

	/* A sample does not say where it was unwound, so a part of a slice gets its share. */
	uint64_t from_snapshot = all ? (unsigned __int128)slice->from_snapshot * taken / all : 0;

	sum->from_snapshot += from_snapshot;
	sum->in_kernel += taken - from_snapshot;
	sum->snapshots_refused += MIN(slice->snapshots_refused, kept[STACK_INCOMPLETE]);
	sum->stride = MAX(sum->stride, slice->stride);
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

/* The merge needs its mappings in the order that it gave them. */
static void reopen(struct tally *tally)
{
	if (tally->main_mapping)
		profile_set_main_mapping(tally->merge.profile, tally->main_mapping);
	tally->main_mapping = 0;
	if (tally->merge.profile)
		tally->merge.profile->comments.count = 0;
}

int tally_add(struct tally *tally, const struct capture_result *slice,
	      const struct tally_filter *filter)
{
	const struct profile *from = slice->profile;
	size_t size = slice->timeline.count ? profile_sample_count(from) * sizeof(uint32_t) : 0;
	AUTO_FREE uint32_t *places = size ? malloc(size) : NULL;
	struct addition addition = { .tally = tally, .filter = filter, .places = places };

	if (size && !places)
		return -ENOMEM;
	for (size_t i = 0; i < size / sizeof(*places); i++)
		places[i] = SAMPLE_LEFT_OUT;
	reopen(tally);
	tally->mode = mode_of_profile(from);
	tally->period = from->period;
	tally->merge.refused = tally->merge.refused_last = 0;

	int err = merge_add(&tally->merge, from, offer, &addition);

	settle_offer(&addition);
	err = err   ?:
		      timeline_merge(&tally->sum.timeline, &slice->timeline, places,
				     tally->max_stacks);
	add_stats(&tally->sum.stats, &slice->stats, addition.kept, tally->merge.refused);
	tally->sum.stats.labels_dropped =
		MIN(tally->sum.stats.labels_dropped + slice->stats.labels_dropped +
			    addition.labels_dropped,
		    tally->sum.stats.samples);

	struct weight lost = lost_weight(&slice->stats);

	lost.count += tally->merge.refused;
	lost.time += tally->mode == MODE_CPU ? 0 : tally->merge.refused_last;
	tally->sum.stats.lost_time += lost.time;
	err = err ?: add_lost(tally, lost, from, addition.last_lost);
	vector_for_each(file, &slice->unnamed)
		if (!err && file->is_stripped)
			err = note_stripped(&tally->sum, profile_string(from, file->path));

	if (!tally->slices++ || (!tally->duration && from->duration > NO_DURATION))
		tally->time = from->time;
	tally->duration += from->duration > NO_DURATION ? from->duration : 0;
	tally->sum.slice = slice->slice;
	return err;
}

const struct capture_result *tally_result(struct tally *tally)
{
	reopen(tally);
	if (!tally->merge.profile && add_lost(tally, (struct weight){}, NULL, 0))
		return NULL;
	tally->sum.profile->time = tally->slices ? tally->time : (int64_t)clock_ns(CLOCK_REALTIME);
	tally->sum.profile->duration = tally->duration ?: NO_DURATION;

	int moved = result_complete(&tally->sum);

	tally->main_mapping = MAX(moved, 0);
	return moved < 0 ? NULL : &tally->sum;
}
