// SPDX-License-Identifier: BSD-2-Clause
#include "user/cmd/stats_json.h"

#include <errno.h>
#include <jansson.h>
#include <sys/resource.h>

#include "base/fs.h"
#include "base/os/worker.h"
#include "user/capture/config/modes.h"

/* Consumes @object, and returns NULL for it if that or the number is out of memory. */
static json_t *with_count(json_t *object, const char *key, uint64_t count)
{
	if (!json_object_set_new(object, key, json_integer((json_int_t)count)))
		return object;
	json_decref(object);
	return NULL;
}

static json_t *own_cost(const struct capture_stats *stats)
{
	struct worker_usage workers = worker_usage();
	struct rusage usage = {};
	long long peak_kib = 0;

	/* Not ru_maxrss, which carries over from whoever called exec. */
	read_field("/proc/self/status", "VmHWM:", 10, &peak_kib);
	getrusage(RUSAGE_SELF, &usage);
	return json_pack(
		"{s:f, s:f, s:o?, s:I, s:I, s:I}", "user_seconds",
		to_seconds(timeval_ns(usage.ru_utime) + workers.user_time), "system_seconds",
		to_seconds(timeval_ns(usage.ru_stime) + workers.system_time), "bpf_seconds",
		stats->bpf_time ? json_real(to_seconds(stats->bpf_time)) : NULL, "peak_rss_bytes",
		(json_int_t)(peak_kib * KIB), "worker_peak_rss_bytes", (json_int_t)workers.peak_rss,
		"bpf_memory_bytes", (json_int_t)stats->bpf_memory);
}

static json_t *measured_time(const struct capture_result *result)
{
	const struct capture_stats *stats = &result->stats;
	uint64_t times[1 + THREAD_STATES], total = 0;
	json_t *object = json_object();

	mode_time_by_state(result->profile, times);
	for (int state = 0; state <= THREAD_STATES; state++) {
		total += times[state];
		if (state != THREAD_ANY_STATE && mode_of_profile(result->profile) == MODE_WALL)
			object = with_count(object, thread_state_name(state), times[state]);
	}
	object = with_count(object, "lost", stats->times[KIND_LOST]);
	return with_count(object, "total", total);
}

static json_t *time_by_kind(const struct capture_stats *stats)
{
	json_t *object = json_object();

	for (int kind = 0; kind < STACK_KINDS; kind++)
		object = with_count(object, stack_status_name(kind), stats->times[kind]);
	return object;
}

int stats_json_write(FILE *stream, const struct capture_result *result)
{
	const struct capture_stats *stats = &result->stats;
	json_t *lost = json_object(), *stacks = json_object(), *unnamed = json_object();
	json_t *unwound = with_count(with_count(json_object(), "kernel", stats->in_kernel),
				     "snapshot", stats->from_snapshot);

	for (int loss = 0; loss < LOSSES; loss++)
		lost = with_count(lost, loss_name(loss), stats->lost[loss]);
	for (int status = 0; status < RECORDED_KINDS; status++)
		stacks = with_count(stacks, stack_status_name(status), stats->stacks[status]);
	vector_for_each(file, &result->unnamed)
		unnamed = with_count(unnamed, profile_string(result->profile, file->path),
				     file->samples);

	json_auto_t *all = json_pack(
		"{s:I, s:o, s:o, s:o, s:I, s:I, s:f, s:I, s:o, s:o}", "samples",
		(json_int_t)stats->samples, "lost", lost, "stacks", stacks, "unwound", unwound,
		"snapshots_refused", (json_int_t)stats->snapshots_refused, "throttled",
		(json_int_t)stats->throttles, "duration_seconds",
		to_seconds(result->profile->duration),
		mode_is_timed(mode_of_profile(result->profile)) ? "period_ns" : "period",
		(json_int_t)result->profile->period, "unnamed", unnamed, "self", own_cost(stats));

	all = with_count(all, "labels_dropped", stats->labels_dropped);

	const char *unit = mode_unit(mode_of_profile(result->profile));
	char stack_key[32];

	snprintf(stack_key, sizeof(stack_key), "stack_%s", unit);
	if (!all || json_object_set_new(all, unit, measured_time(result)) ||
	    json_object_set_new(all, stack_key, time_by_kind(stats)) ||
	    json_object_set_new(all, "whole_percent", json_real(share_whole_by_time(stats->times))))
		return -ENOMEM;
	if (json_dumpf(all, stream, JSON_INDENT(2) | JSON_REAL_PRECISION(9)) ||
	    fputc('\n', stream) < 0)
		return errno ? -errno : -EIO;
	return 0;
}
