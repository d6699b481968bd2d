// SPDX-License-Identifier: BSD-2-Clause
/*
 * The source of --mode cpu: a cpu-clock perf event on each chosen CPU runs the BPF program. --event
 * puts another perf event in the clock's place.
 */
#include <sys/ioctl.h>

#include "base/log.h"
#include "user/capture/source/source.h"
#include "user/kernel/grace_period.h"

#include "bpf/sampler.skel.h"

struct clocks {
	const struct source_tools *tools;
	uint64_t period;
	bool are_running;
	struct grace_period grace; /* only for --event */
	VECTOR(int) events;	   /* by CPU; -1 if it has none */
};

static int configure(struct sampler_bpf *bpf, const struct capture_options *options)
{
	bpf_program__set_autoload(bpf->progs.stacktap_tick, options->mode == MODE_CPU);
	bpf_program__set_autoload(bpf->progs.stacktap_wall, options->mode == MODE_WALL);
	bpf_program__set_autoload(bpf->progs.stacktap_counter, options->mode == MODE_EVENT);
	return options->mode == MODE_EVENT ? perf_events_check_event(&options->event) : 0;
}

static int create(const struct source_tools *tools, void **self)
{
	struct clocks *clocks = *self = malloc(sizeof(*clocks));

	if (!clocks)
		return -ENOMEM;
	*clocks = (struct clocks){ tools, .period = capture_period(tools->options) };
	return tools->options->mode == MODE_EVENT ? grace_period_init(&clocks->grace) : 0;
}

static void destroy(void *self)
{
	struct clocks *clocks = self;

	vector_for_each(event, &clocks->events)
		cleanup_close(event);
	vector_deinit(&clocks->events);
	grace_period_deinit(&clocks->grace);
	free(clocks);
}

static struct perf_event_attr describe_clock(const struct clocks *clocks)
{
	const struct capture_options *options = clocks->tools->options;

	if (options->mode != MODE_EVENT)
		return (struct perf_event_attr){ .type = PERF_TYPE_SOFTWARE,
						 .config = PERF_COUNT_SW_CPU_CLOCK,
						 .sample_period = clocks->period };
	return (struct perf_event_attr){ .type = options->event.type,
					 .config = options->event.config,
					 .sample_period =
						 options->event.period ?: options->frequency,
					 .freq = !options->event.period };
}

static int open_clock(const struct clocks *clocks, uint32_t cpu)
{
	struct perf_event_attr attr = describe_clock(clocks);
	AUTO_CLOSE int event = perf_events_open(clocks->tools->perf_events, attr, cpu);

	if (event >= 0 && (ioctl(event, PERF_EVENT_IOC_SET_BPF, clocks->tools->perf_program) ||
			   (clocks->are_running && ioctl(event, PERF_EVENT_IOC_ENABLE, 0))))
		return -errno;
	return take_fd(&event);
}

static int add_cpu(void *self, uint32_t cpu)
{
	struct clocks *clocks = self;
	const id_list *chosen = &clocks->tools->options->target.cpus;

	if (chosen->count && !id_list_has(chosen, cpu))
		return 0;
	while (clocks->events.count <= cpu)
		if (vector_push(&clocks->events, -1))
			return -ENOMEM;
	cleanup_close(&clocks->events.items[cpu]);

	int event = open_clock(clocks, cpu);

	clocks->events.items[cpu] = MAX(event, -1);
	return perf_events_check_open(MIN(event, 0), cpu);
}

static int control_all(const struct clocks *clocks, unsigned long request, void *argument,
		       const char *action)
{
	vector_for_each(event, &clocks->events)
		if (*event >= 0 && ioctl(*event, request, argument) && errno != ENODEV)
			return log_error(-errno, "cannot %s sampling: %m", action);
	return 0;
}

/* Each clock starts its period afresh. */
static int set_period(void *self, uint64_t period)
{
	struct clocks *clocks = self;

	clocks->period = period;
	return control_all(clocks, PERF_EVENT_IOC_PERIOD, &period, "change the rate of");
}

static int start(void *self, uint64_t *when)
{
	struct clocks *clocks = self;

	(void)when;
	clocks->are_running = true;
	return control_all(clocks, PERF_EVENT_IOC_ENABLE, NULL, "start");
}

/* A disabled clock keeps the rest of its period. Closing it would cost half a sample each time. */
static int stop(void *self, uint64_t *when)
{
	struct clocks *clocks = self;

	(void)when;
	clocks->are_running = false;
	return control_all(clocks, PERF_EVENT_IOC_DISABLE, NULL, "stop");
}

/*
 * Reading a running event sends an interrupt to its CPU and waits for the answer. The BPF program
 * runs with interrupts off, so the answer comes only after the program has ended. That takes
 * microseconds, where an RCU grace period would take tens of milliseconds. Only an event such as a
 * page fault, which leaves interrupts on, needs that.
 */
static void quiesce(void *self)
{
	const struct clocks *clocks = self;
	uint64_t count;

	grace_period_wait(&clocks->grace);
	vector_for_each(event, &clocks->events)
		if (clocks->are_running && *event >= 0)
			(void)!read(*event, &count, sizeof(count));
}

const struct source clock_source = {
	.modes = 1U << MODE_CPU | 1U << MODE_WALL | 1U << MODE_EVENT,
	.configure = configure,
	.create = create,
	.destroy = destroy,
	.add_cpu = add_cpu,
	.set_period = set_period,
	.resume = start,
	.pause = stop,
	.quiesce = quiesce,
};
