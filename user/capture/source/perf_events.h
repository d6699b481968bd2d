/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Three perf events on each online CPU. The clock runs the BPF program, and while it ticks a
 * watcher reports what processes do. The third owns their ring, and reports BPF programs all the
 * time. Failures are reported.
 */
#pragma once

#include "user/capture/config/options.h"
#include "user/kernel/perf_ring.h"

struct perf_events;

/* The clocks start out stopped. Each ring is added to @epoll, and wakes it when filling. */
int perf_events_create(const struct capture_options *options, int program, int epoll,
		       struct perf_events **events);
void perf_events_destroy(struct perf_events *events);

/* When this returns, it has taken effect on every CPU. */
int perf_events_run_clocks(struct perf_events *events, bool running);

/* In ns, for CPUs that come online later too. Each clock starts its period afresh. */
int perf_events_set_period(struct perf_events *events, uint64_t period);

/* Returns once every run of the BPF program that had begun is over. */
void perf_events_wait(struct perf_events *events);

int perf_events_read(struct perf_events *events, perf_record_fn *on_record, void *context);

/* Takes in CPUs that have come online, or come back. Returns how many, or a negative errno. */
int perf_events_follow_hotplug(struct perf_events *events);
