// SPDX-License-Identifier: BSD-2-Clause
#include "user/trace/tracer.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/util.h"
#include "user/kernel/host.h"
#include "user/kernel/libbpf_setup.h"
#include "user/process/cgroup.h"
#include "user/trace/plan_worker.h"
#include "user/trace/programs.h"
#include "user/trace/traced_files.h"

#include "bpf/trace/trace.skel.h"

/* A clock that advances only while it runs. */
struct stopwatch {
	bool runs;
	uint64_t value; /* while it runs, its lag behind the kernel's clock; else its time */
};

struct tracer {
	struct plan plan;
	struct traced_files files;
	struct uprobes uprobes;
	struct trace_bpf *bpf;
	struct call_stat_maps maps;
	struct trace_paths paths;

	bool is_timing, has_times;
	struct stopwatch counting, timing;
	struct trace_switches switches; /* what the kernel has been told */

	/* Since the last clearing. */
	uint64_t began; /* CLOCK_REALTIME */
	VECTOR(string_list) eras;
	function_counter_list cleared;
};

static uint64_t stopwatch_read(struct stopwatch watch)
{
	return watch.runs ? kernel_clock_ns() - watch.value : watch.value;
}

static void stopwatch_run(struct stopwatch *watch, bool runs)
{
	if (runs != watch->runs)
		*watch = (struct stopwatch){ runs, kernel_clock_ns() - watch->value };
}

/*
 * The BPF program reads these fields one by one. The limits on the clock must be in place before
 * the clock changes.
 */
static void publish(struct tracer *tracer)
{
	volatile struct trace_switches *shared = (void *)&tracer->bpf->bss->switches;

	shared->cleared_at = tracer->switches.cleared_at;
	shared->unbroken_since = tracer->switches.unbroken_since;
	shared->era = tracer->switches.era;
	__atomic_thread_fence(__ATOMIC_SEQ_CST);
	shared->clock = tracer->timing.value << 1 | (tracer->timing.runs ? TRACE_CLOCK_RUNS : 0);
	shared->counting = tracer->counting.runs;
	__atomic_thread_fence(__ATOMIC_SEQ_CST);
}

static void set_clocks(struct tracer *tracer, bool counts)
{
	bool times = counts && tracer->is_timing;

	if (times && !tracer->timing.runs)
		tracer->switches.unbroken_since = tracer->timing.value + 1;
	stopwatch_run(&tracer->counting, counts);
	stopwatch_run(&tracer->timing, times);
	tracer->has_times |= tracer->is_timing;
	publish(tracer);
}

void tracer_pause(struct tracer *tracer, bool paused)
{
	set_clocks(tracer, !paused);
}

void tracer_set_timing(struct tracer *tracer, bool on)
{
	tracer->is_timing = on;
	set_clocks(tracer, tracer->counting.runs);
}

bool tracer_is_paused(const struct tracer *tracer)
{
	return !tracer->counting.runs;
}

bool tracer_is_timing(const struct tracer *tracer)
{
	return tracer->is_timing;
}

static void labels_deinit(string_list *labels)
{
	vector_for_each(pair, labels)
		free((char *)*pair);
	vector_deinit(labels);
}

int tracer_set_labels(struct tracer *tracer, const string_list *labels)
{
	CLEANUP(labels_deinit) string_list copy = {};

	if (vector_extend(&copy, labels->count))
		return -ENOMEM;
	for (size_t i = 0; i < labels->count; i++) {
		copy.items[i] = strdup(labels->items[i]);
		if (!copy.items[i])
			return -ENOMEM;
	}
	if (vector_push(&tracer->eras, copy))
		return -ENOMEM;
	copy = (string_list){};
	tracer->switches.era++;
	publish(tracer);
	return 0;
}

static int read_call_stats(struct tracer *tracer, struct call_stats *call_stats, uint64_t now)
{
	int err = call_stats_read(call_stats, &tracer->maps, &tracer->switches, now);

	return !err || err == -ENOMEM ? err : log_error(err, "cannot read the counts: %m");
}

int tracer_clear(struct tracer *tracer)
{
	CLEANUP(call_stats_deinit) struct call_stats call_stats = {};
	struct trace_switches *switches = &tracer->switches;

	/* The last era's labels go on in the next. */
	for (size_t i = 0; i + 1 < tracer->eras.count; i++)
		labels_deinit(&tracer->eras.items[i]);
	tracer->eras.items[0] = tracer->eras.items[tracer->eras.count - 1];
	tracer->eras.count = 1;
	switches->era++;
	switches->cleared_at = stopwatch_read(tracer->timing);
	switches->unbroken_since = switches->cleared_at + 1;
	publish(tracer);

	tracer->began = clock_ns(CLOCK_REALTIME);
	tracer->counting.value = tracer->counting.runs ? kernel_clock_ns() : 0;
	tracer->has_times = tracer->is_timing;

	int err = read_call_stats(tracer, &call_stats, 0);

	call_stats_erase(&call_stats, &tracer->maps, switches->era);
	return err   ?:
		       vector_assign(&tracer->cleared, call_stats.functions.items,
				     call_stats.functions.count);
}

int tracer_read(struct tracer *tracer, struct trace_result *result)
{
	CLEANUP(call_stats_deinit) struct call_stats call_stats = {};
	struct trace_setting setting = {
		.plan = &tracer->plan,
		.paths = &tracer->paths,
		.time = tracer->began,
		.duration = stopwatch_read(tracer->counting),
		.has_times = tracer->has_times,
		.labels = tracer->eras.items,
		.last_era = tracer->switches.era,
		.first_era = tracer->switches.era + 1 - tracer->eras.count,
	};
	int err = read_call_stats(tracer, &call_stats, stopwatch_read(tracer->timing));

	*result = (struct trace_result){};
	call_stats_subtract(&call_stats, &tracer->cleared);

	/* The ring is read after the call stats, so that every task in them has its paths. */
	err = err ?: tracer_receive(tracer);
	return err ?: trace_result_init(result, &call_stats, &setting);
}

static void configure(struct tracer *tracer, const struct tracer_options *options)
{
	struct trace_bpf *bpf = tracer->bpf;

	bpf->rodata->config = (struct trace_config){ .started = kernel_clock_ns(),
						     .pid_namespace = host_pid_namespace(),
						     .has_cgroup_v1 = host_has_cgroup_v1(),
						     .ancestor = options->program ? getpid() : 0,
						     .by_cgroup = !!options->cgroup };
	bpf_map__set_max_entries(bpf->maps.chosen_pids, options->pids.count + 1);
	bpf_map__set_max_entries(bpf->maps.probes, tracer->plan.probes.count);
	bpf_map__set_max_entries(bpf->maps.functions, tracer->plan.functions.count);
	bpf_map__set_max_entries(bpf->maps.chains, options->max_stacks);
	bpf_map__set_max_entries(bpf->maps.counts, options->max_stacks);
	bpf_program__set_autoload(bpf->progs.stacktap_fork, !options->pids.count);
	uprobes_prepare(&tracer->uprobes, bpf->progs.stacktap_probe, bpf->maps.probe_sites);
}

static int fill_probes(struct tracer *tracer)
{
	int map = bpf_map__fd(tracer->bpf->maps.probes), err = 0;

	for (uint32_t i = 0; !err && i < tracer->plan.probes.count; i++)
		err = bpf_map_update_elem(map, &i, &tracer->plan.probes.items[i], BPF_ANY);
	return err;
}

static int fill_target(struct tracer *tracer, const struct tracer_options *options)
{
	AUTO_CLOSE int cgroup = options->cgroup ? cgroup_open(options->cgroup) : -1;
	int err = 0;

	if (options->cgroup)
		return MIN(cgroup, 0) ?:
			       bpf_map_update_elem(bpf_map__fd(tracer->bpf->maps.chosen_cgroup),
						   &(uint32_t){ 0 }, &cgroup, BPF_ANY);
	vector_for_each(pid, &options->pids)
		err = err   ?:
			      bpf_map_update_elem(bpf_map__fd(tracer->bpf->maps.chosen_pids), pid,
						  pid, BPF_ANY);
	return err;
}

/* The probes of a command or a cgroup are in every process, since any may come to belong to it. */
static int attach(struct tracer *tracer, const id_list *pids)
{
	int err = traced_files_hold(&tracer->files, &tracer->plan,
				    pids->count == 1 ? *pids->items : 0);

	for (size_t i = 0; !err && i < MAX(pids->count, 1); i++)
		err = uprobes_attach(&tracer->uprobes, tracer->bpf->progs.stacktap_probe,
				     &tracer->plan, pids->count ? pids->items[i] : 0);
	return err;
}

static int load(struct tracer *tracer, const struct tracer_options *options)
{
	struct trace_bpf *bpf = tracer->bpf = trace_bpf__open();

	if (!bpf)
		return -ENOMEM;
	configure(tracer, options);

	/* The skeleton attaches the tracepoints alone. */
	int err = trace_bpf__load(bpf)		       ?:
			  fill_probes(tracer)	       ?:
			  fill_target(tracer, options) ?:
							 trace_bpf__attach(bpf);

	/* Paths serve only to label counts, so they need no more room than the counts have. */
	err = err ?: trace_paths_init(&tracer->paths, tracer_ring_fd(tracer), options->max_stacks);
	if (err)
		return report_load_failure(err, "--max-stacks");
	tracer->maps = (struct call_stat_maps){ .functions = bpf_map__fd(bpf->maps.functions),
						.chains = bpf_map__fd(bpf->maps.chains),
						.counts = bpf_map__fd(bpf->maps.counts),
						.threads = bpf_map__fd(bpf->maps.threads) };
	return 0;
}

static int start(struct tracer *tracer, const struct tracer_options *options)
{
	const char *problem = host_proc_problem() ?: host_privilege_problem() ?: host_btf_problem();

	if (problem)
		return log_error(-EPERM, "%s", problem);
	libbpf_setup();
	tracer->uprobes.in_bulk = uprobes_can_be_bulk();

	AUTO_VECTOR id_list programs = {};
	int err =
		options->program ? 0 : programs_choose(&options->pids, options->cgroup, &programs);
	size_t max_probes = tracer->uprobes.in_bulk ?
				    MAX_PROBES :
				    MAX_SINGLE_PROBES / MAX(options->pids.count, 1);

	err = err   ?:
		      plan_make(&(struct plan_request){ options->patterns, programs,
							options->program, max_probes },
				&tracer->plan);
	err = err ?: load(tracer, options);
	err = err ?: tracer_set_labels(tracer, &options->labels);
	err = err ?: attach(tracer, &options->pids);
	if (err)
		return err;
	tracer->began = clock_ns(CLOCK_REALTIME);
	tracer->is_timing = options->timing;
	set_clocks(tracer, true);
	return 0;
}

int tracer_create(const struct tracer_options *options, struct tracer **tracer)
{
	struct tracer *new = calloc(1, sizeof(*new));
	int err = new ? start(new, options) : -ENOMEM;

	if (err)
		tracer_destroy(new);
	else
		*tracer = new;
	return err;
}

int tracer_ring_fd(const struct tracer *tracer)
{
	return bpf_map__fd(tracer->bpf->maps.ring);
}

int tracer_receive(struct tracer *tracer)
{
	return trace_paths_receive(&tracer->paths);
}

int tracer_writers_fd(const struct tracer *tracer)
{
	return tracer->files.signals;
}

const char *tracer_wanted_file(const struct tracer *tracer)
{
	return traced_files_find_wanted(&tracer->files);
}

void tracer_close_gone_files(struct tracer *tracer)
{
	traced_files_close_gone(&tracer->files, &tracer->uprobes);
}

void tracer_stop(struct tracer *tracer)
{
	set_clocks(tracer, false);
	traced_files_close(&tracer->files, &tracer->uprobes);
}

void tracer_destroy(struct tracer *tracer)
{
	if (!tracer)
		return;
	traced_files_close(&tracer->files, &tracer->uprobes);
	trace_paths_deinit(&tracer->paths);
	trace_bpf__destroy(tracer->bpf);
	plan_deinit(&tracer->plan);
	hold_stop_closer();
	vector_for_each(labels, &tracer->eras)
		labels_deinit(labels);
	vector_deinit(&tracer->eras);
	vector_deinit(&tracer->cleared);
	free(tracer);
}
