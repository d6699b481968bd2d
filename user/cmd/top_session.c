// SPDX-License-Identifier: BSD-2-Clause
/*
 * At each interval, top closes its subscriber to the recorder and opens the next. It adds the
 * results up in an accumulator, which the plain table shows. The screen shows either that or the
 * most recent results.
 *
 * The loop's callbacks only note what has happened. refresh() acts on that after each turn, so the
 * browser never looks at a sum that has changed since it was given it.
 */
#include "user/cmd/top_session.h"

#include <inttypes.h>
#include <limits.h>
#include <time.h>

#include "base/log.h"
#include "base/memory_stream.h"
#include "user/cmd/outputs.h"
#include "user/cmd/startup.h"
#include "user/session/recent.h"
#include "user/session/recorder.h"
#include "user/view/screen.h"
#include "user/view/table.h"

/* Unless --interval is given. With the first, a load leaves the screen within 2.5 s of its end. */
#define SCREEN_INTERVAL (500 * NSEC_PER_MSEC)
#define TEXT_INTERVAL	NSEC_PER_SEC

/* After a stop signal, a reader of stdout that takes nothing for this long gets no more. */
#define READER_TIMEOUT NSEC_PER_SEC

/* The screen has to be polled, to notice a change of size or a terminal that takes output again. */
#define SCREEN_POLL_INTERVAL (100 * NSEC_PER_MSEC)

struct top {
	const struct top_options *options;
	struct loop loop;
	struct loop_source signals, timer, keys, output;
	uint64_t interval;
	uint64_t next_interval, end; /* CLOCK_MONOTONIC */
	bool is_paused, is_stopping, time_is_up;

	struct recorder *recorder;
	struct subscriber *subscriber; /* the open one */
	size_t results_due;	       /* from subscribers that have been closed */
	size_t results_cleared;	       /* how many of those are from before a clear */
	struct accumulator accumulator;
	struct recent recent;
	bool shows_all, sum_has_changed;
	int error; /* from a result */
	bool has_saved;
	bool has_cleared_saved; /* so only the file has the samples that were saved */

	struct screen *screen; /* NULL for plain text */
	struct browser browser;
	bool needs_drawing;

	char *table; /* the plain text that is on its way to stdout, or NULL */
	size_t table_size, table_written;
	int stdout_error; /* -EPIPE is not a failure: the reader has had enough */
};

static int on_signal(void *context, short revents)
{
	struct top *top = context;

	(void)revents;
	top->is_stopping |= read_stop_signal(top->signals.fd);
	return 0;
}

/* A write of more than PIPE_BUF bytes could block, even though stdout is ready. */
static int write_some(struct top *top)
{
	ssize_t length = write(STDOUT_FILENO, top->table + top->table_written,
			       MIN(top->table_size - top->table_written, PIPE_BUF));

	if (length < 0)
		return errno == EAGAIN || errno == EINTR ? 0 : -errno;
	top->table_written += length;
	return 0;
}

/* If stdout fails, the capture ends, but its samples are still saved. */
static int on_stdout(void *context, short revents)
{
	struct top *top = context;

	top->stdout_error = top->table && revents ? write_some(top) : -EPIPE;
	top->output.deadline = LOOP_NEVER;
	if (top->stdout_error)
		top->output.fd = -1;
	if (top->stdout_error || top->table_written == top->table_size) {
		free(TAKE(top->table));
		top->output.events = 0;
	}
	return 0;
}

static int on_keys(void *context, short revents)
{
	struct top *top = context;

	if (revents & ~POLLIN)
		top->stdout_error = -EPIPE;
	top->keys.deadline = clock_ns(CLOCK_MONOTONIC) + SCREEN_POLL_INTERVAL;
	return 0;
}

static int queue_table(struct top *top, const struct profile *profile)
{
	AUTO_FCLOSE FILE *stream = memory_stream_open(&top->table, &top->table_size);
	struct view view = view_of(profile);

	view.limit = top->options->limit;
	view.group_by = top->options->group_by;
	if (!stream || table_write(stream, &view) || fputc('\n', stream) < 0 || fflush(stream))
		return -ENOMEM;
	top->table_written = 0;
	top->output.events = POLLOUT;
	return 0;
}

/* A slow reader misses some tables, but no samples, since each table has the whole sum. */
static int show(struct top *top)
{
	if (!top->sum_has_changed || top->table || (!top->screen && top->stdout_error))
		return 0;

	const struct capture_result *sum = top->screen && !top->shows_all ?
						   recent_sum(&top->recent) :
						   accumulator_result(&top->accumulator);

	if (!sum)
		return -ENOMEM;
	top->sum_has_changed = false;
	top->needs_drawing = true;
	return top->screen ? browser_show(&top->browser, sum->profile) :
			     queue_table(top, sum->profile);
}

static const char *state(const struct top *top)
{
	if (!top->is_paused)
		return recorder_target_ended(top->recorder) ? "TARGET ENDED" : "sampling";
	return top->results_due ? "pausing" : "PAUSED";
}

static void draw(struct top *top)
{
	const struct capture_stats *stats =
		&(top->shows_all ? &top->accumulator : &top->recent.accumulator)->sum.stats;
	const struct profile *profile = top->browser.view.profile;
	char status[128];

	snprintf(status, sizeof(status),
		 "%s  %s %.1fs  %" PRIu64 " samples  %.1f%% whole  %" PRIu64 " lost", state(top),
		 top->shows_all ? "all" : "last", profile ? to_seconds(profile->duration) : 0,
		 stats->samples, share_whole_by_time(stats->times), total_lost(stats));
	screen_draw(top->screen, &top->browser, status);
	top->needs_drawing = false;
}

static void on_result(void *context, int error, const struct capture_result *result)
{
	struct top *top = context;

	top->results_due--;
	top->needs_drawing = true;
	if (top->results_cleared) {
		top->results_cleared--;
	} else if (error != -ENODATA) {
		top->error = top->error	   ?:
				     error ?:
					     accumulator_add(&top->accumulator, result, NULL);
		top->error = top->error ?: top->screen ? recent_add(&top->recent, result) : 0;
		top->sum_has_changed = true;
	}
}

static int next_subscriber(struct top *top)
{
	struct subscriber_options options = { .takes_empty = true,
					      .done = on_result,
					      .context = top };

	if (top->subscriber) {
		recorder_close(TAKE(top->subscriber));
		top->results_due++;
	}
	return recorder_open(top->recorder, &options, &top->subscriber);
}

static int on_timer(void *context, short revents)
{
	struct top *top = context;
	uint64_t now = clock_ns(CLOCK_MONOTONIC), interval = top->interval;

	(void)revents;
	top->time_is_up = now >= top->end || (!top->screen && recorder_target_ended(top->recorder));
	top->next_interval = now + interval - (now - top->next_interval) % interval;
	top->timer.deadline = MIN(top->next_interval, top->end);
	return top->time_is_up || top->is_paused ? 0 : next_subscriber(top);
}

static int toggle_pause(struct top *top)
{
	top->is_paused = !top->is_paused;

	int err = top->is_paused ? next_subscriber(top) : 0;

	return err ?: recorder_pause(top->recorder, top->is_paused);
}

static int clear(struct top *top)
{
	int err = next_subscriber(top) ?: recorder_sync(top->recorder);

	top->results_cleared = top->results_due;
	top->has_cleared_saved = top->has_saved;
	accumulator_clear(&top->accumulator);
	recent_clear(&top->recent);
	top->sum_has_changed = true;
	return err ?: show(top);
}

static int toggle_sum(struct top *top)
{
	top->shows_all = !top->shows_all;
	top->sum_has_changed = true;
	return show(top);
}

static int open_output(output_list *outputs, const char *path)
{
	int err = outputs_add(outputs, path, FORMAT_BY_NAME) ?: outputs_open(outputs);

	if (!err && outputs_use_stdout(outputs))
		return log_error(-EINVAL, "stdout is taken by the view; give -o a file");
	return err;
}

static const char *new_name(char *name, size_t size)
{
	time_t now = time(NULL);
	struct tm parts;
	size_t length = strftime(name, size, "stacktap-%Y%m%dT%H%M%SZ", gmtime_r(&now, &parts));

	snprintf(name + length, size - length, ".pb.gz");
	for (int number = 2; !access(name, F_OK); number++)
		snprintf(name + length, size - length, "-%d.pb.gz", number);
	return name;
}

static int save(struct top *top)
{
	CLEANUP(outputs_deinit) output_list outputs = {};
	const struct capture_result *sum = accumulator_result(&top->accumulator);
	char name[64];
	const char *path = top->options->path ?: new_name(name, sizeof(name));
	int err = sum ? open_output(&outputs, path) : -ENOMEM;

	err = err ?: outputs_write(&outputs, sum);
	if (err)
		return err;
	log_plain("Wrote %s, with %" PRIu64 " samples.", path, sum->stats.samples);
	top->has_saved = true;
	top->has_cleared_saved = false;
	return 0;
}

static int obey_keys(struct top *top)
{
	int result = 0;

	while (!result && !top->is_stopping) {
		int request = screen_read_keys(top->screen, &top->browser);

		if (request <= SCREEN_NOTHING)
			return request;
		if (request == SCREEN_QUIT)
			top->is_stopping = true;
		else if (request == SCREEN_PAUSE)
			result = toggle_pause(top);
		else if (request == SCREEN_TOGGLE_SUM)
			result = toggle_sum(top);
		else if (request == SCREEN_CLEAR)
			result = clear(top);
		else
			save(top); /* its failure has been shown, and must not cost the profile */
	}
	return result;
}

static bool is_over(const struct top *top)
{
	return top->is_stopping || top->time_is_up || top->stdout_error;
}

static int refresh(struct top *top)
{
	int err = top->error ?: show(top);

	if (err || !top->screen)
		return err;
	err = obey_keys(top);
	if (!err && (top->needs_drawing || screen_is_stale(top->screen)))
		draw(top);
	return err;
}

static int serve(struct top *top)
{
	uint64_t now = clock_ns(CLOCK_MONOTONIC);

	top->interval = top->options->interval ?: top->screen ? SCREEN_INTERVAL : TEXT_INTERVAL;
	top->next_interval = now + top->interval;
	top->end = top->options->duration ? now + top->options->duration : LOOP_NEVER;
	top->timer =
		(struct loop_source){ -1, 0, MIN(top->next_interval, top->end), on_timer, top };

	int err = loop_add(&top->loop, &top->timer);

	if (!err && top->screen) {
		top->keys = (struct loop_source){ screen_fd(top->screen), POLLIN, 0, on_keys, top };
		err = loop_add(&top->loop, &top->keys);
	}
	while (!err && !is_over(top)) {
		err = loop_turn(&top->loop);
		if (!err && !is_over(top))
			err = refresh(top);
	}
	loop_remove(&top->loop, &top->timer);
	loop_remove(&top->loop, &top->keys);
	return err;
}

static int flush_table(struct top *top)
{
	int err = 0;

	while (!err && top->table) {
		if (top->is_stopping && top->output.deadline == LOOP_NEVER)
			top->output.deadline = clock_ns(CLOCK_MONOTONIC) + READER_TIMEOUT;
		err = loop_turn(&top->loop);
	}
	return err;
}

/* Takes the last samples, for the file and for the table with which plain text ends. */
static int finish(struct top *top)
{
	top->results_due++;

	int err = recorder_finish(top->recorder) ?: top->error;

	err = err ?: flush_table(top) ?: show(top) ?: flush_table(top);
	if (!err && top->options->path && top->has_cleared_saved)
		log_plain("Kept %s as it was saved before the clear.", top->options->path);
	else if (!err && top->options->path)
		err = save(top);
	if (err || !top->stdout_error || top->stdout_error == -EPIPE)
		return err;
	return log_error(top->stdout_error, "cannot write to stdout: %m");
}

static int check_path(const char *path)
{
	CLEANUP(outputs_deinit) output_list outputs = {};

	return path ? open_output(&outputs, path) : 0;
}

int top_run(const struct capture_options *capture, const struct top_options *options)
{
	AUTO_CLOSE int signals = catch_signals();
	struct top top = { .options = options,
			   .signals = { signals, POLLIN, LOOP_NEVER, on_signal, &top },
			   .output = { STDOUT_FILENO, 0, LOOP_NEVER, on_stdout, &top },
			   .needs_drawing = true };
	int err = signals < 0 ? signals : check_path(options->path);

	accumulator_init(&top.accumulator, capture->max_stacks, 0);
	accumulator_init(&top.recent.accumulator, capture->max_stacks, 0);
	err = err ?: loop_add(&top.loop, &top.signals) ?: loop_add(&top.loop, &top.output);
	err = err ?: recorder_create(capture, false, &top.loop, &top.recorder);
	err = err ?: next_subscriber(&top) ?: recorder_sync(top.recorder);
	if (!err) {
		announce_ready(&(int){ options->ready_fd });
		top.screen = screen_open();
		err = serve(&top);
		wait_longer_for_stderr();
	}
	if (!err && (!top.screen || options->path))
		err = finish(&top);

	screen_close(top.screen);
	browser_deinit(&top.browser);
	accumulator_deinit(&top.accumulator);
	recent_deinit(&top.recent);
	recorder_destroy(top.recorder);
	loop_deinit(&top.loop);
	free(top.table);
	return err;
}
