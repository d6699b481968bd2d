// SPDX-License-Identifier: BSD-2-Clause
#include "user/agent/windows.h"

#include <inttypes.h>
#include <sys/timerfd.h>

#include "base/log.h"
#include "user/agent/schedule.h"

/* This clock keeps running during a suspend, and cannot be set. */
#define SCHEDULE_CLOCK CLOCK_BOOTTIME

struct windows {
	struct windows_options options;
	struct loop *loop;
	struct recorder *recorder;
	struct store *store, *marks; /* each may be NULL */

	struct schedule schedule;
	struct loop_source timer;
	struct subscriber *open; /* or NULL */
	uint64_t opened, unfinished;
	bool stopped;

	struct window_counters counters, marks_counters;
	int error; /* of the last window, before it reached the store */
};

static void warn_of_lost_samples(const struct capture_stats *stats)
{
	if (total_lost(stats))
		log_warning_once(
			"%" PRIu64 " of a window's %" PRIu64
			" samples are [lost]; its comments say why, and ctl status counts any more",
			total_lost(stats), stats->samples);
}

static void on_window(void *context, int error, const struct capture_result *window)
{
	struct windows *windows = context;

	windows->unfinished--;
	if (windows->store)
		store_submit(windows->store, window);
	if (windows->marks)
		store_submit(windows->marks, window);
	if (error == -ENODATA)
		return;
	windows->counters.finished++;
	windows->error = error;
	if (error) {
		windows->counters.lost++;
		log_line(LOG_ERROR, "a window is lost: %s; lower --max-stacks", strerror(-error));
		return;
	}
	warn_of_lost_samples(&window->stats);
	if (windows->options.finished)
		windows->options.finished(windows->options.context, window);
}

static int open_window(struct windows *windows)
{
	struct subscriber_options options = { .is_window = true,
					      .done = on_window,
					      .context = windows };
	int err = recorder_open(windows->recorder, &options, &windows->open);

	windows->opened += !err;
	windows->unfinished += !err;
	return err;
}

/* Setting a timerfd also clears its expiry, so the descriptor never needs to be read. */
static int set_timer(const struct windows *windows)
{
	struct itimerspec when = { .it_value = ns_timespec(schedule_deadline(&windows->schedule)) };

	if (timerfd_settime(windows->timer.fd, TFD_TIMER_ABSTIME, &when, NULL))
		return log_error(-errno, "cannot set the timer for the next window: %m");
	return 0;
}

static int on_timer(void *context, short revents)
{
	struct windows *windows = context;
	struct schedule_step step = schedule_advance(&windows->schedule, clock_ns(SCHEDULE_CLOCK));

	(void)revents;
	if (step.close) {
		recorder_close(TAKE(windows->open));
		if (windows->opened == windows->options.count ||
		    recorder_target_ended(windows->recorder)) {
			windows_stop(windows);
			return 0;
		}
	}
	windows->counters.skipped += step.skipped;

	int err = step.open ? open_window(windows) : 0;

	return err ?: set_timer(windows);
}

int windows_create(const struct windows_options *options, struct loop *loop,
		   struct windows **windows)
{
	struct windows *new = malloc(sizeof(*new));

	if (!new)
		return -ENOMEM;
	*new = (struct windows){
		.options = *options,
		.loop = loop,
		.timer = { timerfd_create(SCHEDULE_CLOCK, TFD_CLOEXEC), POLLIN, LOOP_NEVER,
			   on_timer, new },
	};

	int err = new->timer.fd < 0 ? log_error(-errno, "cannot make a timer: %m") : 0;

	if (!err && options->store)
		err = store_create(options->store, loop, &new->counters, &new->store);
	if (!err && options->marks)
		err = store_create(options->marks, loop, &new->marks_counters, &new->marks);
	if (err)
		windows_destroy(new);
	else
		*windows = new;
	return err;
}

void windows_destroy(struct windows *windows)
{
	if (!windows)
		return;
	store_destroy(windows->store);
	store_destroy(windows->marks);
	loop_remove(windows->loop, &windows->timer);
	cleanup_close(&windows->timer.fd);
	free(windows);
}

int windows_start(struct windows *windows, struct recorder *recorder)
{
	windows->recorder = recorder;
	windows->schedule = (struct schedule){ .origin = clock_ns(SCHEDULE_CLOCK),
					       .interval = windows->options.interval,
					       .duration = windows->options.duration,
					       .is_open = true };

	int err = loop_add(windows->loop, &windows->timer);

	err = err ?: open_window(windows);
	return err ?: set_timer(windows);
}

void windows_stop(struct windows *windows)
{
	windows->stopped = true;
	loop_remove(windows->loop, &windows->timer);
	if (windows->open)
		recorder_close(TAKE(windows->open));
	if (windows->store)
		store_begin_shutdown(windows->store);
	if (windows->marks)
		store_begin_shutdown(windows->marks);
}

bool windows_are_over(const struct windows *windows)
{
	return windows->stopped && !windows->unfinished &&
	       (!windows->store || store_is_idle(windows->store)) &&
	       (!windows->marks || store_is_idle(windows->marks));
}

int windows_error(const struct windows *windows)
{
	int err = windows->store ? store_error(windows->store) : 0;

	return windows->error ?: err ?: windows->marks ? store_error(windows->marks) : 0;
}

const struct window_counters *windows_counters(const struct windows *windows)
{
	return &windows->counters;
}

void windows_describe(const struct windows *windows, FILE *stream)
{
	const struct window_counters *counters = &windows->counters;

	fprintf(stream, "windows_finished: %" PRIu64 "\n", counters->finished);
	fprintf(stream, "windows_written: %" PRIu64 "\n", counters->written);
	fprintf(stream, "windows_lost: %" PRIu64 "\n", counters->lost);
	fprintf(stream, "windows_skipped: %" PRIu64 "\n", counters->skipped);
	fprintf(stream, "files_pruned: %" PRIu64 "\n", counters->pruned);
	fprintf(stream, "bytes_written: %" PRIu64 "\n", counters->bytes_written);
}
