// SPDX-License-Identifier: BSD-2-Clause
/* Cuts a capture into slices, passes them to the naming queue, and hands them over when named. */
#include <poll.h>

#include "base/log.h"
#include "user/capture/capture.h"
#include "user/capture/capture_state.h"
#include "user/capture/collect/gaps.h"
#include "user/capture/release.h"

/* How long the last snapshots may wait for their tables. A stalled file is given up much sooner. */
#define MAX_FLUSH_TIME (10 * NSEC_PER_SEC)

/*
 * Some counters run for the whole capture. The open slice gets what they have gained in its time.
 */
static void add_counter_deltas(struct capture *capture, const struct sampler_counters *counters)
{
	struct capture_stats *stats = &capture->collector.stats, *before = &capture->before;
	struct capture_stats now = {
		.lost = { [LOST_MAP_FULL] = counters->lost_map_full,
			  [LOST_RING_FULL] = counters->lost_ring_full },
		.lost_time = counters->lost_time,
		.snapshots_refused = counters->snapshots_refused,
		.throttles = capture->throttles,
		.bpf_time = sampler_time(capture->sampler),
	};

	for (int loss = 0; loss < LOSSES; loss++)
		stats->lost[loss] += now.lost[loss] - before->lost[loss];
	stats->lost_time += now.lost_time - before->lost_time;
	stats->snapshots_refused = now.snapshots_refused - before->snapshots_refused;
	stats->throttles = now.throttles - before->throttles;
	stats->bpf_time = now.bpf_time - MIN(before->bpf_time, now.bpf_time);
	stats->bpf_memory = sampler_memory(capture->sampler) + capture->loader.memory;
	*before = now;
}

static void set_slice_time(struct capture *capture)
{
	struct profile *profile = capture->collector.profile;
	uint64_t now = kernel_clock_ns(), date = clock_ns(CLOCK_REALTIME);
	uint64_t duration = capture->duration + (capture->resumed ? now - capture->resumed : 0);

	profile->time = (int64_t)(capture->start_time ?: date);
	profile->duration = (int64_t)(duration ?: NO_DURATION);
	capture->start_time = capture->resumed ? date : 0;
	capture->resumed = capture->resumed ? now : 0;
	capture->duration = 0;
}

/* Moves all that the kernel has into the open slice, which then lacks only pending snapshots. */
static int end_slice(struct capture *capture)
{
	struct sampler_counters counters;
	int err = drain_rings(capture);

	if (err)
		return err;
	release_unpin(&capture->tools, capture->sampler, capture->slice, !capture->resumed);
	set_slice_time(capture);
	err = capture->resumed ? sources_cut(capture->sources, capture->resumed) : 0;
	err = err ?: drain_counts(capture);
	err = err ?: heap_end_slice(capture);
	err = err ?: drain_side_band(capture);
	err = err ?: sampler_counters(capture->sampler, &counters);
	if (err)
		return err;
	capture->keys_drained = counters.keys;
	add_counter_deltas(capture, &counters);
	release_keep_slice(capture->tools.files, &capture->collector, capture->slice);
	return 0;
}

bool capture_wants_cut(const struct capture *capture)
{
	if (naming_backlog(capture->naming))
		return false;

	/* During a pause, nothing tells us that a file's last process has ended. */
	return (!capture->resumed && capture->duration) ||
	       collector_is_crowded(&capture->collector) || heap_wants_cut(capture) ||
	       runtimes_want_cut(&capture->collecting.runtimes);
}

int capture_cut(struct capture *capture)
{
	CLEANUP(collector_deinit) struct collector next = {};

	if (naming_backlog(capture->naming) == CAPTURE_MAX_BACKLOG)
		return -EBUSY;

	int err = collector_init(&next, &capture->collecting, &capture->labels);

	err = err ?: end_slice(capture);
	err = err ?: usdt_sweep(capture);
	if (err)
		return err;
	naming_add(capture->naming, &capture->collector, true);
	capture->collector = next;
	capture->collector.stats.stride = capture->rate.stride;
	next = (struct collector){};
	pods_trim(&capture->collecting.pods);
	return capture->slice++;
}

int capture_take(struct capture *capture, struct capture_result *result)
{
	bool is_taken = naming_take(capture->naming, result);

	capture->samples_taken += result->stats.samples;
	return is_taken ? heap_complete(capture, result) ?: 1 : 0;
}

int capture_wait(struct capture *capture, struct capture_result *result)
{
	int taken;

	while (!(taken = capture_take(capture, result))) {
		if (!naming_backlog(capture->naming))
			return 0;
		poll(&(struct pollfd){ .fd = capture->epoll, .events = POLLIN }, 1,
		     CAPTURE_POLL_INTERVAL / NSEC_PER_MSEC);

		int err = capture_poll(capture);

		if (err)
			return err;
	}
	return taken;
}

int capture_name_late(const struct capture *capture, struct capture_result *result)
{
	AUTO_VECTOR location_list vouched = {};
	int named = runtimes_name_late(&capture->collecting.runtimes, result->profile, &vouched);

	if (named <= 0)
		return named;

	int err =
		gaps_close(result->profile, &result->timeline, &vouched) ?: result_complete(result);

	return MIN(err, 0);
}

int capture_finish(struct capture *capture, struct capture_result *result)
{
	struct capture_stats all;

	*result = (struct capture_result){};
	if (naming_backlog(capture->naming))
		return log_error(-EBUSY, "the capture has slices that were never taken");

	int err = capture_pause(capture);

	err = err ?: end_slice(capture);
	err = err ?: snapshots_flush(&capture->tools, MAX_FLUSH_TIME);
	err = err ?: capture_progress(capture, &all);
	if (err)
		return err;

	/*
	 * No sample is in transit now, so we use the kernel's own total, which is a check on ours.
	 */
	capture->collector.stats.samples = all.samples - capture->samples_taken;

	/* Naming takes a while, and needs nothing more from the kernel. */
	usdt_stop(capture);
	heap_stop(capture);
	sources_destroy(TAKE(capture->sources));
	perf_events_destroy(TAKE(capture->events));
	runtime_loader_stop(&capture->loader);
	sampler_destroy(TAKE(capture->sampler));
	table_builder_destroy(TAKE(capture->tools.reader));
	naming_add(capture->naming, &capture->collector, false);
	capture->slice++;
	err = capture_wait(capture, result);
	return MIN(err, 0);
}
