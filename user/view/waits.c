// SPDX-License-Identifier: BSD-2-Clause
/*
 * The cause of a wait is the innermost function of the program's own. The causes and their callers
 * form a tree. A row follows that tree for as long as the callers agree, and splits where they
 * part.
 */
#include "user/view/waits.h"

#include "base/clock.h"
#include "base/text.h"
#include "base/util.h"
#include "user/profile/format/format.h"
#include "user/profile/heap_values.h"
#include "user/profile/own_frames.h"
#include "user/profile/units.h"
#include "user/view/sums.h"

/* A caller tells waits apart if it has this share of a table. */
#define LEAST_PERCENT 2

/* The cause, and the callers that are shown after it. */
#define ROW_NAMES 3

/* Further out, stacks differ more in how they got there than in what they wait for. */
#define MAX_CALLERS 8

/* An idle thread spends this share of the profile on one cause, and wakes this seldom. */
#define IDLE_PERCENT	 98
#define IDLE_WAKEUP_RATE 10

#define NAME_WIDTH 60

struct thread {
	int64_t waits;
	bool has_one_cause;
};

struct causes {
	const struct view *view;
	struct own_frames own;
	int tid_key, state_key;
	struct hashmap thread_numbers, times; /* the second is by thread and cause */
	VECTOR(struct thread) threads;
	bool wants_idle;
	VECTOR(uint32_t) path;
};

struct row {
	int64_t value;
	const struct node *state, *names[ROW_NAMES];
	size_t count;
};

typedef VECTOR(struct row) row_list;

static const char *state_of(const struct causes *causes, const struct profile_sample *sample)
{
	const struct profile_label *state = sample_label(sample, causes->state_key);

	return profile_string(causes->view->profile, state ? state->text : 0);
}

/* A waker's frames are no part of the wait. A running thread's time is in whatever it runs. */
static int find_cause(struct causes *causes, const struct profile_sample *sample)
{
	size_t waker = waker_depth(causes->view->profile, sample),
	       first = waker < sample->depth ? waker + 1 : 0;

	return own_frames_find(&causes->own, sample->locations + first, sample->depth - first,
			       !strcmp(state_of(causes, sample), "running"));
}

/* Returns NULL if the sample has no thread, or its thread has no waits. */
static struct thread *thread_of(const struct causes *causes, const struct profile_sample *sample)
{
	const struct profile_label *tid = sample_label(sample, causes->tid_key);
	const struct hashmap_entry *known =
		tid ? hashmap_find(&causes->thread_numbers, (uint32_t)tid->number) : NULL;

	return known ? &causes->threads.items[known->number] : NULL;
}

static int note_thread(struct causes *causes, const struct profile_sample *sample)
{
	const struct profile_label *tid = sample_label(sample, causes->tid_key);

	if (!tid || starts_with(state_of(causes, sample), "runn"))
		return 0;
	if (find_cause(causes, sample) ||
	    (!thread_of(causes, sample) &&
	     (vector_push(&causes->threads, (struct thread){}) ||
	      hashmap_put(&causes->thread_numbers, (uint32_t)tid->number,
			  causes->threads.count - 1))))
		return -ENOMEM;

	struct thread *thread = thread_of(causes, sample);
	uint64_t key = (uint64_t)(thread - causes->threads.items) << 32 |
		       (causes->own.names.count ? *causes->own.names.items : 0);
	const struct hashmap_entry *known = hashmap_find(&causes->times, key);
	uint64_t time = (known ? known->number : 0) + sample->values[causes->view->sample_type];

	thread->waits += sample->values[0];
	thread->has_one_cause |= percent(time, causes->view->profile->duration) >= IDLE_PERCENT;
	return hashmap_put(&causes->times, key, time);
}

static bool is_idle(const struct causes *causes, const struct thread *thread)
{
	return thread && thread->has_one_cause &&
	       (double)thread->waits <=
		       IDLE_WAKEUP_RATE * (1 + to_seconds(causes->view->profile->duration));
}

/* The path becomes the thread's state, the cause, and its callers. */
static int keep_cause(void *context, struct paths *paths, struct path *path)
{
	struct causes *causes = context;
	const struct profile *profile = causes->view->profile;
	struct profile_sample sample = profile_sample(profile, path->sample);

	if (is_idle(causes, thread_of(causes, &sample)) != causes->wants_idle)
		return 0;
	if (find_cause(causes, &sample) ||
	    (!causes->own.names.count && vector_push(&causes->own.names, 0)))
		return -ENOMEM;
	causes->path.count = 0;
	for (size_t i = 0; i <= MIN(causes->own.names.count, 1 + MAX_CALLERS); i++) {
		int name = paths_add_name(
			paths, i ? profile_string(profile, causes->own.names.items[i - 1]) :
				   state_of(causes, &sample));

		if (name < 0 || vector_push(&causes->path, name))
			return -ENOMEM;
	}
	path->names = causes->path.items;
	path->depth = causes->path.count;
	path->group = NO_GROUP;
	return 1;
}

static bool is_telling(const struct sums *sums, const struct node *node)
{
	return node && node->total.value > 0 &&
	       percent(node->total.value, sums->nodes.items->total.value) >= LEAST_PERCENT;
}

/* The first node from @node on that has several callers which matter, or NULL. */
static const struct node *find_fork(const struct sums *sums, const struct node *node)
{
	for (const struct node *first; is_telling(sums, first = sums_node(sums, node->first_child));
	     node = first)
		if (is_telling(sums, sums_node(sums, first->next_sibling)))
			return node;
	return NULL;
}

/* Gives each caller at a row's fork a row of its own, at the end of the list. */
static int split_row(const struct sums *sums, row_list *rows, size_t index)
{
	struct row row = rows->items[index];
	const struct node *last = row.names[row.count - 1];
	const struct node *fork = row.count < ROW_NAMES ? find_fork(sums, last) : NULL;
	const struct node *caller = sums_node(sums, (fork ?: last)->first_child);

	/* A cause that has one caller is shown with it. */
	if (!fork && row.count == 1 && caller && caller->total.value == last->total.value)
		rows->items[index].names[rows->items[index].count++] = caller;
	for (row.count++; fork && is_telling(sums, caller);
	     caller = sums_node(sums, caller->next_sibling)) {
		row.names[row.count - 1] = caller;
		row.value = caller->total.value;
		rows->items[index].value -= row.value;
		if (vector_push(rows, row))
			return -ENOMEM;
	}
	return 0;
}

static int compare_rows(const void *left, const void *right)
{
	const struct row *a = left, *b = right;

	return COMPARE(b->value, a->value) ?:
					     COMPARE(a->names[a->count - 1], b->names[b->count - 1]);
}

static int list_rows(const struct sums *sums, row_list *rows)
{
	int err = 0;

	for_each_child(state, sums, sums->nodes.items) for_each_child(cause, sums, state) err =
		err ?: vector_push(rows, (struct row){ cause->total.value, state, { cause }, 1 });
	for (size_t i = 0; !err && i < rows->count; i++)
		err = split_row(sums, rows, i);
	vector_sort(rows, compare_rows);
	return err;
}

static void print_row(FILE *stream, const struct sums *sums, const struct row *row, bool has_states)
{
	const struct view *view = sums->paths.view;
	char text[QUANTITY_SIZE], name[NAME_WIDTH + 1];

	fprintf(stream, "%6.1f%% %9s  ", percent(row->value, sums->nodes.items->total.value),
		format_quantity(text, row->value, view_unit(view), view->unit));
	text_escape(name, sizeof(name), paths_name(&sums->paths, row->state->name), TEXT_TERMINAL);
	if (has_states)
		fprintf(stream, "%-8s  ", name);
	for (size_t i = 0; i < row->count; i++) {
		const char *whole = sums_name(sums, row->names[i]);
		size_t length = text_escape(name, sizeof(name), whole, TEXT_TERMINAL);

		fprintf(stream, "%s%s%s", i ? " < " : "", name,
			length < strlen(whole) ? "..." : "");
	}
	fputc('\n', stream);
}

static int print_table(FILE *stream, struct causes *causes, const char *whose, size_t limit)
{
	CLEANUP(sums_deinit) struct sums sums;
	AUTO_VECTOR row_list rows = {};
	bool has_states = profile_has_label(causes->view->profile, STATE_KEY);
	int err = sums_by_edited_path(&sums, causes->view, keep_cause, causes) ?:
			  list_rows(&sums, &rows);

	if (err || !rows.count)
		return err;
	fprintf(stream, "%7s %9s  %scause < its callers%s\n", "share", "time",
		has_states ? "state     " : "", whose);
	for (size_t i = 0; i < MIN(rows.count, limit ?: SIZE_MAX) && rows.items[i].value > 0; i++)
		print_row(stream, &sums, &rows.items[i], has_states);
	fputc('\n', stream);
	return 0;
}

int waits_print(FILE *stream, const struct view *view)
{
	const struct profile *profile = view->profile;
	struct causes causes = { view,
				 { .profile = profile },
				 profile_find_string(profile, "tid"),
				 .state_key = profile_find_string(profile, STATE_KEY) };
	bool is_waiting = !strcmp(view_unit(view), "nanoseconds") &&
			  profile_find_sample_type(profile, "cpu") < 0;
	char whose[64];
	size_t idle = 0;
	int err = 0;

	for (size_t i = 0; !err && is_waiting && i < profile_sample_count(profile); i++) {
		struct profile_sample sample = profile_sample(profile, i);

		err = note_thread(&causes, &sample);
	}
	vector_for_each(thread, &causes.threads)
		idle += is_idle(&causes, thread);
	err = err   ?:
		      print_table(stream, &causes, idle ? ", in the threads that work" : "",
				  view->limit);
	snprintf(whose, sizeof(whose), ", in %zu %s throughout", idle,
		 idle == 1 ? "thread that waits" : "threads that wait");
	causes.wants_idle = true;
	err = err ?: print_table(stream, &causes, whose, (view->limit + 1) / 2);

	own_frames_deinit(&causes.own);
	hashmap_deinit(&causes.thread_numbers);
	hashmap_deinit(&causes.times);
	vector_deinit(&causes.threads);
	vector_deinit(&causes.path);
	return err;
}

const struct format waits_format = {
	.content = "a table",
	.is_plain_text = true,
	.needs_names = true,
	.write = waits_print,
};
