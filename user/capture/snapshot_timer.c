// SPDX-License-Identifier: BSD-2-Clause
/*
 * When to read the ring if every sample is a snapshot.
 *
 * A reader that a tick wakes runs just after that tick, and is done before the next. No tick ever
 * lands on it, so on a CPU that it shares with the target, its time is counted as the target's.
 * The program therefore leaves most snapshots in the ring, and this timer fetches them at a random
 * point between two ticks. The reader then gets its fair share of ticks, like any other process.
 */
#include <sys/epoll.h>
#include <sys/timerfd.h>

#include "base/log.h"
#include "user/capture/capture_state.h"

#include "bpf/sampler.skel.h"

/* Lets the snapshots of a fast clock share a wake-up. */
#define MIN_DELAY (2 * NSEC_PER_MSEC)

/*
 * At this rate the reader takes about 0.1% of a CPU, and a timer would be too late for many files.
 */
#define MAX_WAKING_FREQUENCY 20

int snapshot_timer_create(struct capture *capture)
{
	const struct capture_options *options = capture->collecting.options;
	struct sampler_bpf *skeleton = sampler_skeleton(capture->sampler);

	/* The other modes take a thread's running time from the scheduler, not from ticks. */
	if (skeleton->rodata_config->config.walk_in_kernel || options->mode != MODE_CPU ||
	    options->frequency <= MAX_WAKING_FREQUENCY)
		return 0;

	/* A poll's timeout has slack, so the kernel would end it in a tick's own interrupt. */
	capture->snapshot_timer = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC);
	if (capture->snapshot_timer < 0 ||
	    epoll_ctl(capture->epoll, EPOLL_CTL_ADD, capture->snapshot_timer,
		      &(struct epoll_event){ .events = EPOLLIN | EPOLLET }))
		return log_error(-errno, "cannot make a timer: %m");
	skeleton->bss->has_snapshot_timer = true;
	return 0;
}

void snapshot_timer_set(struct capture *capture)
{
	if (capture->snapshot_timer < 0 || !capture->resumed)
		return;

	uint64_t period = capture_period(capture->collecting.options) * capture->rate.stride;
	struct itimerspec when = { .it_value = ns_timespec(MIN_DELAY + random() % period) };

	timerfd_settime(capture->snapshot_timer, 0, &when, NULL);
}
