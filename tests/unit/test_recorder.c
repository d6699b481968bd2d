// SPDX-License-Identifier: BSD-2-Clause
/*
 * The recorder runs on a fake capture, whose functions below take the place of user/capture/ when
 * this program is linked. The tests decide when a sample is taken and when a slice has its names.
 */
#include "tests/unit/unit.h"
#include "user/capture/collect/labels.h"
#include "user/capture/config/modes.h"
#include "user/session/recorder.h"

#define PIDS   3
#define PERIOD 1000000

static struct capture {
	bool is_running, wants_cut;
	int poll_error;
	int64_t samples[CAPTURE_MAX_BACKLOG + 1][PIDS]; /* a ring of slices, by number */
	uint64_t all_samples;
	int cut, named, taken;
} fake;

static int64_t *samples_of(int slice)
{
	return fake.samples[slice % (int)ARRAY_SIZE(fake.samples)];
}

int capture_create(const struct capture_options *options, struct capture **capture)
{
	(void)options;
	fake = (struct capture){};
	*capture = &fake;
	return 0;
}

int capture_resume(struct capture *capture)
{
	capture->is_running = true;
	return 0;
}

int capture_pause(struct capture *capture)
{
	capture->is_running = false;
	return 0;
}

int capture_progress(struct capture *capture, struct capture_stats *stats)
{
	*stats = (struct capture_stats){ .samples = capture->all_samples };
	return 0;
}

int capture_cut(struct capture *capture)
{
	if (capture->cut - capture->taken == CAPTURE_MAX_BACKLOG)
		return -EBUSY;
	capture->wants_cut = false;
	return capture->cut++;
}

int capture_take(struct capture *capture, struct capture_result *result)
{
	if (capture->taken == capture->named)
		return 0;

	struct profile *profile = mode_new_profile((struct metric){ MODE_CPU, .period = PERIOD });
	int64_t *samples = samples_of(capture->taken);
	uint32_t location = profile_add_location(profile);

	*result = (struct capture_result){ .slice = capture->taken++, .profile = profile };
	require(!profile_add_line(
		profile, location,
		&(struct profile_source){ .name = "main", .system_name = "main" }));
	for (int i = 0; i < PIDS; i++) {
		int64_t values[] = { samples[i], samples[i] * PERIOD };
		struct label_set labels = {};
		struct profile_sample sample = { &location, 1, labels.labels, 1, values };

		require(!labels_add(profile, "pid", NULL, 1 + i, &labels));
		require(!samples[i] || profile_add_sample(profile, &sample) >= 0);
		result->stats.samples += samples[i];
		samples[i] = 0;
	}
	result->stats.in_kernel = result->stats.stacks[STACK_WHOLE] = result->stats.samples;
	profile->duration = (int64_t)result->stats.samples * PERIOD ?: NO_DURATION;
	return 1;
}

int capture_wait(struct capture *capture, struct capture_result *result)
{
	capture->named = capture->cut;
	return capture_take(capture, result);
}

int capture_finish(struct capture *capture, struct capture_result *result)
{
	assert_int_equal(capture->taken, capture_cut(capture));
	return capture_wait(capture, result) - 1;
}

/* clang-format off */
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wunused-parameter"
/* NOLINTBEGIN(misc-unused-parameters) */
bool capture_is_running(const struct capture *capture) { return capture->is_running; }
bool capture_wants_cut(const struct capture *capture) { return capture->wants_cut; }
int capture_poll(struct capture *capture) { return capture->poll_error; }
void capture_destroy(struct capture *capture) {}
int capture_start_usdt(struct capture *capture, const struct event_sink *sink) { return 0; }
int capture_read_usdt(struct capture *capture) { return 0; }
int capture_fd(const struct capture *capture) { return -1; }
uint64_t capture_poll_interval(const struct capture *capture) { return 0; }
uint64_t capture_unread_files(const struct capture *capture) { return 0; }
bool capture_target_ended(struct capture *capture) { return false; }
int capture_set_labels(struct capture *capture, const string_list *pairs) { return 0; }
int capture_name_late(const struct capture *capture, struct capture_result *result) { return 0; }
/* NOLINTEND(misc-unused-parameters) */
#pragma GCC diagnostic pop
/* clang-format on */

struct client {
	struct subscriber *subscriber; /* NULL once it is done */
	uint32_t pid;
	int error;
	int64_t samples;
	const struct profile *profile; /* only to be compared */
};

static struct loop loop;
static struct recorder *recorder;

static int set_up(void **state)
{
	static const struct capture_options options = { .max_stacks = DEFAULT_MAX_STACKS,
							.task_labels = DEFAULT_TASK_LABELS };

	(void)state;
	return recorder_create(&options, true, &loop, &recorder);
}

static int tear_down(void **state)
{
	(void)state;
	recorder_destroy(recorder);
	loop_deinit(&loop);
	return 0;
}

static void on_done(void *context, int error, const struct capture_result *result)
{
	struct client *client = context;

	assert_non_null(TAKE(client->subscriber));
	assert_true(!error == !!result);
	client->error = error;
	client->samples = 0;
	client->profile = result ? result->profile : NULL;
	for (size_t i = 0; result && i < profile_sample_count(result->profile); i++)
		client->samples += profile_sample(result->profile, i).values[0];
}

static void subscribe(struct client *client, bool is_window)
{
	struct subscriber_options options = { .filter.pid = client->pid,
					      .is_window = is_window,
					      .done = on_done,
					      .context = client };

	require(!recorder_open(recorder, &options, &client->subscriber));
}

/* Like a clock, it counts nothing while the capture is paused. */
static void sample(uint32_t pid, int count)
{
	samples_of(fake.cut)[pid - 1] += fake.is_running ? count : 0;
	fake.all_samples += fake.is_running ? count : 0;
}

/* Runs the recorder's part of the loop once. */
static void turn(void)
{
	require(!recorder_sync(recorder) && !loop_turn(&loop));
}

static void name_all(void)
{
	turn();
	fake.named = fake.cut;
	turn();
}

TEST(overlapping_subscribers_get_exactly_the_samples_of_their_time_and_pid)
{
	struct client clients[6] = {};
	int64_t expected[ARRAY_SIZE(clients)] = {};
	bool is_open[ARRAY_SIZE(clients)] = {}, is_paused = false;
	int profiles = 0;

	for (int step = 0; step < 20000; step++) {
		size_t i = random_below(ARRAY_SIZE(clients)), action = random_below(16);
		struct client *client = &clients[i];

		if (!client->subscriber) {
			assert_int_equal(client->samples, expected[i]);
			assert_true(!client->error || client->error == -ENODATA);
			profiles += client->samples > 0;
			*client = (struct client){ .pid = random_below(PIDS + 1) };
			expected[i] = 0;
			subscribe(client, false);
			is_open[i] = true;
		} else if (action == 0) {
			recorder_cancel(TAKE(client->subscriber));
			expected[i] = is_open[i] = false;
		} else if (action == 1) {
			require(!recorder_pause(recorder, is_paused = !is_paused));
		} else if (action < 8 && is_open[i]) {
			recorder_close(client->subscriber);
			is_open[i] = false;
		}
		fake.wants_cut = !random_below(8);
		if (!random_below(3) || fake.cut - fake.named > CAPTURE_MAX_BACKLOG / 2)
			fake.named += (int)random_below(fake.cut - fake.named + 1);
		turn();

		uint32_t pid = 1 + random_below(PIDS);
		bool is_wanted = false;

		sample(pid, 1);
		for (i = 0; i < ARRAY_SIZE(clients); i++) {
			is_wanted |= is_open[i] && !is_paused;
			expected[i] += is_open[i] && !is_paused && (clients[i].pid ?: pid) == pid;
		}
		assert_int_equal(fake.is_running, is_wanted);
	}
	assert_true(profiles > 1000);
}

TEST(a_single_slice_is_shared_and_the_last_window_can_be_had_again)
{
	struct client window = {}, twin = {}, recent = {};

	subscribe(&window, true);
	subscribe(&twin, false);
	turn();
	sample(1, 5);
	recorder_close(window.subscriber);
	recorder_close(twin.subscriber);
	turn();
	assert_non_null(window.subscriber);
	name_all();
	require(!recorder_recent(recorder, on_done, &recent, &recent.subscriber));
	turn();
	assert_true(window.samples == 5 && twin.samples == 5 && recent.samples == 5);
	assert_true(window.profile == twin.profile && window.profile == recent.profile);
	assert_int_equal(fake.cut, 1);
}

TEST(a_peek_leaves_the_window_whole_and_a_clear_drops_slices_that_are_still_being_named)
{
	struct client window = {}, peek = {};

	assert_int_equal(recorder_peek(recorder, on_done, &peek, &peek.subscriber), -ENODATA);
	subscribe(&window, true);
	turn();
	for (int count = 1; count < 5; count++) {
		sample(2, 10);
		require(!recorder_peek(recorder, on_done, &peek, &peek.subscriber));
		name_all();
		assert_int_equal(peek.samples, 10 * count);
	}
	sample(2, 100);
	require(!recorder_clear(recorder));
	sample(2, 7);
	recorder_close(window.subscriber);
	name_all();
	assert_int_equal(window.samples, 7);
}

TEST(a_subscriber_whose_time_was_all_paused_gets_no_profile)
{
	struct client client = {};

	require(!recorder_pause(recorder, true));
	subscribe(&client, true);
	turn();
	sample(1, 5);
	recorder_close(client.subscriber);
	name_all();
	assert_int_equal(client.error, -ENODATA);
}

TEST(a_full_backlog_makes_a_window_longer_and_loses_no_sample)
{
	struct client windows[CAPTURE_MAX_BACKLOG + 4] = {};
	int64_t total = 0;

	for (size_t i = 0; i < ARRAY_SIZE(windows); i++) {
		if (i)
			recorder_close(windows[i - 1].subscriber);
		subscribe(&windows[i], true);
		turn();
		sample(1, 1);
	}
	assert_int_equal(fake.cut, CAPTURE_MAX_BACKLOG);
	require(!recorder_finish(recorder));
	for (size_t i = 0; i < ARRAY_SIZE(windows); i++) {
		assert_null(windows[i].subscriber);
		total += windows[i].samples;
	}
	assert_int_equal(total, ARRAY_SIZE(windows));
	assert_int_equal(windows[CAPTURE_MAX_BACKLOG].samples, 4);
}

TEST(finishing_gives_no_earlier_samples_to_a_subscriber_that_has_only_just_been_opened)
{
	struct client earlier = {}, later = {};

	subscribe(&earlier, false);
	turn();
	sample(3, 5);
	recorder_close(earlier.subscriber);
	subscribe(&later, false);
	require(!recorder_finish(recorder));
	assert_true(!earlier.subscriber && !later.subscriber);
	assert_int_equal(earlier.samples, 5);
	assert_int_equal(later.samples, 0);
}

TEST(a_failure_of_the_capture_ends_the_turn)
{
	fake.poll_error = -EIO;
	assert_int_equal(loop_turn(&loop), -EIO);
}

#define R(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

RUN_TESTS(R(overlapping_subscribers_get_exactly_the_samples_of_their_time_and_pid),
	  R(a_single_slice_is_shared_and_the_last_window_can_be_had_again),
	  R(a_peek_leaves_the_window_whole_and_a_clear_drops_slices_that_are_still_being_named),
	  R(a_subscriber_whose_time_was_all_paused_gets_no_profile),
	  R(a_full_backlog_makes_a_window_longer_and_loses_no_sample),
	  R(finishing_gives_no_earlier_samples_to_a_subscriber_that_has_only_just_been_opened),
	  R(a_failure_of_the_capture_ends_the_turn))
