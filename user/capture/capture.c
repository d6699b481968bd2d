// SPDX-License-Identifier: BSD-2-Clause
#include "user/capture/capture.h"

#include <sys/epoll.h>
#include <sys/resource.h>

#include "base/log.h"
#include "user/capture/comments.h"
#include "user/capture/cpu_events.h"
#include "user/capture/host.h"
#include "user/capture/preflight.h"
#include "user/capture/sampler.h"
#include "user/capture/snapshot.h"

#define HOTPLUG_INTERVAL (500 * NSEC_PER_MSEC)

/* Deep stacks can fill a dictionary long before they fill the counts. */
#define MAX_DICTIONARY_BYTES (4 * MIB)

/* At the end, for the tables of the last snapshots. A stalled file is given up long before. */
#define MAX_FLUSH_TIME (10 * NSEC_PER_SEC)

struct capture {
	struct filter filter;
	struct sampler *sampler;
	struct cpu_events *events;
	int epoll;

	struct snapshot_tools tools;
	struct dictionary dictionaries[2]; /* by the parity of the generation */
	struct collector collector;
	struct bpf_code bpf_code;

	uint64_t keys_drained, throttles;
	uint64_t hotplug_checked;
	uint64_t resumed; /* when, or 0 while paused */
	uint64_t start_time, duration;
	uint64_t drained[STACK_STATUSES]; /* of the kernel's counted[] */
};

static int on_perf_record(void *context, const struct perf_event_header *record)
{
	struct capture *capture = context;
	struct process_event event;

	capture->throttles += side_band_is_throttle(record, record->size);
	if (record->type == PERF_RECORD_KSYMBOL)
		return bpf_code_note(&capture->bpf_code, record);

	int err = side_band_parse(record, record->size, &event);

	return err ?: processes_queue(capture->tools.processes, &event);
}

static int read_side_band(void *context)
{
	struct capture *capture = context;

	return cpu_events_read(capture->events, on_perf_record, capture);
}

/* An id is only ever used after its record has been sent, so this has no known way to fail. */
static bool spell(struct capture *capture, uint32_t generation, const struct sample_key *key,
		  uint64_t count, struct raw_sample *sample)
{
	if (dictionary_spell(&capture->dictionaries[generation % 2], key, sample))
		return true;
	capture->collector.stats.lost[LOST_RING_FULL] += count;
	return false;
}

static int on_unwound(void *context, const struct raw_sample *sample)
{
	return collector_add(&((struct capture *)context)->collector, sample, 1, true);
}

static int on_snapshot(struct capture *capture, const struct snapshot_record *snapshot)
{
	struct raw_sample sample;
	uint32_t file;

	if (!spell(capture, snapshot->header.generation, &snapshot->key, 1, &sample))
		return 0;

	int err = snapshots_add(&capture->tools, snapshot, &sample, &file);

	if (!err && file)
		sampler_set_file(capture->sampler, &snapshot->unknown_file, file);
	return err;
}

static int on_record(void *context, const struct record_header *record, size_t size)
{
	struct capture *capture = context;

	if (record->type == RECORD_SNAPSHOT)
		return on_snapshot(capture, (const struct snapshot_record *)record);
	if (record->type == RECORD_TASK)
		labels_prepare(&capture->collector.pods, (const struct task_record *)record);
	return dictionary_add(&capture->dictionaries[record->generation % 2], record, size);
}

static int on_count(void *context, uint32_t generation, const struct sample_key *key,
		    uint64_t count)
{
	struct capture *capture = context;
	struct raw_sample sample;

	capture->drained[key->status] += count;
	return spell(capture, generation, key, count, &sample) ?
		       collector_add(&capture->collector, &sample, count, false) :
		       0;
}

static int drain(struct capture *capture)
{
	uint32_t generation = sampler_flip(capture->sampler);

	/*
	 * The first wait ends the old generation. Its last records can still be stuck behind one
	 * that another CPU has reserved and not yet filled: the second wait is for that.
	 */
	cpu_events_wait(capture->events);
	cpu_events_wait(capture->events);

	int err = sampler_read_ring(capture->sampler);

	if (!err)
		err = sampler_drain(capture->sampler, generation, on_count, capture);
	dictionary_deinit(&capture->dictionaries[generation % 2]);
	return err;
}

static int drain_if_filling(struct capture *capture)
{
	struct sampler_counters counters;
	int err = sampler_counters(capture->sampler, &counters);

	if (err ||
	    (counters.keys - capture->keys_drained <= sampler_map_entries(capture->sampler) / 2 &&
	     dictionary_bytes(&capture->dictionaries[0]) +
			     dictionary_bytes(&capture->dictionaries[1]) <
		     MAX_DICTIONARY_BYTES))
		return err;
	capture->keys_drained = counters.keys;
	return drain(capture);
}

static int follow_hotplug(struct capture *capture)
{
	uint64_t now = kernel_clock_ns();

	if (now - capture->hotplug_checked < HOTPLUG_INTERVAL)
		return 0;
	capture->hotplug_checked = now;

	int opened = cpu_events_follow_hotplug(capture->events);

	/* Until now, nobody was listening on those CPUs. */
	if (opened > 0)
		return processes_queue(capture->tools.processes,
				       &(struct process_event){ .kind = EVENT_LOST, .time = now });
	return opened;
}

int capture_poll(struct capture *capture)
{
	struct epoll_event ready[64];

	/* Any snapshot from before these events is in the ring by now. */
	uint64_t settled = processes_latest_event(capture->tools.processes);

	epoll_wait(capture->epoll, ready, ARRAY_SIZE(ready), 0);

	int err = sampler_read_ring(capture->sampler);

	err = err ?: snapshots_poll(&capture->tools);
	err = err ?: processes_advance(capture->tools.processes, settled);
	err = err ?: drain_if_filling(capture);
	return err ?: follow_hotplug(capture);
}

static void publish_table(void *context, uint64_t chunk, const struct unwind_table *table)
{
	sampler_set_table(((struct capture *)context)->sampler, chunk, table);
}

static void retract_table(void *context, uint64_t chunk)
{
	sampler_remove_table(((struct capture *)context)->sampler, chunk);
}

static void wait_for_programs(void *context)
{
	cpu_events_wait(((struct capture *)context)->events);
}

/* Half of the descriptors that are left once every CPU has its two. */
static size_t file_budget(void)
{
	size_t reserved = 64 + 2 * (size_t)sysconf(_SC_NPROCESSORS_CONF);
	struct rlimit limit;

	return getrlimit(RLIMIT_NOFILE, &limit) || limit.rlim_cur < reserved ?
		       0 :
		       (limit.rlim_cur - reserved) / 2;
}

/* This comes before the sampler, so that the reader is not taken for a command that we run. */
static int create_tools(struct capture *capture, const struct capture_options *options)
{
	struct snapshot_tools *tools = &capture->tools;

	tools->processes = processes_create(read_side_band, capture);
	tools->files = files_create(file_budget());
	if (!tools->processes || !tools->files)
		return -ENOMEM;
	tools->on_sample = on_unwound;
	tools->context = capture;
	tools->ring_size = options->ring_size;
	tools->reader = row_reader_create(tools->files);
	return tools->reader ? 0 : -ENOMEM;
}

static int create_arena(struct capture *capture, size_t size)
{
	struct arena_reader kernel = { capture, publish_table, retract_table, wait_for_programs };

	capture->tools.arena = arena_create(sampler_arena(capture->sampler), size, &kernel);
	return capture->tools.arena ? 0 : -ENOMEM;
}

static int attach(struct capture *capture, const struct capture_options *options)
{
	capture->epoll = epoll_create1(EPOLL_CLOEXEC);
	if (capture->epoll < 0 ||
	    epoll_ctl(capture->epoll, EPOLL_CTL_ADD, sampler_ring_fd(capture->sampler),
		      &(struct epoll_event){ .events = EPOLLIN }) ||
	    epoll_ctl(capture->epoll, EPOLL_CTL_ADD, row_reader_fd(capture->tools.reader),
		      &(struct epoll_event){ .events = EPOLLIN }))
		return log_error(-errno, "cannot wait for samples: %m");
	capture->hotplug_checked = kernel_clock_ns();
	return cpu_events_create(options, sampler_program_fd(capture->sampler), capture->epoll,
				 &capture->events);
}

int capture_create(const struct capture_options *options, struct capture **capture)
{
	struct capture *new = calloc(1, sizeof(*new));

	if (!new)
		return -ENOMEM;
	new->epoll = -1;

	int err = preflight_check(options);

	err = err ?: filter_init(&new->filter, &options->target);
	err = err ?: create_tools(new, options);
	err = err ?: sampler_create(options, &new->filter, on_record, new, &new->sampler);
	err = err ?: create_arena(new, options->table_memory);
	err = err ?: collector_init(&new->collector, options, host_max_chain());
	err = err ?: attach(new, options);
	if (err) {
		capture_destroy(new);
		return err;
	}
	preflight_warn(options);
	*capture = new;
	return 0;
}

void capture_destroy(struct capture *capture)
{
	if (!capture)
		return;
	cpu_events_destroy(capture->events);
	cleanup_close(&capture->epoll);
	collector_deinit(&capture->collector);
	dictionary_deinit(&capture->dictionaries[0]);
	dictionary_deinit(&capture->dictionaries[1]);
	files_destroy(capture->tools.files);
	processes_destroy(capture->tools.processes);
	snapshots_deinit(&capture->tools);
	row_reader_destroy(capture->tools.reader);
	bpf_code_deinit(&capture->bpf_code);
	arena_destroy(capture->tools.arena);
	sampler_destroy(capture->sampler);
	filter_deinit(&capture->filter);
	free(capture);
}

int capture_resume(struct capture *capture)
{
	if (capture->resumed)
		return 0;
	capture->start_time = capture->start_time ?: clock_ns(CLOCK_REALTIME);
	capture->resumed = kernel_clock_ns();
	return cpu_events_run_clocks(capture->events, true);
}

int capture_pause(struct capture *capture)
{
	if (!capture->resumed)
		return 0;

	int err = cpu_events_run_clocks(capture->events, false);

	capture->duration += kernel_clock_ns() - capture->resumed;
	capture->resumed = 0;
	return err;
}

int capture_fd(const struct capture *capture)
{
	return capture->epoll;
}

int capture_progress(struct capture *capture, struct capture_stats *stats)
{
	struct sampler_counters counters;
	int err = sampler_counters(capture->sampler, &counters);

	*stats = capture->collector.stats;
	stats->samples = counters.taken;
	stats->lost[LOST_MAP_FULL] += counters.lost_map_full;
	stats->lost[LOST_RING_FULL] += counters.lost_ring_full;
	stats->snapshots_refused = counters.snapshots_refused;
	stats->throttles = capture->throttles;
	for (int status = 0; status < STACK_STATUSES; status++) {
		stats->stacks[status] += counters.counted[status] - capture->drained[status];
		stats->in_kernel += counters.counted[status] - capture->drained[status];
	}
	return err;
}

bool capture_target_ended(struct capture *capture)
{
	return filter_is_spent(&capture->filter);
}

int capture_finish(struct capture *capture, struct capture_result *result)
{
	struct collector *collector = &capture->collector;

	*result = (struct capture_result){};

	int err = capture_pause(capture);

	err = err ?: drain(capture);
	err = err ?: snapshots_flush(&capture->tools, MAX_FLUSH_TIME);
	err = err ?: read_side_band(capture);
	err = err ?: capture_progress(capture, &result->stats);

	if (err)
		return err;
	sampler_cost(capture->sampler, &result->stats);

	/* Naming takes a while, and needs nothing more from the kernel. */
	cpu_events_destroy(TAKE(capture->events));
	sampler_destroy(TAKE(capture->sampler));
	row_reader_destroy(TAKE(capture->tools.reader));

	/* Some servers take a profile with no duration for a different kind. */
	collector->profile->time = (int64_t)(capture->start_time ?: clock_ns(CLOCK_REALTIME));
	collector->profile->duration = (int64_t)(capture->duration ?: 1);
	collector->stats = result->stats;
	err = collector_finish(collector);
	if (!err)
		err = name_locations(collector, capture->tools.files, &capture->bpf_code,
				     &result->unnamed);
	err = err ?: comments_add(collector->profile, &result->stats);
	result->profile = TAKE(collector->profile);
	return err;
}

void capture_result_deinit(struct capture_result *result)
{
	profile_destroy(TAKE(result->profile));
	vector_deinit(&result->unnamed);
}
