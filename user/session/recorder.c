// SPDX-License-Identifier: BSD-2-Clause
/*
 * The recorder cuts the capture wherever a subscriber opens or closes, so each subscriber's span is
 * a range of slices. For example, an HTTP request that arrives in the middle of a window, and ends
 * before it, splits the window into three slices. The request gets the second, and the window gets
 * all three.
 *
 * The capture hands the slices back in order, once they are named. distribute() adds each one to
 * every subscriber whose range it is in, and deliver() calls done() for those whose range is
 * complete.
 */
#include "user/session/recorder.h"

#include <errno.h>

#include "base/log.h"
#include "base/text.h"
#include "user/capture/config/memory_budget.h"
#include "user/capture/config/modes.h"
#include "user/capture/usdt/annotate.h"
#include "user/session/label_list.h"

/* The start or end of a range that has been asked for, until the next cut gives it a number. */
#define UNDECIDED UINT64_MAX

#define FILTER_LABELS (1U << LABEL_PID | 1U << LABEL_CGROUP)

struct subscriber {
	struct recorder *recorder;
	struct subscriber_options options;
	uint64_t first, end; /* its slices are first to end - 1 */
	bool is_closed;
	uint64_t samples_before; /* the capture's count when the range began */
	struct journal journal;
	int error;

	/*
	 * Most windows are one slice, which is shared and not copied. The accumulator is used only
	 * for a second slice, a filter, labels to drop, or a result that has to be changed.
	 */
	const struct capture_result *only_slice; /* NULL unless the accumulator is empty */
	struct accumulator accumulator;
	bool needs_copy;
};

struct recorder {
	struct capture_options options;
	unsigned int extra_labels; /* that only filters need */
	string_list labels;
	struct capture *capture;
	struct loop *loop;
	struct loop_source source;

	VECTOR(struct subscriber *) subscribers; /* oldest first */
	const struct capture_result *recent;	 /* or NULL */

	struct settled_counts settled;
	struct thinned thinned; /* in the windows' sums */
	uint64_t slices_cut, slices_taken;
	bool needs_cut; /* the open slice is in use, so no new range can start with it */
	bool needs_sync, paused;
	uint64_t sampled_time, running_since;
};

static void wake(struct recorder *recorder)
{
	recorder->source.deadline = 0;
}

static bool takes_marks(const struct subscriber *subscriber)
{
	return subscriber->options.is_window && subscriber->first != UNDECIDED &&
	       subscriber->end == UNDECIDED;
}

/* A label that a program sets on past samples goes to every subscriber, open or closed. */
static int take_event(void *context, const struct program_event *event)
{
	struct recorder *recorder = context;
	bool is_past = event->type == USDT_THREAD_PAST || event->type == USDT_PROCESS_PAST;

	vector_for_each(slot, &recorder->subscribers) {
		struct subscriber *subscriber = *slot;

		if (is_past ? recorder->options.timeline : takes_marks(subscriber))
			subscriber->error =
				subscriber->error ?: journal_add(&subscriber->journal, event);
	}
	return 0;
}

static void lose_events(void *context, uint64_t count)
{
	vector_for_each(subscriber, &((struct recorder *)context)->subscribers)
		(*subscriber)->journal.lost += takes_marks(*subscriber) ? count : 0;
}

static bool should_sample(const struct recorder *recorder)
{
	vector_for_each(subscriber, &recorder->subscribers)
		if (!(*subscriber)->is_closed)
			return !recorder->paused;
	return false;
}

static uint64_t sampled_time(const struct recorder *recorder)
{
	if (!capture_is_running(recorder->capture))
		return recorder->sampled_time;
	return recorder->sampled_time + clock_ns(CLOCK_MONOTONIC) - recorder->running_since;
}

static int set_sampling(struct recorder *recorder, bool run)
{
	recorder->sampled_time = sampled_time(recorder);
	recorder->needs_cut |= run;

	int err = run ? capture_resume(recorder->capture) : capture_pause(recorder->capture);

	recorder->running_since = clock_ns(CLOCK_MONOTONIC);
	return err;
}

static int cut(struct recorder *recorder)
{
	int result = capture_cut(recorder->capture);

	if (result < 0)
		return result;
	recorder->slices_cut++;
	recorder->needs_cut = capture_is_running(recorder->capture);
	return 0;
}

/* Cuts the capture if need be, and gives every UNDECIDED start and end the new slice's number. */
static int decide_ranges(struct recorder *recorder)
{
	struct capture_stats stats;
	int err = recorder->needs_cut ? cut(recorder) : 0;

	err = err ?: capture_read_usdt(recorder->capture);
	err = err ?: capture_progress(recorder->capture, &stats);
	if (err)
		return err;
	vector_for_each(slot, &recorder->subscribers) {
		struct subscriber *subscriber = *slot;

		if (subscriber->first == UNDECIDED) {
			subscriber->first = recorder->slices_cut;
			subscriber->samples_before = stats.samples;
		}
		if (subscriber->is_closed && subscriber->end == UNDECIDED)
			subscriber->end = recorder->slices_cut;
	}
	recorder->needs_sync = false;
	return 0;
}

int recorder_sync(struct recorder *recorder)
{
	bool wanted = should_sample(recorder);

	/*
	 * Sampling stops before a cut and starts after it, so that every sample has a subscriber.
	 */
	int err = wanted ? 0 : set_sampling(recorder, false);

	if (!err && recorder->needs_sync)
		err = decide_ranges(recorder);

	/* Too many slices wait for names. The open slice goes on, and a later turn tries again. */
	if (err == -EBUSY)
		err = 0;
	wake(recorder);
	return err || !wanted ? err : set_sampling(recorder, true);
}

static void count_slice(struct settled_counts *settled, const struct capture_stats *slice)
{
	for (int kind = 0; kind < RECORDED_KINDS; kind++)
		settled->stacks[kind] += slice->stacks[kind];
	for (int kind = 0; kind < STACK_KINDS; kind++)
		settled->times[kind] += slice->times[kind];
	settled->bpf_memory = slice->bpf_memory;
}

static bool is_empty(const struct subscriber *subscriber)
{
	return !subscriber->only_slice && !subscriber->accumulator.slices;
}

/* @slice is a shared result. */
static int add_slice(struct subscriber *subscriber, const struct capture_result *slice)
{
	const struct accumulator_filter *filter = &subscriber->options.filter;
	struct accumulator *accumulator = &subscriber->accumulator;

	if (is_empty(subscriber) && !filter->cgroup && !filter->pid &&
	    !accumulator->dropped_labels && !subscriber->needs_copy) {
		subscriber->only_slice = result_hold(slice);
		return 0;
	}

	const struct capture_result *first = TAKE(subscriber->only_slice);
	int err = first ? accumulator_add(accumulator, first, NULL) : 0;

	result_release(first);
	return err ?: accumulator_add(accumulator, slice, filter);
}

/* Gives a new subscriber that has no filter all that @source has so far. */
static int copy_slices(struct subscriber *subscriber, struct subscriber *source)
{
	if (!source->accumulator.slices)
		return source->only_slice ? add_slice(subscriber, source->only_slice) : 0;

	const struct capture_result *sum = accumulator_result(&source->accumulator);

	return sum ? accumulator_add(&subscriber->accumulator, sum, NULL) : -ENOMEM;
}

static int take_sum(struct subscriber *subscriber, const struct capture_result **sum)
{
	if (is_empty(subscriber))
		return -ENODATA;
	*sum = TAKE(subscriber->only_slice) ?: accumulator_take(&subscriber->accumulator);
	return *sum ? 0 : -ENOMEM;
}

/* Consumes @slice. A slice without sampling goes only to an empty subscriber with takes_empty. */
static void distribute(struct recorder *recorder, struct capture_result *slice)
{
	bool was_sampled = slice->stats.samples || slice->profile->duration > 1;
	const struct capture_result *shared = result_share(slice);
	uint64_t number = recorder->slices_taken++;

	vector_for_each(slot, &recorder->subscribers) {
		struct subscriber *subscriber = *slot;

		if (number < subscriber->first || number >= subscriber->end || subscriber->error)
			continue;
		if (was_sampled || (subscriber->options.takes_empty &&
				    number + 1 == subscriber->end && is_empty(subscriber)))
			subscriber->error = shared ? add_slice(subscriber, shared) : -ENOMEM;
		if (subscriber->options.is_window)
			thinned_add(&recorder->thinned, &subscriber->accumulator.thinned);
		subscriber->accumulator.thinned = (struct thinned){};
	}
	result_release(shared);
}

/* @take is capture_take() or capture_wait(). */
static int take_slices(struct recorder *recorder,
		       int (*take)(struct capture *capture, struct capture_result *result))
{
	for (;;) {
		CLEANUP(capture_result_deinit) struct capture_result slice = {};
		int taken = take(recorder->capture, &slice);

		if (taken <= 0)
			return taken;
		count_slice(&recorder->settled, &slice.stats);
		distribute(recorder, &slice);
	}
}

static struct subscriber *first_complete(const struct recorder *recorder)
{
	vector_for_each(subscriber, &recorder->subscribers)
		if ((*subscriber)->end <= recorder->slices_taken)
			return *subscriber;
	return NULL;
}

/* Leaves *@result NULL if it fails. */
static int take_result(struct subscriber *subscriber, const struct capture_result **result)
{
	CLEANUP(capture_result_deinit) struct capture_result annotated = {};
	int err = subscriber->error ?: take_sum(subscriber, result);

	/* If that changes anything, nobody else has the result: see add_subscriber(). */
	err = err   ?:
		      capture_name_late(subscriber->recorder->capture,
					(struct capture_result *)*result);
	if (err)
		result_release(TAKE(*result));
	if (err || !annotate_is_needed(*result, &subscriber->journal))
		return err;
	err = annotate(*result, &subscriber->journal, &subscriber->recorder->options, &annotated);
	result_release(*result);
	*result = err ? NULL : result_share(&annotated);
	return *result ? 0 : -ENOMEM;
}

/* A done() can open and cancel subscribers, so each search starts from the beginning. */
static void deliver(struct recorder *recorder)
{
	for (struct subscriber *subscriber; (subscriber = first_complete(recorder));) {
		const struct capture_result *result = NULL;
		struct subscriber_options options = subscriber->options;
		int err = take_result(subscriber, &result);

		if (result && options.is_window) {
			result_release(recorder->recent);
			recorder->recent = result_hold(result);
		}
		recorder_cancel(subscriber);
		log_shortage();
		options.done(options.context, err, result);
		result_release(result);
	}
}

static int on_due(void *context, short revents)
{
	struct recorder *recorder = context;
	int err = recorder_sync(recorder);

	(void)revents;
	err = err ?: capture_poll(recorder->capture);
	err = err ?: take_slices(recorder, capture_take);
	if (!err && capture_wants_cut(recorder->capture))
		err = cut(recorder);

	/*
	 * With USDT probes we poll even during a pause, since a writer may be waiting for one of
	 * their files.
	 */
	recorder->source.deadline = LOOP_NEVER;
	if (recorder->needs_sync || capture_has_probes(&recorder->options) ||
	    capture_is_running(recorder->capture))
		recorder->source.deadline =
			clock_ns(CLOCK_MONOTONIC) +
			(recorder->needs_sync ? CAPTURE_POLL_INTERVAL :
						capture_poll_interval(recorder->capture));
	if (!err)
		deliver(recorder);
	return err;
}

int recorder_create(const struct capture_options *options, bool can_filter, struct loop *loop,
		    struct recorder **recorder)
{
	struct recorder *new = malloc(sizeof(*new));
	int err = 0;

	if (!new)
		return -ENOMEM;
	*new = (struct recorder){
		.options = *options,
		.extra_labels = can_filter ? FILTER_LABELS & ~options->task_labels : 0,
		.loop = loop,
	};
	new->options.task_labels |= new->extra_labels;
	vector_for_each(pair, &options->labels)
		err = err ?: label_list_set(&new->labels, *pair);

	err = err ?: capture_create(&new->options, &new->capture);
	if (!err && options->wants_events)
		err = capture_start_usdt(new->capture,
					 &(struct event_sink){ take_event, lose_events, new });
	if (!err) {
		new->source =
			(struct loop_source){ capture_fd(new->capture), POLLIN, 0, on_due, new };
		err = loop_add(loop, &new->source);
	}
	if (err)
		recorder_destroy(new);
	else
		*recorder = new;
	return err;
}

void recorder_destroy(struct recorder *recorder)
{
	if (!recorder)
		return;
	while (recorder->subscribers.count)
		recorder_cancel(recorder->subscribers.items[0]);
	vector_deinit(&recorder->subscribers);
	result_release(recorder->recent);
	loop_remove(recorder->loop, &recorder->source);
	capture_destroy(recorder->capture);
	vector_deinit(&recorder->options.filtered_pids);
	string_list_free(&recorder->labels);
	free(recorder);
}

static int compare_pids(const void *a, const void *b)
{
	return COMPARE(*(const uint32_t *)a, *(const uint32_t *)b);
}

/* A full slice drops its pid labels, but must keep those that a subscriber's filter looks for. */
static int list_filtered_pids(struct recorder *recorder)
{
	id_list *pids = &recorder->options.filtered_pids;

	pids->count = 0;
	vector_for_each(subscriber, &recorder->subscribers) {
		uint32_t pid = (*subscriber)->options.filter.pid;

		if (pid && vector_push(pids, pid))
			return -ENOMEM;
	}
	vector_sort(pids, compare_pids);
	return 0;
}

static int add_subscriber(struct recorder *recorder, const struct subscriber_options *options,
			  unsigned int dropped_labels, struct subscriber **subscriber)
{
	struct subscriber *new = malloc(sizeof(*new));

	if (!new)
		return -ENOMEM;
	*new = (struct subscriber){ recorder, *options, .first = UNDECIDED, .end = UNDECIDED };
	accumulator_init(&new->accumulator, recorder->options.max_stacks, dropped_labels);

	const char **cgroup = &new->options.filter.cgroup;
	int err = *cgroup && !(*cgroup = strdup(*cgroup)) ? -ENOMEM : 0;

	/* A snapshot must not settle the names of frames in a slice that the window has too. */
	new->needs_copy = recorder->options.is_one_profile && !options->is_window;
	err = err ?: vector_push(&recorder->subscribers, new);
	err = err ?: list_filtered_pids(recorder);
	if (err)
		recorder_cancel(new);
	else
		*subscriber = new;
	wake(recorder);
	return err;
}

int recorder_open(struct recorder *recorder, const struct subscriber_options *options,
		  struct subscriber **subscriber)
{
	unsigned int dropped = options->drop_labels & recorder->options.task_labels;

	recorder->needs_sync = true;
	return add_subscriber(recorder, options, dropped | recorder->extra_labels, subscriber);
}

void recorder_close(struct subscriber *subscriber)
{
	subscriber->is_closed = subscriber->recorder->needs_sync = true;
	wake(subscriber->recorder);
}

void recorder_cancel(struct subscriber *subscriber)
{
	if (!subscriber)
		return;

	struct recorder *recorder = subscriber->recorder;
	size_t kept = 0;

	/* Closing causes a cut, which frees the samples if no other subscriber wants them. */
	if (!subscriber->is_closed)
		recorder_close(subscriber);
	vector_for_each(other, &recorder->subscribers)
		if (*other != subscriber)
			recorder->subscribers.items[kept++] = *other;
	recorder->subscribers.count = kept;
	list_filtered_pids(recorder); /* no more than there were, so it cannot fail */
	result_release(subscriber->only_slice);
	accumulator_deinit(&subscriber->accumulator);
	free((char *)subscriber->options.filter.cgroup);
	journal_deinit(&subscriber->journal);
	free(subscriber);
}

static struct subscriber *open_window(const struct recorder *recorder)
{
	vector_for_each(subscriber, &recorder->subscribers)
		if ((*subscriber)->options.is_window && !(*subscriber)->is_closed)
			return *subscriber;
	return NULL;
}

int recorder_peek(struct recorder *recorder, subscriber_done *done, void *context,
		  struct subscriber **subscriber)
{
	struct subscriber_options options = { .takes_empty = true,
					      .done = done,
					      .context = context };
	struct subscriber *window = open_window(recorder);

	if (!window)
		return -ENODATA;

	int err = capture_read_usdt(recorder->capture);

	err = err   ?:
		      add_subscriber(recorder, &options, window->accumulator.dropped_labels,
				     subscriber);
	if (err)
		return err;
	recorder->needs_cut = true;
	(*subscriber)->first = MIN(window->first, recorder->slices_cut);
	(*subscriber)->error = window->error ?: copy_slices(*subscriber, window);
	(*subscriber)->error =
		(*subscriber)->error ?: journal_copy(&(*subscriber)->journal, &window->journal);
	recorder_close(*subscriber);
	return 0;
}

int recorder_take_window(struct recorder *recorder, const struct capture_result **result)
{
	struct subscriber *window = open_window(recorder);

	return window ? take_result(window, result) : -ENODATA;
}

int recorder_recent(struct recorder *recorder, subscriber_done *done, void *context,
		    struct subscriber **subscriber)
{
	struct subscriber_options options = { .done = done, .context = context };

	if (!recorder->recent)
		return recorder_peek(recorder, done, context, subscriber);

	int err = add_subscriber(recorder, &options, 0, subscriber);

	if (err)
		return err;
	(*subscriber)->first = (*subscriber)->end = 0;
	(*subscriber)->is_closed = true;
	(*subscriber)->error = add_slice(*subscriber, recorder->recent);
	return 0;
}

int recorder_pause(struct recorder *recorder, bool paused)
{
	recorder->paused = paused;
	return recorder_sync(recorder);
}

int recorder_clear(struct recorder *recorder)
{
	struct subscriber *window = open_window(recorder);

	if (!window)
		return 0;
	result_release(TAKE(window->only_slice));
	accumulator_clear(&window->accumulator);
	journal_deinit(&window->journal);
	window->error = 0;
	window->first = UNDECIDED;
	recorder->needs_sync = true;
	return recorder_sync(recorder);
}

int recorder_label(struct recorder *recorder, const char *pair)
{
	if (recorder->options.timeline && starts_with(pair, PROFILE_TIME_LABEL "="))
		return -EPERM;
	if (mode_sets_label(recorder->options.mode, pair))
		return -EPERM;

	int err = label_list_set(&recorder->labels, pair);

	err = err ?: capture_set_labels(recorder->capture, &recorder->labels);
	if (err)
		return err;

	/* Labels change only at a cut, so even an empty slice needs one. */
	recorder->needs_cut = recorder->needs_sync = true;
	return recorder_sync(recorder);
}

int recorder_mark(struct recorder *recorder, const char *name, const char *metadata)
{
	struct subscriber *window = open_window(recorder);
	struct program_event mark = {
		.type = USDT_MARK, .time = kernel_clock_ns(), .name = name, .value = metadata
	};

	return window ? journal_add(&window->journal, &mark) : -ENODATA;
}

int recorder_status(struct recorder *recorder, struct recorder_status *status)
{
	const struct subscriber *window = open_window(recorder);

	*status = (struct recorder_status){ .mode = recorder->options.mode,
					    .paused = recorder->paused,
					    .collecting = capture_is_running(recorder->capture),
					    .subscribers = recorder->subscribers.count,
					    .sampled_time = sampled_time(recorder),
					    .settled = recorder->settled };

	int err = capture_progress(recorder->capture, &status->stats);

	status->unread_files = capture_unread_files(recorder->capture);
	memcpy(status->stats.times, status->settled.times, sizeof(status->stats.times));
	thinned_account(&recorder->thinned, &status->stats);
	if (recorder->options.max_cpu)
		status->rate = (double)recorder->options.frequency / status->stats.stride;
	status->window_error = window ? window->error : 0;
	status->has_data = window && window->first != UNDECIDED &&
			   status->stats.samples > window->samples_before;
	return err;
}

bool recorder_target_ended(struct recorder *recorder)
{
	return capture_target_ended(recorder->capture);
}

static bool has_new_subscriber(const struct recorder *recorder)
{
	vector_for_each(subscriber, &recorder->subscribers)
		if ((*subscriber)->first == UNDECIDED)
			return true;
	return false;
}

int recorder_finish(struct recorder *recorder)
{
	CLEANUP(capture_result_deinit) struct capture_result slice = {};
	int err = capture_read_usdt(recorder->capture) ?: set_sampling(recorder, false);

	loop_remove(recorder->loop, &recorder->source);

	/* A subscriber that has only just been opened must not get the samples from before that. */
	if (!err && has_new_subscriber(recorder))
		err = take_slices(recorder, capture_wait) ?: decide_ranges(recorder);
	vector_for_each(subscriber, &recorder->subscribers)
		(*subscriber)->end = MIN((*subscriber)->end, recorder->slices_cut + 1);
	err = err ?: take_slices(recorder, capture_wait);
	err = err ?: capture_finish(recorder->capture, &slice);
	if (err)
		return err;
	distribute(recorder, &slice);
	deliver(recorder);
	return 0;
}
