// SPDX-License-Identifier: BSD-2-Clause
#include "user/capture/capture.h"

#include <sys/epoll.h>
#include <sys/resource.h>

#include "base/log.h"
#include "user/capture/capture_state.h"
#include "user/capture/config/memory_budget.h"
#include "user/capture/release.h"
#include "user/capture/target/preflight.h"
#include "user/kernel/host.h"
#include "user/process/file_copies.h"
#include "user/process/files.h"
#include "user/process/hold.h"
#include "user/process/unwanted_files.h"

/*
 * At a low rate, waking up is a capture's largest cost. This interval is still short enough to
 * close a deleted program within a second of its end.
 */
#define SLOW_POLL_INTERVAL (800 * NSEC_PER_MSEC)

/* For copies of files that would keep a mount busy. Few programs and their libraries need more. */
#define MAX_COPIED_BYTES (32 * MIB)

#define HOTPLUG_INTERVAL (500 * NSEC_PER_MSEC)

/* Notes that side-band records are missing, so what we know of processes may be out of date. */
static int note_missed_records(struct capture *capture)
{
	struct process_event gap = { .kind = PROC_LOST, .time = kernel_clock_ns() };

	return usdt_follow(capture, &gap) ?: processes_queue(capture->tools.processes, &gap);
}

static bool is_due(uint64_t *last, uint64_t interval)
{
	uint64_t now = kernel_clock_ns();

	if (now - *last < interval)
		return false;
	*last = now;
	return true;
}

static int add_cpus(struct capture *capture)
{
	AUTO_VECTOR id_list added = {};
	int err = perf_events_add_cpus(capture->events, &added);

	vector_for_each(cpu, &added)
		err = err ?: sources_add_cpu(capture->sources, *cpu);
	return err || !added.count || !capture->resumed ? err : note_missed_records(capture);
}

static int follow_cgroups_and_cpus(struct capture *capture)
{
	capture->cgroups_are_watched =
		is_due(&capture->cgroups_checked, CAPTURE_POLL_INTERVAL / 2) &&
		filter_follow_cgroups(&capture->filter, sampler_cgroups_fd(capture->sampler));
	sampler_set_cgroups(capture->sampler, &capture->filter);
	return is_due(&capture->hotplug_checked, HOTPLUG_INTERVAL) ? add_cpus(capture) : 0;
}

static int drain_as_needed(struct capture *capture)
{
	return drain_rings(capture) ?: drain_if_filling(capture);
}

/* A scan of threads makes snapshots faster than any clock, and unlike a clock it can wait. */
static int drain_for_source(void *context)
{
	struct capture *capture = context;

	return drain_as_needed(capture) ?: snapshots_make_room(&capture->tools);
}

static int poll_sampling(struct capture *capture)
{
	int err = drain_as_needed(capture);

	return err || !capture->resumed		? err :
	       follow_cgroups_and_cpus(capture) ?:
						  rate_control_poll(capture);
}

static int poll_naming(struct capture *capture, int first_open)
{
	int named = naming_poll(capture->naming, first_open);

	if (named <= 0)
		return named;
	release_files(&capture->tools, capture->slices_named++);
	return naming_trim(capture->naming);
}

int capture_poll(struct capture *capture)
{
	const struct snapshot_tools *tools = &capture->tools;
	struct epoll_event ready[64];

	epoll_wait(capture->epoll, ready, ARRAY_SIZE(ready), 0);

	int err = capture->sampler ? poll_sampling(capture) :
				     runtimes_read_processes(tools->runtimes);
	int first_open =
		tools->pending.count ? tools->pending.items[0]->sample.slice : capture->slice;

	snapshot_timer_set(capture);
	runtime_loader_poll(&capture->loader);
	err = MIN(err, 0)		 ?:
		      usdt_poll(capture) ?:
		      heap_poll(capture) ?:
					   poll_naming(capture, first_open);
	return err ?: release_poll(capture);
}

uint64_t capture_poll_interval(const struct capture *capture)
{
	bool is_quiet = capture->is_slow && capture->cgroups_are_watched &&
			!capture_has_probes(capture->collecting.options) &&
			!table_builder_is_busy(capture->tools.reader) &&
			!runtimes_need_watching(&capture->collecting.runtimes) &&
			!files_need_watching(capture->tools.files);

	return is_quiet ? SLOW_POLL_INTERVAL : CAPTURE_POLL_INTERVAL;
}

static void publish_table(void *context, uint64_t chunk, const struct unwind_table *table)
{
	sampler_set_table(((struct capture *)context)->sampler, chunk, table);
}

static void retract_table(void *context, uint64_t chunk)
{
	sampler_remove_table(((struct capture *)context)->sampler, chunk);
}

static bool grow_arena(void *context)
{
	return sampler_grow_arena(((struct capture *)context)->sampler);
}

/* Files may use half of the descriptors that are left after three for each CPU. */
static size_t file_budget(void)
{
	size_t reserved = 64 + 3 * (size_t)sysconf(_SC_NPROCESSORS_CONF);
	struct rlimit limit;

	return getrlimit(RLIMIT_NOFILE, &limit) || limit.rlim_cur < reserved ?
		       0 :
		       (limit.rlim_cur - reserved) / 2;
}

/* This runs before the sampler exists, so that the first table worker does not copy its memory. */
static int create_tools(struct capture *capture, const struct capture_options *options)
{
	struct snapshot_tools *tools = &capture->tools;

	tools->processes = processes_create(drain_side_band, capture);
	tools->files = files_create(file_budget());
	if (!tools->processes || !tools->files)
		return -ENOMEM;
	tools->on_sample = drain_unwound;
	tools->on_file = drain_file_met;
	tools->context = capture;
	tools->ring_size = options->ring_size;
	tools->runtimes = &capture->collecting.runtimes;
	tools->reader = table_builder_create(tools->files, drain_file_probed, capture);
	return tools->reader ? 0 : -ENOMEM;
}

static int create_arena(struct capture *capture, size_t size)
{
	struct arena_reader kernel = { capture, publish_table, retract_table,
				       drain_wait_for_programs,
				       sampler_can_grow_arena(capture->sampler) ? grow_arena :
										  NULL };

	capture->tools.arena = arena_create(sampler_arena(capture->sampler), size, &kernel);
	return capture->tools.arena ? 0 : -ENOMEM;
}

static int attach(struct capture *capture, const struct capture_options *options)
{
	capture->epoll = epoll_create1(EPOLL_CLOEXEC);
	if (capture->epoll < 0 ||
	    epoll_ctl(capture->epoll, EPOLL_CTL_ADD, sampler_ring_fd(capture->sampler),
		      &(struct epoll_event){ .events = EPOLLIN }) ||
	    epoll_ctl(capture->epoll, EPOLL_CTL_ADD, table_builder_fd(capture->tools.reader),
		      &(struct epoll_event){ .events = EPOLLIN }))
		return log_error(-errno, "cannot wait for samples: %m");
	capture->is_slow = options->runs_long && capture_is_slow(options) && !options->map_entries;
	if (capture->is_slow)
		filter_watch_cgroups(&capture->filter, capture->epoll);
	capture->hotplug_checked = kernel_clock_ns();
	raise_reader_priority();
	files_allow_copies(capture->tools.files, memory_limit(MEMORY_PENDING, MAX_COPIED_BYTES),
			   capture->epoll);
	return 0;
}

static int create_sources(struct capture *capture, const struct capture_options *options)
{
	capture->events = perf_events_create(options, capture->epoll,
					     !sampler_lists_mappings(capture->sampler));
	if (!capture->events)
		return -ENOMEM;

	struct source_tools tools = { .options = options,
				      .bpf = sampler_skeleton(capture->sampler),
				      .perf_program = sampler_program_fd(capture->sampler),
				      .perf_events = capture->events,
				      .drain = drain_for_source,
				      .context = capture };

	return sources_create(&tools, &capture->sources) ?: add_cpus(capture);
}

static void set_interpreter(void *context, uint32_t file, const struct interpreter_entry *entry)
{
	struct capture *capture = context;

	if (capture->sampler)
		sampler_set_interpreter(capture->sampler, file, entry);
}

static void set_process(void *context, const struct process_key *key,
			const struct process_entry *entry)
{
	struct capture *capture = context;

	if (capture->sampler)
		sampler_set_process(capture->sampler, key, entry);
}

static void load_runtime(void *context, uint32_t runtime)
{
	runtime_loader_ask(&((struct capture *)context)->loader, runtime);
}

static int create_runtimes(struct capture *capture, const struct capture_options *options)
{
	struct runtime_kernel kernel = { capture, sampler_has_runtimes(capture->sampler),
					 set_interpreter, set_process, load_runtime };
	struct namer_setup setup = {
		.processes = capture->tools.processes,
		.epoll = capture->epoll,
		.max_late_frames =
			options->is_one_profile ? memory_limit(MEMORY_STACKS, SIZE_MAX) : 0,
	};

	capture->loader =
		(struct runtime_loader){ .sampler = capture->sampler, .epoll = capture->epoll };
	return preload_programs(capture) ?:
		       runtimes_init(&capture->collecting.runtimes, &kernel, &setup);
}

static int create_naming(struct capture *capture, const struct capture_options *options)
{
	struct naming_tools tools = { .options = options,
				      .files = capture->tools.files,
				      .runtimes = &capture->collecting.runtimes,
				      .programs = &capture->bpf_code,
				      .epoll = capture->epoll };

	return naming_create(&tools, &capture->naming);
}

int capture_set_labels(struct capture *capture, const string_list *pairs)
{
	string_list copies = {};

	vector_for_each(pair, pairs) {
		AUTO_FREE char *copy = strdup(*pair);

		if (!copy || vector_push(&copies, TAKE(copy))) {
			string_list_free(&copies);
			return -ENOMEM;
		}
	}
	string_list_free(&capture->labels);
	capture->labels = copies;
	return 0;
}

int capture_create(const struct capture_options *options, struct capture **capture)
{
	struct capture *new = calloc(1, sizeof(*new));

	if (!new)
		return -ENOMEM;
	new->epoll = new->snapshot_timer = -1;
	new->rate = RATE_POLICY_START;
	new->collecting =
		(struct collecting){ .options = options, .max_kernel_depth = host_max_chain() };

	int err = preflight_check(options);

	err = err ?: filter_init(&new->filter, &options->target);
	err = err ?: create_tools(new, options);
	err = err ?: sampler_create(options, &new->filter, drain_record, new, &new->sampler);
	err = err ?: create_arena(new, options->table_memory);
	err = err ?: capture_set_labels(new, &options->labels);
	err = err ?: collector_init(&new->collector, &new->collecting, &new->labels);
	err = err ?: attach(new, options);
	err = err ?: create_sources(new, options);
	err = err ?: snapshot_timer_create(new);
	err = err ?: create_runtimes(new, options);
	err = err ?: create_naming(new, options);
	err = err ?: heap_start(new);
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
	usdt_stop(capture);
	heap_destroy(capture);
	naming_destroy(capture->naming);
	snapshots_deinit(&capture->tools);
	runtimes_deinit(&capture->collecting.runtimes);
	runtime_loader_stop(&capture->loader);
	vector_deinit(&capture->preloaded_pids);
	sources_destroy(capture->sources);
	perf_events_destroy(capture->events);
	cleanup_close(&capture->snapshot_timer);
	cleanup_close(&capture->epoll);
	collector_deinit(&capture->collector);
	pods_deinit(&capture->collecting.pods);
	capture_set_labels(capture, &(string_list){});
	id_table_deinit(&capture->id_tables[0]);
	id_table_deinit(&capture->id_tables[1]);
	files_destroy(capture->tools.files);
	processes_destroy(capture->tools.processes);
	table_builder_destroy(capture->tools.reader);
	bpf_code_deinit(&capture->bpf_code);
	arena_destroy(capture->tools.arena);
	sampler_destroy(capture->sampler);
	filter_deinit(&capture->filter);
	hold_stop_closer();
	free(capture);
}

int capture_resume(struct capture *capture)
{
	if (capture->resumed)
		return 0;

	int err = follow_cgroups_and_cpus(capture);

	err = err ?: perf_events_watch(capture->events, true);
	err = err ?: note_missed_records(capture);
	if (!err && !capture->was_resumed)
		err = preload_files(capture);
	err = err ?: heap_resume(capture);
	if (err)
		return err;
	capture->was_resumed = true;
	capture->start_time = capture->start_time ?: clock_ns(CLOCK_REALTIME);
	capture->resumed = kernel_clock_ns();
	return sources_resume(capture->sources, &capture->resumed);
}

int capture_pause(struct capture *capture)
{
	if (!capture->resumed)
		return 0;

	uint64_t end = 0;
	int err = sources_pause(capture->sources, &end);

	capture->duration += (end ?: kernel_clock_ns()) - capture->resumed;
	err = err ?: perf_events_watch(capture->events, false);
	capture->resumed = 0;

	/* From now on processes can change without our knowing, so finish what depends on /proc. */
	return err ?: drain_rings(capture);
}

bool capture_is_running(const struct capture *capture)
{
	return capture->resumed;
}

uint64_t capture_unread_files(const struct capture *capture)
{
	return naming_unread_files(capture->naming);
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
	stats->samples = counters.taken + capture->samples_read - stats->other_languages;
	stats->lost[LOST_MAP_FULL] += counters.lost_map_full;
	stats->lost[LOST_RING_FULL] += counters.lost_ring_full;
	stats->snapshots_refused = counters.snapshots_refused;
	stats->throttles = capture->throttles;
	stats->stride = capture->rate.stride;
	for (int status = 0; status < COUNTED_STATUSES; status++) {
		stats->stacks[status] += counters.counted[status] - capture->drained[status];
		stats->in_kernel += counters.counted[status] - capture->drained[status];
	}
	return err;
}

bool capture_target_ended(struct capture *capture)
{
	return filter_target_ended(&capture->filter) || heap_has_ended(capture);
}
