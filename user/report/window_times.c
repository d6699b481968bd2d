// SPDX-License-Identifier: BSD-2-Clause
#include "user/report/window_times.h"

#include "base/util.h"

/* A page with this many opens in a few seconds. */
#define MAX_TIMED_SAMPLES 1000000

/* Joining them further would leave no chart. */
#define LEAST_WINDOWS 32

struct stamp {
	struct time_key key;
	int64_t time, width; /* a time of 0 keeps the one that a sample has */
};

static int64_t round_down(int64_t time, int64_t width)
{
	return width ? MAX(time - time % width, 1) : time;
}

static int set_time(void *context, const struct profile *profile, struct sample_draft *draft)
{
	const struct stamp *stamp = context;

	(void)profile;
	vector_for_each(label, &draft->labels) {
		if (!label_is_time(label, stamp->key))
			continue;
		label->number = round_down(stamp->time ?: label->number, stamp->width);
		return 1;
	}
	return vector_push(&draft->labels, (struct profile_label){ .key = stamp->key.key, .number = round_down(stamp->time, stamp->width), .unit = stamp->key.unit }) ?: 1;
}

static int add_stamped(struct merge *merge, struct profile *profile, int64_t time, int64_t width)
{
	struct time_key key = { profile_add_string(profile, PROFILE_TIME_LABEL),
				profile_add_string(profile, "nanoseconds") };

	return MIN(MIN(key.key, key.unit), 0) ?:
		       merge_add(merge, profile, set_time, &(struct stamp){ key, time, width });
}

/* Keeps the history in order, with one window for each time. */
static int add_window(struct history *history, struct window window, int64_t width)
{
	window.time = round_down(window.time, width);

	size_t at =
		bisect(i, history->windows.count, history->windows.items[i].time >= window.time);

	if (at == history->windows.count || history->windows.items[at].time != window.time)
		return vector_splice(&history->windows, at, 0, &window, 1);

	struct window *known = &history->windows.items[at];

	known->end = MAX(known->end, window.end);
	known->duration += MIN(window.duration, INT64_MAX - known->duration);
	return 0;
}

static int join_windows(struct window_times *times, struct merge *merge)
{
	CLEANUP(history_deinit) struct history old = *times->history;
	AUTO_PROFILE struct profile *profile = merge_take(merge);
	int64_t span = old.windows.items[old.windows.count - 1].time - old.windows.items->time;
	int err = 0;

	/* Each width is a multiple of the one before, so that a joined window stays together. */
	*times->history = (struct history){};
	times->width = times->width ? times->width + MIN(times->width, INT64_MAX - times->width) :
				      span / (int64_t)(old.windows.count / 2) + 1;
	vector_for_each(window, &old.windows)
		err = err ?: add_window(times->history, *window, times->width);
	return err ?: add_stamped(merge, profile, 0, times->width);
}

int window_times_add(struct window_times *times, struct merge *merge, struct profile *window)
{
	struct time_range range = profile_time_range(window);
	int err = add_stamped(merge, window, range.from, times->width);

	err = err   ?:
		      add_window(times->history,
				 (struct window){ .time = range.from,
						  .end = range.to,
						  .duration = MAX(window->duration, 0) },
				 times->width);
	if (err || profile_sample_count(merge->profile) <= MAX_TIMED_SAMPLES ||
	    times->history->windows.count / 2 < LEAST_WINDOWS)
		return err;
	return join_windows(times, merge);
}
