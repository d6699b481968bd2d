// SPDX-License-Identifier: BSD-2-Clause
/*
 * Holds a capture to --max-cpu, and to the kernel's limit on the rate. At a stride of N the clocks
 * tick N times as slowly, and the program counts each tick N times. A profile's period therefore
 * never changes, and nothing that adds up, stores or sends counts needs to know of the rate.
 */
#include "base/log.h"
#include "base/worker.h"
#include "bpf/records.h"
#include "sampler.skel.h"
#include "user/capture/capture_state.h"
#include "user/capture/host.h"

/* Looking has a cost of its own. */
#define LOOK_INTERVAL (250 * NSEC_PER_MSEC)

/* A shorter one says more about the scheduler than about us. */
#define MIN_ROUND NSEC_PER_SEC

/*
 * A limit on the rate that is this low allows only one or two ticks for each of the kernel's own,
 * which come up to 1,000 times a second. Some kernels then throttle a clock of any rate.
 */
#define CRAMPED_LIMIT 2000

static int read_cost(struct capture *capture, uint64_t *cost)
{
	struct sampler_counters counters;
	int err = sampler_counters(capture->sampler, &counters);

	*cost = clock_ns(CLOCK_PROCESS_CPUTIME_ID) + worker_cpu_time() + counters.run_time;
	return err;
}

static int change_stride(struct capture *capture, uint32_t stride)
{
	struct capture_stats *slice = &capture->collector.stats;
	uint64_t period = capture_period(capture->collecting.options);
	int err = cpu_events_set_period(capture->events, period * stride);

	if (err)
		return err;
	sampler_set_stride(capture->sampler, stride);
	capture->pace.stride = stride;
	slice->stride = MAX(slice->stride, stride);
	return 0;
}

/*
 * The kernel lowers kernel.perf_event_max_sample_rate by itself when any profiler's interrupts take
 * too long, and drops the ticks above it. It counts them between two of its own ticks, so a rate
 * just under the limit loses some too: half of the limit is safe.
 */
static int avoid_throttling(struct capture *capture)
{
	if (capture->throttles == capture->throttles_seen)
		return 0;

	uint64_t frequency = capture->collecting.options->frequency, limit = host_max_frequency();
	uint32_t stride = 1;

	while (frequency / stride > MAX(limit / 2, 1))
		stride *= 2;
	capture->throttles_seen = capture->throttles;
	capture->least_stride = stride;
	sampler_skeleton(capture->sampler)->bss->is_throttled = limit <= CRAMPED_LIMIT;
	if (stride <= capture->pace.stride)
		return 0;
	log_plain("Throttled by kernel.perf_event_max_sample_rate: lowering the rate to %.5g Hz.",
		  (double)frequency / stride);
	return change_stride(capture, stride);
}

static int step(struct capture *capture, uint64_t elapsed, uint64_t spent)
{
	const struct capture_options *options = capture->collecting.options;
	struct pace_limits limits = {
		.cpus = options->max_cpu / 100 * (double)sysconf(_SC_NPROCESSORS_ONLN),
		.round = MAX(options->cpu_round, MIN_ROUND),
		.frequency = options->frequency,
	};
	struct pace before = capture->pace, now = pace_step(before, &limits, elapsed, spent);

	now.stride = MAX(now.stride, capture->least_stride);
	capture->pace = now;
	if (now.overruns && !before.overruns)
		log_warning(
			"--max-cpu %g%% is exceeded even at the lowest rate; raise it, lengthen --interval or choose a smaller target",
			options->max_cpu);
	if (now.stride == before.stride)
		return 0;

	double rate = (double)options->frequency / now.stride;

	if (now.stride > before.stride)
		log_plain("Over --max-cpu %g%%: lowering the rate to %.5g Hz.", options->max_cpu,
			  rate);
	else
		log_plain("Well under --max-cpu %g%%: raising the rate to %.5g Hz.",
			  options->max_cpu, rate);
	return change_stride(capture, now.stride);
}

static int limit_cost(struct capture *capture)
{
	if (!capture->collecting.options->max_cpu)
		return 0;

	uint64_t now = clock_ns(CLOCK_MONOTONIC), then = capture->cost_checked, cost;

	if (now - then < LOOK_INTERVAL)
		return 0;

	int err = read_cost(capture, &cost);

	if (err)
		return err;

	/* A worker that is slow to die is missing from the sum for a while. */
	uint64_t spent = cost - MIN(capture->cost, cost);

	capture->cost += spent;
	capture->cost_checked = now;

	/* No rate would have made starting up any cheaper. */
	return then ? step(capture, now - then, spent) : 0;
}

int pacing_poll(struct capture *capture)
{
	return avoid_throttling(capture) ?: limit_cost(capture);
}
