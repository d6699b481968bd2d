// SPDX-License-Identifier: BSD-2-Clause
#include "user/cmd/top_session.h"

#include <inttypes.h>
#include <limits.h>
#include <poll.h>
#include <time.h>

#include "base/log.h"
#include "base/memory_stream.h"
#include "user/capture/collect/accumulator.h"
#include "user/cmd/outputs.h"
#include "user/cmd/startup.h"
#include "user/view/screen.h"
#include "user/view/table.h"

/* In milliseconds. After a signal, a reader that takes nothing for this long is given up. */
#define READER_STALL_TIMEOUT 1000

struct top {
	const struct top_options *options;
	struct capture *capture;
	struct accumulator accumulator;
	int slices_cut, slices_taken, slices_cleared;
	int signals;
	bool is_stopping;
	bool has_saved, has_cleared_saved; /* the latter: only the file has those samples now */

	struct screen *screen; /* NULL for plain text */
	struct browser browser;
	bool has_changed;
	int stdout_error; /* -EPIPE is no failure: the reader has had enough */
};

static void hear_signals(struct top *top)
{
	top->is_stopping |= read_stop_signal(top->signals);
}

/* Signals come through a descriptor, so a write that blocks would be deaf to them. */
static int write_stdout(struct top *top, const char *text, size_t size)
{
	struct pollfd watched[] = {
		{ .fd = top->signals, .events = POLLIN },
		{ .fd = STDOUT_FILENO, .events = POLLOUT },
	};

	while (size) {
		if (!poll(watched, ARRAY_SIZE(watched),
			  top->is_stopping ? READER_STALL_TIMEOUT : -1))
			return -EPIPE;
		hear_signals(top);

		ssize_t length =
			watched[1].revents ? write(STDOUT_FILENO, text, MIN(size, PIPE_BUF)) : 0;

		if (length < 0 && errno != EAGAIN && errno != EINTR)
			return -errno;
		text += MAX(length, 0);
		size -= MAX(length, 0);
	}
	return 0;
}

static int format_table(const struct view *view, char **text, size_t *size)
{
	AUTO_FCLOSE FILE *stream = memory_stream_open(text, size);

	if (!stream || table_write(stream, view) || fputc('\n', stream) < 0 || fflush(stream))
		return -ENOMEM;
	return 0;
}

/* If stdout fails, that ends the capture, but its samples are still saved. */
static int print_table(struct top *top, const struct profile *profile)
{
	struct view view = view_of(profile);
	AUTO_FREE char *text = NULL;
	size_t size;

	view.limit = top->options->limit;
	view.group_by = top->options->group_by;

	int err = format_table(&view, &text, &size);

	if (!err && !top->stdout_error)
		top->stdout_error = write_stdout(top, text, size);
	return err;
}

static int show(struct top *top)
{
	const struct capture_result *sum = accumulator_result(&top->accumulator);

	if (!sum)
		return -ENOMEM;
	top->has_changed = true;
	return top->screen ? browser_show(&top->browser, sum->profile) :
			     print_table(top, sum->profile);
}

static const char *state(const struct top *top)
{
	if (capture_is_running(top->capture))
		return capture_target_ended(top->capture) ? "TARGET ENDED" : "sampling";
	return top->slices_taken < top->slices_cut ? "pausing" : "PAUSED";
}

static void draw(struct top *top)
{
	const struct capture_stats *stats = &top->accumulator.sum.stats;
	const struct profile *profile = top->browser.view.profile;
	char status[128];

	snprintf(status, sizeof(status),
		 "%s  %.1fs  %" PRIu64 " samples  %.1f%% whole  %" PRIu64 " lost", state(top),
		 profile ? to_seconds(profile->duration) : 0, stats->samples,
		 share_whole_by_time(stats->times), total_lost(stats));
	screen_draw(top->screen, &top->browser, status);
	top->has_changed = false;
}

static int take_slices(struct top *top, int (*take)(struct capture *, struct capture_result *))
{
	bool has_grown = false;

	for (;;) {
		CLEANUP(capture_result_deinit) struct capture_result slice = {};
		int result = take(top->capture, &slice);

		if (result <= 0)
			return result ?: has_grown ? show(top) : 0;
		top->slices_taken++;
		top->has_changed = true;
		if (slice.slice < top->slices_cleared)
			continue;
		if (accumulator_add(&top->accumulator, &slice, NULL))
			return -ENOMEM;
		has_grown = true;
	}
}

static int cut(struct top *top)
{
	int err = 0;

	if (top->slices_cut - top->slices_taken == CAPTURE_MAX_BACKLOG)
		err = take_slices(top, capture_wait);
	if (err)
		return err;

	int slice = capture_cut(top->capture);

	top->slices_cut += slice >= 0;
	return MIN(slice, 0);
}

static int toggle_pause(struct top *top)
{
	if (!capture_is_running(top->capture))
		return capture_resume(top->capture);
	return capture_pause(top->capture) ?: cut(top);
}

static int clear(struct top *top)
{
	int err = cut(top);

	top->slices_cleared = top->slices_cut;
	top->has_cleared_saved = top->has_saved;
	accumulator_clear(&top->accumulator);
	return err ?: show(top);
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
		else if (request == SCREEN_CLEAR)
			result = clear(top);
		else
			save(top); /* its failure has been shown, and must not cost the profile */
	}
	return result;
}

static bool is_over(const struct top *top)
{
	return top->is_stopping || top->stdout_error;
}

static int take_turn(struct top *top, uint64_t timeout)
{
	struct pollfd watched[] = {
		{ .fd = top->signals, .events = POLLIN },
		{ .fd = top->screen ? screen_fd(top->screen) : -1, .events = POLLIN },
		{ .fd = STDOUT_FILENO },
		{ .fd = capture_fd(top->capture), .events = POLLIN },
	};

	poll(watched, ARRAY_SIZE(watched), (int)howmany(timeout, NSEC_PER_MSEC));
	hear_signals(top);
	if (watched[1].revents & ~POLLIN || watched[2].revents)
		top->stdout_error = -EPIPE;
	if (is_over(top))
		return 0;

	int result = capture_poll(top->capture) ?: take_slices(top, capture_take);

	if (result || !top->screen)
		return result;
	result = obey_keys(top);
	if (!result && (top->has_changed || screen_is_stale(top->screen)))
		draw(top);
	return result;
}

static int serve(struct top *top)
{
	uint64_t start = clock_ns(CLOCK_MONOTONIC), interval = top->options->interval;
	uint64_t end = top->options->duration ?: UINT64_MAX, next = interval;
	int result = 0;

	while (!result && !is_over(top)) {
		uint64_t elapsed = clock_ns(CLOCK_MONOTONIC) - start;

		if (elapsed >= end)
			return 0;
		if (elapsed >= next) {
			next = (elapsed / interval + 1) * interval;
			if (!top->screen && capture_target_ended(top->capture))
				return 0;
			result = capture_is_running(top->capture) ? cut(top) : 0;
		}
		if (!result && !is_over(top))
			result = take_turn(top,
					   MIN(MIN(next, end) - elapsed, CAPTURE_POLL_INTERVAL));
	}
	return result;
}

/* Takes the last samples, for the file and for the table with which plain text ends. */
static int finish(struct top *top)
{
	int result = capture_pause(top->capture) ?: cut(top);

	result = result ?: take_slices(top, capture_wait);
	if (!result && top->options->path && top->has_cleared_saved)
		log_plain("Kept %s as it was saved before the clear.", top->options->path);
	else if (!result && top->options->path)
		result = save(top);
	if (result || !top->stdout_error || top->stdout_error == -EPIPE)
		return result;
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
	struct top top = { .options = options, .signals = signals, .has_changed = true };
	int err = signals < 0 ? signals : check_path(options->path);

	accumulator_init(&top.accumulator, capture->max_stacks, 0);
	err = err ?: capture_create(capture, &top.capture);
	err = err ?: capture_resume(top.capture);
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
	capture_destroy(top.capture);
	return err;
}
