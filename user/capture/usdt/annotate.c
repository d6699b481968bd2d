// SPDX-License-Identifier: BSD-2-Clause
#include "user/capture/usdt/annotate.h"

#include <inttypes.h>

#include "base/log.h"
#include "user/capture/collect/published.h"
#include "user/capture/usdt/past_labels.h"
#include "user/profile/label_budget.h"
#include "user/profile/merge.h"

struct annotator {
	struct profile *plain;
	uint64_t wall_offset;
	uint32_t time_key, time_unit;

	past_label_list past; /* its keys and values are strings of ->plain */
	struct interner past_sets;
	struct label_budget budget;

	tick_list ticks; /* sorted by sample */
	size_t next;
	int64_t split_off; /* ticks that have been split off the current sample */

	uint64_t lost_events, untimed;
};

bool annotate_is_needed(const struct capture_result *plain, const struct journal *journal)
{
	return plain->timeline.count || journal->marks.count || interner_count(&journal->notes) ||
	       journal->lost;
}

static int add_past_label(struct annotator *annotator, const struct program_event *event)
{
	struct label_text text = { event->name, event->value };
	int refused = 1;

	if (!published_is_reserved(text.key))
		refused = label_budget_admit(&annotator->budget, &text, 1);
	annotator->lost_events += MAX(refused, 0);
	if (refused)
		return MIN(refused, 0);

	int key = profile_add_string(annotator->plain, event->name);
	int value = profile_add_string(annotator->plain, event->value);
	bool is_for_thread = event->type == USDT_THREAD_PAST;
	uint32_t owner = is_for_thread ? event->tid : event->pid;
	struct past_label label = { event->from, event->to, owner, is_for_thread, key, value };

	return key < 0 || value < 0 ? -ENOMEM : vector_push(&annotator->past, label);
}

static int gather_past_labels(struct annotator *annotator, const struct journal *journal,
			      const struct capture_options *options)
{
	vector_for_each(entry, &journal->past_labels) {
		struct program_event event = journal_event(journal, entry);

		if (!published_is_dropped(options, event.name) && add_past_label(annotator, &event))
			return -ENOMEM;
	}
	return 0;
}

static int compare_ticks(const void *left, const void *right)
{
	const struct tick *a = left, *b = right;

	return COMPARE(a->sample, b->sample) ?: COMPARE(a->time, b->time);
}

static int prepare_ticks(struct annotator *annotator, const tick_list *timeline)
{
	struct profile_value_type time;

	if (profile_value_type(annotator->plain, PROFILE_TIME_LABEL, "nanoseconds", &time) ||
	    vector_assign(&annotator->ticks, timeline->items, timeline->count))
		return -ENOMEM;
	annotator->time_key = time.type;
	annotator->time_unit = time.unit;

	int cut = past_labels_assign(&annotator->past, &annotator->ticks, &annotator->past_sets);

	annotator->lost_events += MAX(cut, 0);
	vector_sort(&annotator->ticks, compare_ticks);
	return MIN(cut, 0);
}

/*
 * A past label replaces only a label that the program itself has set. An empty value removes the
 * label, since pprof treats an empty string as no value.
 */
static int put_past_label(struct sample_draft *draft, const struct past_label *past)
{
	struct profile_label new = { .key = past->key, .text = past->value, .is_published = true };

	vector_for_each(label, &draft->labels) {
		if (label->key != past->key)
			continue;
		if (label->is_published)
			*label = new.text ? new : draft->labels.items[--draft->labels.count];
		return 0;
	}
	return new.text ? vector_push(&draft->labels, new) : 0;
}

static int label_tick(const struct annotator *annotator, const struct tick *tick,
		      struct sample_draft *draft)
{
	const uint32_t *set = interner_data(&annotator->past_sets, tick->past);
	size_t count = interner_size(&annotator->past_sets, tick->past) / sizeof(*set);
	struct profile_label time = { .key = annotator->time_key,
				      .number = (int64_t)(tick->time + annotator->wall_offset),
				      .unit = annotator->time_unit };
	int err = vector_push(&draft->labels, time);

	for (size_t i = 0; !err && i < count; i++)
		err = put_past_label(draft, &annotator->past.items[set[i]]);
	return err;
}

/*
 * The merge calls this repeatedly for one sample, and each call splits off one tick. Any count that
 * is left after the last tick becomes a sample without a time.
 */
static int split_sample(void *context, const struct profile *plain, struct sample_draft *draft)
{
	struct annotator *annotator = context;
	bool has_tick = annotator->next < annotator->ticks.count &&
			annotator->ticks.items[annotator->next].sample == draft->index;
	int64_t count = draft->values[0], share = has_tick ? 1 : count - annotator->split_off;

	for (size_t i = 0; count && i < plain->sample_types.count; i++)
		draft->values[i] = draft->values[i] / count * share;
	annotator->split_off = has_tick ? annotator->split_off + 1 : 0;
	if (!has_tick)
		return 1;

	const struct tick *tick = &annotator->ticks.items[annotator->next++];

	return label_tick(annotator, tick, draft) ?: MERGE_AGAIN;
}

static int add_marks(struct profile *profile, const struct journal *journal, uint64_t wall_offset)
{
	vector_for_each(entry, &journal->marks) {
		struct program_event event = journal_event(journal, entry);
		struct mark mark = {
			.name = event.name,
			.metadata = event.value,
			.wall_time_us = (event.time + wall_offset) / 1000,
			.steady_time_ns = event.time,
			.vm_kb = event.vm_kb,
			.rss_kb = event.rss_kb,
			.pid = event.pid,
			.tid = event.tid,
		};

		if (marks_add(&profile->marks, &mark))
			return -ENOMEM;
	}
	marks_sort(&profile->marks);
	return 0;
}

static int report_loss(struct profile *profile, const char *what, uint64_t count,
		       const char *remedy)
{
	char text[64];

	if (!count)
		return 0;
	snprintf(text, sizeof(text), "%s: %" PRIu64, what, count);
	log_warning_once_per(what, "%s; %s", text, remedy);
	return profile_add_comment(profile, text);
}

static int add_comments(struct profile *profile, const struct annotator *annotator,
			const struct journal *journal)
{
	int err = report_loss(
		profile, "samples without a time", annotator->untimed,
		"the timeline is full, so lower -F, or raise --max-stacks or any limit on memory");

	if (!err)
		err = report_loss(
			profile, "events lost", annotator->lost_events,
			"programs sent them too fast, past a limit or with a reserved key");
	for (size_t i = 0; !err && i < interner_count(&journal->notes); i++)
		err = profile_add_comment(profile, interner_data(&journal->notes, i));
	return err;
}

static int copy_unnamed(const struct capture_result *plain, struct capture_result *annotated)
{
	vector_for_each(file, &plain->unnamed) {
		struct unnamed_file copy = *file;
		int path = profile_add_string(annotated->profile,
					      profile_string(plain->profile, file->path));

		copy.path = path;
		if (path < 0 || vector_push(&annotated->unnamed, copy))
			return -ENOMEM;
	}
	return 0;
}

static void annotator_deinit(struct annotator *annotator)
{
	vector_deinit(&annotator->past);
	interner_deinit(&annotator->past_sets);
	label_budget_deinit(&annotator->budget);
	vector_deinit(&annotator->ticks);
}

int annotate(const struct capture_result *plain, const struct journal *journal,
	     const struct capture_options *options, struct capture_result *annotated)
{
	CLEANUP(merge_deinit) struct merge merge = {};
	CLEANUP(annotator_deinit)
	struct annotator annotator = { .plain = plain->profile,
				       .wall_offset = timeline_wall_offset(),
				       .budget = published_budget(options->max_stacks),
				       .lost_events = journal->lost };
	merge_edit_fn *edit = plain->timeline.count ? split_sample : NULL;
	int err = gather_past_labels(&annotator, journal, options);

	if (plain->timeline.count)
		annotator.untimed =
			plain->stats.in_kernel + plain->stats.from_snapshot - plain->timeline.count;
	err = err ?: prepare_ticks(&annotator, &plain->timeline);
	err = err ?: merge_add(&merge, plain->profile, edit, &annotator);
	annotated->slice = plain->slice;
	annotated->stats = plain->stats;
	annotated->profile = merge_take(&merge);
	err = err ?: add_marks(annotated->profile, journal, annotator.wall_offset);
	err = err ?: add_comments(annotated->profile, &annotator, journal);
	return err ?: copy_unnamed(plain, annotated);
}
