// SPDX-License-Identifier: BSD-2-Clause
/*
 * Holds a capture to --max-cpu, by the policy in config/rate_policy.h. At a stride of 4, the clocks
 * tick at a quarter of the frequency, and the BPF program counts each tick four times. A profile's
 * period therefore never changes, and the code that adds up, stores or sends counts need not know
 * of the rate.
 *
 * When the kernel throttles a clock, the next tick counts for the missing ones in the same way.
 */
#include "base/log.h"
#include "base/os/worker.h"
#include "bpf/shared/records.h"
#include "user/capture/capture_state.h"
#include "user/kernel/host.h"

#include "bpf/sampler.skel.h"

/* Measuring the cost takes CPU time too. */
#define MEASURE_INTERVAL (250 * NSEC_PER_MSEC)

/* The cost of a shorter round depends more on the scheduler than on us. */
#define MIN_ROUND NSEC_PER_SEC

/* The largest CONFIG_HZ. */
#define MAX_KERNEL_HZ 1000

/*
 * The kernel lowers kernel.perf_event_max_sample_rate by itself when any profiler's interrupts take
 * too long. It enforces that limit within each jiffy. So it can throttle a clock that is just under
 * the limit, and a clock of any rate if the limit is only one or two samples a jiffy. In all other
 * cases a throttle record only marks the end of a long idle time, and no ticks are missing.
 */
static void follow_throttling(struct capture *capture)
{
	uint64_t frequency = capture->collecting.options->frequency;

	if (capture->throttles == capture->throttles_seen)
		return;
	capture->throttles_seen = capture->throttles;
	sampler_skeleton(capture->sampler)->bss->is_throttled =
		host_max_frequency() / 2 <= MAX(frequency, MAX_KERNEL_HZ);
}

static int read_cost(struct capture *capture, uint64_t *cost)
{
	struct sampler_counters counters;
	int err = sampler_counters(capture->sampler, &counters);

	*cost = clock_ns(CLOCK_PROCESS_CPUTIME_ID) + worker_cpu_time() + counters.run_time;
	return err;
}

static int change_stride(struct capture *capture, uint32_t before, uint32_t stride)
{
	const struct capture_options *options = capture->collecting.options;
	struct capture_stats *slice = &capture->collector.stats;
	double rate = (double)options->frequency / stride;
	int err = sources_set_period(capture->sources, capture_period(options) * stride);

	if (err)
		return err;
	sampler_set_stride(capture->sampler, stride);
	slice->stride = MAX(slice->stride, stride);
	if (stride > before)
		log_plain("Over --max-cpu %g%%: lowering the rate to %.5g Hz.", options->max_cpu,
			  rate);
	else
		log_plain("Well under --max-cpu %g%%: raising the rate to %.5g Hz.",
			  options->max_cpu, rate);
	return 0;
}

static int step(struct capture *capture, uint64_t elapsed, uint64_t spent)
{
	const struct capture_options *options = capture->collecting.options;
	struct rate_policy_limits limits = {
		.cpus = options->max_cpu / 100 * (double)sysconf(_SC_NPROCESSORS_ONLN),
		.round = MAX(options->cpu_round, MIN_ROUND),
		.frequency = options->frequency,
	};
	struct rate_policy before = capture->rate,
			   now = rate_policy_step(before, &limits, elapsed, spent);

	capture->rate = now;
	if (now.overruns && !before.overruns)
		log_warning(
			"--max-cpu %g%% is exceeded even at the lowest rate; raise it, lengthen --interval or choose a smaller target",
			options->max_cpu);
	return now.stride == before.stride ? 0 : change_stride(capture, before.stride, now.stride);
}

int rate_control_poll(struct capture *capture)
{
	follow_throttling(capture);
	if (!capture->collecting.options->max_cpu)
		return 0;

	uint64_t now = clock_ns(CLOCK_MONOTONIC), then = capture->cost_checked, cost;

	if (now - then < MEASURE_INTERVAL)
		return 0;

	int err = read_cost(capture, &cost);

	if (err)
		return err;

	/* A worker that is slow to die is missing from the sum for a while. */
	uint64_t spent = cost - MIN(capture->cost, cost);

	capture->cost += spent;
	capture->cost_checked = now;

	/* The first measurement is the cost of starting up, which no rate would have lowered. */
	return then ? step(capture, now - then, spent) : 0;
}
