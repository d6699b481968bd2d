// SPDX-License-Identifier: BSD-2-Clause
#include "user/capture/capture.h"

#include <poll.h>
#include <sys/epoll.h>
#include <sys/resource.h>

#include "base/log.h"
#include "user/capture/cpu_events.h"
#include "user/capture/host.h"
#include "user/capture/preflight.h"
#include "user/capture/release.h"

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
	struct collecting collecting;
	struct bpf_code bpf_code;
	struct naming *naming;

	uint64_t keys_drained, throttles;
	uint64_t hotplug_checked, cgroups_checked;
	uint64_t resumed;		  /* when, or 0 while paused */
	uint64_t drained[STACK_STATUSES]; /* of the kernel's counted[] */

	/* The slice that is open. */
	int slice;
	struct collector collector;
	uint64_t start_time, duration;
	struct capture_stats before; /* the totals of what no collector counts, at its start */

	string_list labels;	/* our copies, for the next one */
	uint64_t samples_taken; /* in those that have been handed over */
};

static int on_perf_record(void *context, const struct perf_event_header *record)
{
	struct capture *capture = context;
	struct process_event event;

	capture->throttles += side_band_is_throttle(record, record->size);

	int err = bpf_code_note(&capture->bpf_code, record);

	err = err ?: side_band_parse(record, record->size, &event);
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
	sample->slice = capture->slice;
	if (dictionary_spell(&capture->dictionaries[generation % 2], key, sample))
		return true;
	collector_lose(&capture->collector, LOST_RING_FULL, count);
	return false;
}

/* A slice waits for its parked snapshots. If it has had to give up on them, the open one gets them.
 */
static int on_unwound(void *context, const struct raw_sample *sample)
{
	struct capture *capture = context;
	struct collector *own = naming_collector(capture->naming, sample->slice);
	struct raw_sample placed = *sample;

	placed.slice = own ? sample->slice : capture->slice;
	release_keep_sample(capture->tools.files, &placed);
	return collector_add(own ?: &capture->collector, &placed, 1, true);
}

static int on_snapshot(struct capture *capture, const struct snapshot_record *snapshot)
{
	struct raw_sample sample;
	uint32_t file;

	if (!spell(capture, snapshot->header.generation, &snapshot->key, 1, &sample))
		return 0;

	int err = snapshots_add(&capture->tools, snapshot, &sample, &file);

	if (err || !file)
		return err;
	files_pin(capture->tools.files, file,
		  (struct file_user){ snapshot->pid, unwind_address(&snapshot->state) });
	sampler_set_file(capture->sampler, &snapshot->unknown_file, file);
	return 0;
}

static int on_record(void *context, const struct record_header *record, size_t size)
{
	struct capture *capture = context;

	if (record->type == RECORD_SNAPSHOT)
		return on_snapshot(capture, (const struct snapshot_record *)record);
	if (record->type == RECORD_TASK)
		labels_prepare(&capture->collecting.pods, (const struct task_record *)record);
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

/* Says that processes have done things that we were not told of. */
static int note_gap(struct capture *capture)
{
	return processes_queue(
		capture->tools.processes,
		&(struct process_event){ .kind = EVENT_LOST, .time = kernel_clock_ns() });
}

static bool is_due(uint64_t *last, uint64_t interval)
{
	uint64_t now = kernel_clock_ns();

	if (now - *last < interval)
		return false;
	*last = now;
	return true;
}

static int follow_machine(struct capture *capture)
{
	if (is_due(&capture->cgroups_checked, CAPTURE_POLL_INTERVAL / 2))
		filter_follow_cgroups(&capture->filter, sampler_cgroups_fd(capture->sampler));
	if (!is_due(&capture->hotplug_checked, HOTPLUG_INTERVAL))
		return 0;

	int opened = cpu_events_follow_hotplug(capture->events);

	return opened > 0 ? note_gap(capture) : opened;
}

static int catch_up(struct capture *capture)
{
	/* Any snapshot from before these events is in the ring by now. */
	uint64_t settled = processes_latest_event(capture->tools.processes);
	int err = sampler_read_ring(capture->sampler);

	err = err ?: snapshots_poll(&capture->tools);
	return err ?: processes_advance(capture->tools.processes, settled);
}

static int poll_sampling(struct capture *capture)
{
	int err = catch_up(capture) ?: drain_if_filling(capture);

	return err || !capture->resumed ? err : follow_machine(capture);
}

int capture_poll(struct capture *capture)
{
	const struct snapshot_tools *tools = &capture->tools;
	struct epoll_event ready[64];

	epoll_wait(capture->epoll, ready, ARRAY_SIZE(ready), 0);

	int err = capture->sampler ? poll_sampling(capture) : 0;
	int first_open =
		tools->parked.count ? tools->parked.items[0]->sample.slice : capture->slice;

	return err ?: naming_poll(capture->naming, first_open);
}

static void on_named(void *context, int slice)
{
	release_files(&((struct capture *)context)->tools, slice);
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

static int create_naming(struct capture *capture, const struct capture_options *options)
{
	struct naming_tools tools = { .options = options,
				      .files = capture->tools.files,
				      .programs = &capture->bpf_code,
				      .epoll = capture->epoll,
				      .on_named = on_named,
				      .context = capture };

	return naming_create(&tools, &capture->naming);
}

static void free_labels(string_list *labels)
{
	vector_for_each(pair, labels)
		free((char *)*pair);
	vector_deinit(labels);
}

int capture_set_labels(struct capture *capture, const string_list *pairs)
{
	string_list copies = {};

	vector_for_each(pair, pairs) {
		AUTO_FREE char *copy = strdup(*pair);

		if (!copy || vector_push(&copies, TAKE(copy))) {
			free_labels(&copies);
			return -ENOMEM;
		}
	}
	free_labels(&capture->labels);
	capture->labels = copies;
	return 0;
}

int capture_create(const struct capture_options *options, struct capture **capture)
{
	struct capture *new = calloc(1, sizeof(*new));

	if (!new)
		return -ENOMEM;
	new->epoll = -1;
	new->collecting =
		(struct collecting){ .options = options, .max_kernel_depth = host_max_chain() };

	int err = preflight_check(options);

	err = err ?: filter_init(&new->filter, &options->target);
	err = err ?: create_tools(new, options);
	err = err ?: sampler_create(options, &new->filter, on_record, new, &new->sampler);
	err = err ?: create_arena(new, options->table_memory);
	err = err ?: capture_set_labels(new, &options->labels);
	err = err ?: collector_init(&new->collector, &new->collecting, &new->labels);
	err = err ?: attach(new, options);
	err = err ?: create_naming(new, options);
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
	naming_destroy(capture->naming);
	cpu_events_destroy(capture->events);
	cleanup_close(&capture->epoll);
	collector_deinit(&capture->collector);
	pods_deinit(&capture->collecting.pods);
	free_labels(&capture->labels);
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

	int err = follow_machine(capture);

	capture->start_time = capture->start_time ?: clock_ns(CLOCK_REALTIME);
	capture->resumed = kernel_clock_ns();
	err = err ?: cpu_events_run_clocks(capture->events, true);
	return err ?: note_gap(capture);
}

int capture_pause(struct capture *capture)
{
	if (!capture->resumed)
		return 0;

	int err = cpu_events_run_clocks(capture->events, false);

	capture->duration += kernel_clock_ns() - capture->resumed;
	capture->resumed = 0;

	/* From here on, /proc can change without our hearing of it. */
	return err ?: catch_up(capture);
}

bool capture_is_running(const struct capture *capture)
{
	return capture->resumed;
}

int capture_fd(const struct capture *capture)
{
	return capture->epoll;
}

int capture_progress(struct capture *capture, struct capture_stats *stats)
{
	struct sampler_counters counters;
	int err = sampler_counters(capture->sampler, &counters);

	*stats = capture->collecting.stats;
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

/* Gives the open slice its share of the counts that the kernel and we keep for the whole capture.
 */
static void settle_counts(struct capture *capture, const struct sampler_counters *counters)
{
	struct capture_stats *stats = &capture->collector.stats, *before = &capture->before;
	struct capture_stats now = {
		.lost = { [LOST_MAP_FULL] = counters->lost_map_full,
			  [LOST_RING_FULL] = counters->lost_ring_full },
		.snapshots_refused = counters->snapshots_refused,
		.throttles = capture->throttles,
		.bpf_time = sampler_time(capture->sampler),
	};

	for (int loss = 0; loss < LOSSES; loss++)
		stats->lost[loss] += now.lost[loss] - before->lost[loss];
	stats->snapshots_refused = now.snapshots_refused - before->snapshots_refused;
	stats->throttles = now.throttles - before->throttles;
	stats->bpf_time = now.bpf_time - MIN(before->bpf_time, now.bpf_time);
	stats->bpf_memory = sampler_memory(capture->sampler);
	*before = now;
}

static void settle_time(struct capture *capture)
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

/* Moves all that the kernel has into the open slice, which then lacks only parked snapshots. */
static int end_slice(struct capture *capture)
{
	struct sampler_counters counters;

	/* The first read is for catch_up() to see the processes that have just ended. */
	int err = read_side_band(capture) ?: catch_up(capture);

	if (err)
		return err;
	release_unpin(&capture->tools, capture->sampler, capture->slice, !capture->resumed);
	settle_time(capture);
	err = drain(capture) ?: read_side_band(capture);
	err = err ?: sampler_counters(capture->sampler, &counters);
	if (err)
		return err;
	capture->keys_drained = counters.keys;
	settle_counts(capture, &counters);
	release_keep_slice(capture->tools.files, &capture->collector, capture->slice);
	return 0;
}

int capture_cut(struct capture *capture)
{
	CLEANUP(collector_deinit) struct collector next = {};

	if (naming_backlog(capture->naming) == CAPTURE_MAX_BACKLOG)
		return -EBUSY;

	int err = collector_init(&next, &capture->collecting, &capture->labels);

	err = err ?: end_slice(capture);
	if (err)
		return err;
	naming_add(capture->naming, &capture->collector, true);
	capture->collector = next;
	next = (struct collector){};
	pods_trim(&capture->collecting.pods);
	return capture->slice++;
}

int capture_take(struct capture *capture, struct capture_result *result)
{
	bool is_taken = naming_take(capture->naming, result);

	capture->samples_taken += result->stats.samples;
	return is_taken;
}

int capture_wait(struct capture *capture, struct capture_result *result)
{
	while (!capture_take(capture, result)) {
		if (!naming_backlog(capture->naming))
			return 0;
		poll(&(struct pollfd){ .fd = capture->epoll, .events = POLLIN }, 1,
		     CAPTURE_POLL_INTERVAL / NSEC_PER_MSEC);

		int err = capture_poll(capture);

		if (err)
			return err;
	}
	return 1;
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

	/* With nothing on its way, the kernel's own count can stand, as a check on ours. */
	capture->collector.stats.samples = all.samples - capture->samples_taken;

	/* Naming takes a while, and needs nothing more from the kernel. */
	cpu_events_destroy(TAKE(capture->events));
	sampler_destroy(TAKE(capture->sampler));
	row_reader_destroy(TAKE(capture->tools.reader));
	naming_add(capture->naming, &capture->collector, false);
	capture->slice++;
	return MIN(capture_wait(capture, result), 0);
}
