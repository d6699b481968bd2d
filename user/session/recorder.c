// SPDX-License-Identifier: BSD-2-Clause
/*
 * The capture is cut wherever a listener opens or closes, so each listener is a range of slices.
 * Slices come back named, in order, and go to every listener whose range they are in.
 */
#include "user/session/recorder.h"

#include <errno.h>

#include "base/shortage.h"
#include "base/text.h"
#include "user/capture/config/memory_budget.h"
#include "user/capture/config/modes.h"
#include "user/capture/usdt/annotate.h"
#include "user/session/label_list.h"

/* An end of a range that the next cut will decide. */
#define UNDECIDED UINT64_MAX

#define FILTER_LABELS (1U << LABEL_PID | 1U << LABEL_CGROUP)

struct listener {
	struct recorder *recorder;
	struct listener_options options;
	uint64_t first, end; /* slices; the end is not one of them */
	bool is_closed;
	uint64_t samples_before; /* the capture's count when the range began */
	struct haul haul;
	struct journal journal;
	int error;
};

struct recorder {
	struct capture_options options;
	unsigned int extra_labels; /* that only filters need */
	string_list labels;
	struct capture *capture;
	struct late_names late_names;
	struct loop *loop;
	struct loop_source source;

	VECTOR(struct listener *) listeners; /* oldest first */
	const struct capture_result *recent; /* or NULL */

	struct settled_counts settled;
	struct thinned thinned; /* in the windows' sums */
	uint64_t slices_cut, slices_taken;
	bool needs_cut; /* the current slice cannot be the start of a range */
	bool unsettled, paused;
	uint64_t sampled_time, running_since;
};

static void wake(struct recorder *recorder)
{
	recorder->source.deadline = 0;
}

static bool takes_marks(const struct listener *listener)
{
	return listener->options.is_window && listener->first != UNDECIDED &&
	       listener->end == UNDECIDED;
}

/* A past label is for every profile that has yet to be delivered, closed or not. */
static int take_event(void *context, const struct program_event *event)
{
	struct recorder *recorder = context;
	bool is_past = event->type == EVENT_THREAD_PAST || event->type == EVENT_PROCESS_PAST;

	vector_for_each(slot, &recorder->listeners) {
		struct listener *listener = *slot;

		if (is_past ? recorder->options.timeline : takes_marks(listener))
			listener->error = listener->error ?: journal_add(&listener->journal, event);
	}
	return 0;
}

static void lose_events(void *context, uint64_t count)
{
	vector_for_each(listener, &((struct recorder *)context)->listeners)
		(*listener)->journal.lost += takes_marks(*listener) ? count : 0;
}

static bool is_wanted(const struct recorder *recorder)
{
	vector_for_each(listener, &recorder->listeners)
		if (!(*listener)->is_closed)
			return !recorder->paused;
	return false;
}

static uint64_t sampled_time(const struct recorder *recorder)
{
	if (!capture_is_running(recorder->capture))
		return recorder->sampled_time;
	return recorder->sampled_time + clock_ns(CLOCK_MONOTONIC) - recorder->running_since;
}

static int run_clocks(struct recorder *recorder, bool run)
{
	recorder->sampled_time = sampled_time(recorder);
	recorder->running_since = clock_ns(CLOCK_MONOTONIC);
	recorder->needs_cut |= run;
	return run ? capture_resume(recorder->capture) : capture_pause(recorder->capture);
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

/* Makes now a boundary between slices, and decides every end that was waiting for one. */
static int draw_boundary(struct recorder *recorder)
{
	struct capture_stats stats;
	int err = recorder->needs_cut ? cut(recorder) : 0;

	err = err ?: capture_hear(recorder->capture);
	err = err ?: capture_progress(recorder->capture, &stats);
	if (err)
		return err;
	vector_for_each(slot, &recorder->listeners) {
		struct listener *listener = *slot;

		if (listener->first == UNDECIDED) {
			listener->first = recorder->slices_cut;
			listener->samples_before = stats.samples;
		}
		if (listener->is_closed && listener->end == UNDECIDED)
			listener->end = recorder->slices_cut;
	}
	recorder->unsettled = false;
	return 0;
}

int recorder_settle(struct recorder *recorder)
{
	bool wanted = is_wanted(recorder);

	/* The clocks stop before a cut and start after it, so every sample has a listener. */
	int err = wanted ? 0 : run_clocks(recorder, false);

	if (!err && recorder->unsettled)
		err = draw_boundary(recorder);

	/* Naming is behind. The slice goes on, and a later turn tries again. */
	if (err == -EBUSY)
		err = 0;
	wake(recorder);
	return err || !wanted ? err : run_clocks(recorder, true);
}

static void count_slice(struct settled_counts *settled, const struct capture_stats *slice)
{
	for (int kind = 0; kind < RECORDED_KINDS; kind++)
		settled->stacks[kind] += slice->stacks[kind];
	for (int kind = 0; kind < STACK_KINDS; kind++)
		settled->times[kind] += slice->times[kind];
	settled->bpf_memory = slice->bpf_memory;
}

/* Consumes @slice. One without sampling is only for those who prefer it to nothing. */
static void distribute(struct recorder *recorder, struct capture_result *slice)
{
	bool was_sampled = slice->stats.samples || slice->profile->duration > 1;
	const struct capture_result *shared = result_share(slice);
	uint64_t number = recorder->slices_taken++;

	vector_for_each(slot, &recorder->listeners) {
		struct listener *listener = *slot;

		if (number < listener->first || number >= listener->end || listener->error)
			continue;
		if (was_sampled || (listener->options.takes_empty && number + 1 == listener->end &&
				    haul_is_empty(&listener->haul)))
			listener->error = shared ? haul_add(&listener->haul, shared) : -ENOMEM;
		if (listener->options.is_window)
			thinned_add(&recorder->thinned, &listener->haul.tally.thinned);
		listener->haul.tally.thinned = (struct thinned){};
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

static struct listener *first_complete(const struct recorder *recorder)
{
	vector_for_each(listener, &recorder->listeners)
		if ((*listener)->end <= recorder->slices_taken)
			return *listener;
	return NULL;
}

/* Leaves *@result NULL if it fails. */
static int take_result(struct listener *listener, const struct capture_result **result)
{
	CLEANUP(capture_result_deinit) struct capture_result annotated = {};
	int err = listener->error ?: haul_take(&listener->haul, result);

	/* If that changes anything, nobody else has the result: see add_listener(). */
	err = err   ?:
		      result_name_late((struct capture_result *)*result,
				       &listener->recorder->late_names);
	if (err)
		result_release(TAKE(*result));
	if (err || !annotate_is_needed(*result, &listener->journal))
		return err;
	err = annotate(*result, &listener->journal, &listener->recorder->options, &annotated);
	result_release(*result);
	*result = err ? NULL : result_share(&annotated);
	return *result ? 0 : -ENOMEM;
}

/* A done() can open and cancel listeners, so the search starts anew each time. */
static void deliver(struct recorder *recorder)
{
	for (struct listener *listener; (listener = first_complete(recorder));) {
		const struct capture_result *result = NULL;
		struct listener_options options = listener->options;
		int err = take_result(listener, &result);

		if (result && options.is_window) {
			result_release(recorder->recent);
			recorder->recent = result_hold(result);
		}
		recorder_cancel(listener);
		shortage_warn();
		options.done(options.context, err, result);
		result_release(result);
	}
}

static int on_due(void *context, short revents)
{
	struct recorder *recorder = context;
	int err = recorder_settle(recorder);

	(void)revents;
	err = err ?: capture_poll(recorder->capture);
	err = err ?: take_slices(recorder, capture_take);
	if (!err && capture_wants_cut(recorder->capture))
		err = cut(recorder);

	/* Probes stay in their files during a pause, and someone may be waiting to write one. */
	recorder->source.deadline = LOOP_NEVER;
	if (recorder->unsettled || recorder->options.wants_events ||
	    capture_is_running(recorder->capture))
		recorder->source.deadline =
			clock_ns(CLOCK_MONOTONIC) +
			(recorder->unsettled ? CAPTURE_POLL_INTERVAL :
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
		.late_names.max_frames = memory_limit(MEMORY_STACKS, MAX_LATE_FRAMES),
		.loop = loop,
	};
	new->options.late_names = options->is_one_profile ? &new->late_names : NULL;
	new->options.task_labels |= new->extra_labels;
	vector_for_each(pair, &options->labels)
		err = err ?: label_list_set(&new->labels, *pair);

	err = err ?: capture_create(&new->options, &new->capture);
	if (!err && options->wants_events)
		err = capture_listen(new->capture,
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
	while (recorder->listeners.count)
		recorder_cancel(recorder->listeners.items[0]);
	vector_deinit(&recorder->listeners);
	result_release(recorder->recent);
	loop_remove(recorder->loop, &recorder->source);
	capture_destroy(recorder->capture);
	late_names_deinit(&recorder->late_names);
	vector_deinit(&recorder->options.filtered_pids);
	string_list_free(&recorder->labels);
	free(recorder);
}

static int compare_pids(const void *a, const void *b)
{
	return COMPARE(*(const uint32_t *)a, *(const uint32_t *)b);
}

/* A slice that gives up its pid labels must still have those that a filter will look for. */
static int list_filtered_pids(struct recorder *recorder)
{
	id_list *pids = &recorder->options.filtered_pids;

	pids->count = 0;
	vector_for_each(listener, &recorder->listeners)
		if ((*listener)->haul.pid && vector_push(pids, (*listener)->haul.pid))
			return -ENOMEM;
	vector_sort(pids, compare_pids);
	return 0;
}

static int add_listener(struct recorder *recorder, const struct listener_options *options,
			unsigned int dropped_labels, struct listener **listener)
{
	struct listener *new = malloc(sizeof(*new));

	if (!new)
		return -ENOMEM;
	*new = (struct listener){ recorder, *options, .first = UNDECIDED, .end = UNDECIDED };

	int err = haul_init(&new->haul, recorder->options.max_stacks, dropped_labels,
			    &options->filter);

	/* A snapshot must not settle the names of frames in a slice that the window has too. */
	new->haul.always_copies = recorder->options.late_names && !options->is_window;
	err = err ?: vector_push(&recorder->listeners, new);
	err = err ?: list_filtered_pids(recorder);
	if (err)
		recorder_cancel(new);
	else
		*listener = new;
	wake(recorder);
	return err;
}

int recorder_open(struct recorder *recorder, const struct listener_options *options,
		  struct listener **listener)
{
	unsigned int dropped = options->drop_labels & recorder->options.task_labels;

	recorder->unsettled = true;
	return add_listener(recorder, options, dropped | recorder->extra_labels, listener);
}

void recorder_close(struct listener *listener)
{
	listener->is_closed = listener->recorder->unsettled = true;
	wake(listener->recorder);
}

void recorder_cancel(struct listener *listener)
{
	if (!listener)
		return;

	struct recorder *recorder = listener->recorder;
	size_t kept = 0;

	/* The cut frees what was sampled for it, if nobody else is listening. */
	if (!listener->is_closed)
		recorder_close(listener);
	vector_for_each(other, &recorder->listeners)
		if (*other != listener)
			recorder->listeners.items[kept++] = *other;
	recorder->listeners.count = kept;
	list_filtered_pids(recorder); /* no more than there were, so it cannot fail */
	haul_deinit(&listener->haul);
	journal_deinit(&listener->journal);
	free(listener);
}

static struct listener *open_window(const struct recorder *recorder)
{
	vector_for_each(listener, &recorder->listeners)
		if ((*listener)->options.is_window && !(*listener)->is_closed)
			return *listener;
	return NULL;
}

int recorder_peek(struct recorder *recorder, listener_done *done, void *context,
		  struct listener **listener)
{
	struct listener_options options = { .takes_empty = true, .done = done, .context = context };
	struct listener *window = open_window(recorder);

	if (!window)
		return -ENODATA;

	int err = capture_hear(recorder->capture);

	err = err ?: add_listener(recorder, &options, window->haul.tally.dropped_labels, listener);
	if (err)
		return err;
	recorder->needs_cut = true;
	(*listener)->first = MIN(window->first, recorder->slices_cut);
	(*listener)->error = window->error ?: haul_copy(&(*listener)->haul, &window->haul);
	(*listener)->error =
		(*listener)->error ?: journal_copy(&(*listener)->journal, &window->journal);
	recorder_close(*listener);
	return 0;
}

int recorder_take_window(struct recorder *recorder, const struct capture_result **result)
{
	struct listener *window = open_window(recorder);

	return window ? take_result(window, result) : -ENODATA;
}

int recorder_recent(struct recorder *recorder, listener_done *done, void *context,
		    struct listener **listener)
{
	struct listener_options options = { .done = done, .context = context };

	if (!recorder->recent)
		return recorder_peek(recorder, done, context, listener);

	int err = add_listener(recorder, &options, 0, listener);

	if (err)
		return err;
	(*listener)->first = (*listener)->end = 0;
	(*listener)->is_closed = true;
	(*listener)->error = haul_add(&(*listener)->haul, recorder->recent);
	return 0;
}

int recorder_pause(struct recorder *recorder, bool paused)
{
	recorder->paused = paused;
	return recorder_settle(recorder);
}

int recorder_clear(struct recorder *recorder)
{
	struct listener *window = open_window(recorder);

	if (!window)
		return 0;
	haul_clear(&window->haul);
	journal_deinit(&window->journal);
	window->error = 0;
	window->first = UNDECIDED;
	recorder->unsettled = true;
	return recorder_settle(recorder);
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
	recorder->needs_cut = recorder->unsettled = true;
	return recorder_settle(recorder);
}

int recorder_mark(struct recorder *recorder, const char *name, const char *metadata)
{
	struct listener *window = open_window(recorder);
	struct program_event mark = {
		.type = EVENT_MARK, .time = kernel_clock_ns(), .name = name, .value = metadata
	};

	return window ? journal_add(&window->journal, &mark) : -ENODATA;
}

int recorder_status(struct recorder *recorder, struct recorder_status *status)
{
	const struct listener *window = open_window(recorder);

	*status = (struct recorder_status){ .mode = recorder->options.mode,
					    .paused = recorder->paused,
					    .collecting = capture_is_running(recorder->capture),
					    .listeners = recorder->listeners.count,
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

int recorder_finish(struct recorder *recorder)
{
	CLEANUP(capture_result_deinit) struct capture_result slice = {};
	int err = capture_hear(recorder->capture);

	loop_remove(recorder->loop, &recorder->source);
	vector_for_each(listener, &recorder->listeners) {
		(*listener)->first = MIN((*listener)->first, recorder->slices_cut);
		(*listener)->end = MIN((*listener)->end, recorder->slices_cut + 1);
	}

	err = err ?: run_clocks(recorder, false);
	err = err ?: take_slices(recorder, capture_wait);
	err = err ?: capture_finish(recorder->capture, &slice);
	if (err)
		return err;
	distribute(recorder, &slice);
	deliver(recorder);
	return 0;
}
