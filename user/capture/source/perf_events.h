/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * The perf events through which the kernel tells a capture what happens besides samples. perf calls
 * these side-band records. Each online CPU has two events. One owns the CPU's ring, and reports BPF
 * programs all the time. The other is the watcher, which reports forks, execs, exits and perhaps
 * mappings, and exists only while the capture samples. Failures are reported unless a function says
 * otherwise.
 */
#pragma once

#include "user/capture/config/options.h"
#include "user/kernel/perf_ring.h"

struct perf_events;

/* It starts with no CPUs. Each ring will wake @epoll when it is filling. NULL if out of memory. */
struct perf_events *perf_events_create(const struct capture_options *options, int epoll,
				       bool wants_mappings);
void perf_events_destroy(struct perf_events *events);

/* Opens the events of the CPUs that have come online since the last call, and lists those CPUs. */
int perf_events_add_cpus(struct perf_events *events, id_list *added);

/* Starts or stops the watchers. When this returns, it has taken effect on every CPU. */
int perf_events_watch(struct perf_events *events, bool is_on);

int perf_events_read(struct perf_events *events, perf_record_fn *on_record, void *context);

/*
 * For a source: opens a disabled event whose records, such as those of throttling, go to the ring
 * of @cpu. Returns its descriptor, or a negative errno that perf_events_check_open() can report.
 */
int perf_events_open(const struct perf_events *events, struct perf_event_attr attr, uint32_t cpu);

/* Reports and returns @err, unless that is 0 or only means that @cpu has gone offline again. */
int perf_events_check_open(int err, uint32_t cpu);

/* Reports that this machine lacks an event, with a list of those that it has. Returns @err. */
int perf_events_refuse(const char *name, int err);

/* Does that if the event cannot be sampled. */
int perf_events_check_event(const struct named_event *event);
