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
#define READER_PATIENCE 1000

struct watch {
	const struct watch_options *options;
	struct capture *capture;
	struct tally tally;
	int slices_cut, slices_taken, slices_cleared;
	int signals;
	bool is_stopping;
	bool has_saved, has_cleared_saved; /* the latter: only the file has those samples now */

	struct screen *screen; /* NULL for plain text */
	struct browser browser;
	bool has_changed;
	int stdout_error; /* -EPIPE is no failure: the reader has had enough */
};

static void hear_signals(struct watch *watch)
{
	watch->is_stopping |= read_stop_signal(watch->signals);
}

/* Signals come through a descriptor, so a write that blocks would be deaf to them. */
static int write_stdout(struct watch *watch, const char *text, size_t size)
{
	struct pollfd watched[] = {
		{ .fd = watch->signals, .events = POLLIN },
		{ .fd = STDOUT_FILENO, .events = POLLOUT },
	};

	while (size) {
		if (!poll(watched, ARRAY_SIZE(watched), watch->is_stopping ? READER_PATIENCE : -1))
			return -EPIPE;
		hear_signals(watch);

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
static int print_table(struct watch *watch, const struct profile *profile)
{
	struct view view = view_of(profile);
	AUTO_FREE char *text = NULL;
	size_t size;

	view.limit = watch->options->limit;
	view.group_by = watch->options->group_by;

	int err = format_table(&view, &text, &size);

	if (!err && !watch->stdout_error)
		watch->stdout_error = write_stdout(watch, text, size);
	return err;
}

static int show(struct watch *watch)
{
	const struct capture_result *sum = tally_result(&watch->tally);

	if (!sum)
		return -ENOMEM;
	watch->has_changed = true;
	return watch->screen ? browser_show(&watch->browser, sum->profile) :
			       print_table(watch, sum->profile);
}

static const char *state(const struct watch *watch)
{
	if (capture_is_running(watch->capture))
		return capture_target_ended(watch->capture) ? "TARGET ENDED" : "sampling";
	return watch->slices_taken < watch->slices_cut ? "pausing" : "PAUSED";
}

static void draw(struct watch *watch)
{
	const struct capture_stats *stats = &watch->tally.sum.stats;
	const struct profile *profile = watch->browser.view.profile;
	char status[128];

	snprintf(status, sizeof(status),
		 "%s  %.1fs  %" PRIu64 " samples  %.1f%% whole  %" PRIu64 " lost", state(watch),
		 profile ? to_seconds(profile->duration) : 0, stats->samples,
		 share_whole_by_time(stats->times), total_lost(stats));
	screen_draw(watch->screen, &watch->browser, status);
	watch->has_changed = false;
}

static int take_slices(struct watch *watch, int (*take)(struct capture *, struct capture_result *))
{
	bool has_grown = false;

	for (;;) {
		CLEANUP(capture_result_deinit) struct capture_result slice = {};
		int result = take(watch->capture, &slice);

		if (result <= 0)
			return result ?: has_grown ? show(watch) : 0;
		watch->slices_taken++;
		watch->has_changed = true;
		if (slice.slice < watch->slices_cleared)
			continue;
		if (tally_add(&watch->tally, &slice, NULL))
			return -ENOMEM;
		has_grown = true;
	}
}

static int cut(struct watch *watch)
{
	int err = 0;

	if (watch->slices_cut - watch->slices_taken == CAPTURE_MAX_BACKLOG)
		err = take_slices(watch, capture_wait);
	if (err)
		return err;

	int slice = capture_cut(watch->capture);

	watch->slices_cut += slice >= 0;
	return MIN(slice, 0);
}

static int toggle_pause(struct watch *watch)
{
	if (!capture_is_running(watch->capture))
		return capture_resume(watch->capture);
	return capture_pause(watch->capture) ?: cut(watch);
}

static int clear(struct watch *watch)
{
	int err = cut(watch);

	watch->slices_cleared = watch->slices_cut;
	watch->has_cleared_saved = watch->has_saved;
	tally_clear(&watch->tally);
	return err ?: show(watch);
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

static int save(struct watch *watch)
{
	CLEANUP(outputs_deinit) output_list outputs = {};
	const struct capture_result *sum = tally_result(&watch->tally);
	char name[64];
	const char *path = watch->options->path ?: new_name(name, sizeof(name));
	int err = sum ? open_output(&outputs, path) : -ENOMEM;

	err = err ?: outputs_write(&outputs, sum);
	if (err)
		return err;
	log_plain("Wrote %s, with %" PRIu64 " samples.", path, sum->stats.samples);
	watch->has_saved = true;
	watch->has_cleared_saved = false;
	return 0;
}

static int obey_keys(struct watch *watch)
{
	int result = 0;

	while (!result && !watch->is_stopping) {
		int request = screen_read_keys(watch->screen, &watch->browser);

		if (request <= SCREEN_NOTHING)
			return request;
		if (request == SCREEN_QUIT)
			watch->is_stopping = true;
		else if (request == SCREEN_PAUSE)
			result = toggle_pause(watch);
		else if (request == SCREEN_CLEAR)
			result = clear(watch);
		else
			save(watch); /* its failure has been shown, and must not cost the profile */
	}
	return result;
}

static bool is_over(const struct watch *watch)
{
	return watch->is_stopping || watch->stdout_error;
}

static int take_turn(struct watch *watch, uint64_t timeout)
{
	struct pollfd watched[] = {
		{ .fd = watch->signals, .events = POLLIN },
		{ .fd = watch->screen ? screen_fd(watch->screen) : -1, .events = POLLIN },
		{ .fd = STDOUT_FILENO },
		{ .fd = capture_fd(watch->capture), .events = POLLIN },
	};

	poll(watched, ARRAY_SIZE(watched), (int)howmany(timeout, NSEC_PER_MSEC));
	hear_signals(watch);
	if (watched[1].revents & ~POLLIN || watched[2].revents)
		watch->stdout_error = -EPIPE;
	if (is_over(watch))
		return 0;

	int result = capture_poll(watch->capture) ?: take_slices(watch, capture_take);

	if (result || !watch->screen)
		return result;
	result = obey_keys(watch);
	if (!result && (watch->has_changed || screen_is_stale(watch->screen)))
		draw(watch);
	return result;
}

static int serve(struct watch *watch)
{
	uint64_t start = clock_ns(CLOCK_MONOTONIC), interval = watch->options->interval;
	uint64_t end = watch->options->duration ?: UINT64_MAX, next = interval;
	int result = 0;

	while (!result && !is_over(watch)) {
		uint64_t elapsed = clock_ns(CLOCK_MONOTONIC) - start;

		if (elapsed >= end)
			return 0;
		if (elapsed >= next) {
			next = (elapsed / interval + 1) * interval;
			if (!watch->screen && capture_target_ended(watch->capture))
				return 0;
			result = capture_is_running(watch->capture) ? cut(watch) : 0;
		}
		if (!result && !is_over(watch))
			result = take_turn(watch,
					   MIN(MIN(next, end) - elapsed, CAPTURE_POLL_INTERVAL));
	}
	return result;
}

/* Takes the last samples, for the file and for the table with which plain text ends. */
static int finish(struct watch *watch)
{
	int result = capture_pause(watch->capture) ?: cut(watch);

	result = result ?: take_slices(watch, capture_wait);
	if (!result && watch->options->path && watch->has_cleared_saved)
		log_plain("Kept %s as it was saved before the clear.", watch->options->path);
	else if (!result && watch->options->path)
		result = save(watch);
	if (result || !watch->stdout_error || watch->stdout_error == -EPIPE)
		return result;
	return log_error(watch->stdout_error, "cannot write to stdout: %m");
}

static int check_path(const char *path)
{
	CLEANUP(outputs_deinit) output_list outputs = {};

	return path ? open_output(&outputs, path) : 0;
}

int watch_run(const struct capture_options *capture, const struct watch_options *options)
{
	AUTO_CLOSE int signals = catch_signals();
	struct watch watch = { .options = options, .signals = signals, .has_changed = true };
	int err = signals < 0 ? signals : check_path(options->path);

	tally_init(&watch.tally, capture->max_stacks, 0);
	err = err ?: capture_create(capture, &watch.capture);
	err = err ?: capture_resume(watch.capture);
	if (!err) {
		announce_ready(&(int){ options->ready_fd });
		watch.screen = screen_open();
		err = serve(&watch);
		wait_longer_for_stderr();
	}
	if (!err && (!watch.screen || options->path))
		err = finish(&watch);

	screen_close(watch.screen);
	browser_deinit(&watch.browser);
	tally_deinit(&watch.tally);
	capture_destroy(watch.capture);
	return err;
}
