// SPDX-License-Identifier: BSD-2-Clause
#include "user/cmd/watch.h"

#include <inttypes.h>
#include <poll.h>
#include <time.h>

#include "base/log.h"
#include "user/capture/tally.h"
#include "user/cmd/outputs.h"
#include "user/cmd/startup.h"
#include "user/view/screen.h"
#include "user/view/table.h"

/* From the functions that go on with 0, and fail with a negative errno. */
#define STOP 1

struct watch {
	const struct watch_options *options;
	struct capture *capture;
	struct tally tally;
	int slices_cut, slices_taken, slices_cleared;
	int signals;

	struct screen *screen; /* NULL for plain text */
	struct browser browser;
	bool has_changed;
};

static int print_table(struct watch *watch, const struct profile *profile)
{
	struct view view = view_of(profile);

	view.limit = watch->options->limit;
	view.group_by = watch->options->group_by;

	clearerr(stdout);

	int err = table_write(stdout, &view);

	if (!err && (putchar('\n') < 0 || fflush(stdout)))
		err = -errno;
	if (err == -EPIPE)
		return STOP;
	return err ? log_error(err, "cannot write to stdout: %m") : 0;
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
		return "sampling";
	return watch->slices_taken < watch->slices_cut ? "pausing" : "PAUSED";
}

static void draw(struct watch *watch)
{
	const struct capture_stats *stats = &watch->tally.sum.stats;
	const struct profile *profile = watch->browser.view.profile;
	char status[128];

	snprintf(status, sizeof(status),
		 "%s  %.1fs  %" PRIu64 " samples  %" PRIu64 " incomplete  %" PRIu64 " lost",
		 state(watch), profile ? to_seconds(profile->duration) : 0, stats->samples,
		 stats->stacks[STACK_INCOMPLETE], total_lost(stats));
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
	if (!err)
		log_plain("Wrote %s, with %" PRIu64 " samples.", path, sum->stats.samples);
	return err;
}

static int obey_keys(struct watch *watch)
{
	int result = 0;

	while (!result) {
		int request = screen_read_keys(watch->screen, &watch->browser);

		if (request <= SCREEN_NOTHING || request == SCREEN_QUIT)
			return request == SCREEN_QUIT ? STOP : request;
		if (request == SCREEN_PAUSE)
			result = toggle_pause(watch);
		else if (request == SCREEN_CLEAR)
			result = clear(watch);
		else
			save(watch); /* its failure has been shown, and must not cost the profile */
	}
	return result;
}

static int take_turn(struct watch *watch, uint64_t timeout)
{
	struct pollfd watched[] = {
		{ .fd = watch->signals, .events = POLLIN },
		{ .fd = watch->screen ? screen_fd(watch->screen) : -1, .events = POLLIN },
		{ .fd = capture_fd(watch->capture), .events = POLLIN },
	};

	poll(watched, ARRAY_SIZE(watched), (int)howmany(timeout, NSEC_PER_MSEC));
	if ((watched[0].revents && read_stop_signal(watch->signals)) ||
	    watched[1].revents & ~POLLIN)
		return STOP;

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

	for (uint64_t elapsed; !result && (elapsed = clock_ns(CLOCK_MONOTONIC) - start) < end;) {
		if (elapsed >= next) {
			next = (elapsed / interval + 1) * interval;
			if (!watch->screen && capture_target_ended(watch->capture))
				return 0;
			result = capture_is_running(watch->capture) ? cut(watch) : 0;
		}
		if (!result)
			result = take_turn(watch,
					   MIN(MIN(next, end) - elapsed, CAPTURE_POLL_INTERVAL));
	}
	return MIN(result, 0);
}

/* Plain text ends with a table of all samples. */
static int finish(struct watch *watch)
{
	int result = capture_pause(watch->capture) ?: cut(watch);

	result = result ?: take_slices(watch, capture_wait);
	return result >= 0 && watch->options->path ? save(watch) : MIN(result, 0);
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
	}
	if (!err && !watch.screen)
		err = finish(&watch);

	screen_close(watch.screen);
	browser_deinit(&watch.browser);
	tally_deinit(&watch.tally);
	capture_destroy(watch.capture);
	return err;
}
