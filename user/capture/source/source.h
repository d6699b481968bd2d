/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * A source is something in the kernel that makes the BPF program take a sample, such as a CPU's
 * clock or a context switch. Each mode uses one or more sources: --mode wall uses both of those.
 * All sources count in the same maps, so nothing after the drain depends on the source.
 *
 * To add a source, implement a struct source in a file of its own, and list it in sources.c. If it
 * measures something new, give it a mode, whose sample types go in config/modes.c.
 *
 * All callbacks run in the main process, on the event loop. They may be NULL, except for create()
 * and destroy(). Those that return int give 0, or report a failure and give a negative errno, which
 * ends the capture. Times are from kernel_clock_ns().
 */
#pragma once

#include "user/capture/source/perf_events.h"
#include "user/capture/target/filter.h"

struct sampler_bpf;

/* Everything here outlives the sources. */
struct source_tools {
	const struct capture_options *options;
	struct sampler_bpf *bpf; /* loaded */
	int perf_program;	 /* the descriptor of the BPF program that a perf event can run */
	struct perf_events *perf_events;

	/*
	 * Empties the ring, and the counts if need be. Call it during work that takes many samples.
	 */
	int (*drain)(void *context);
	void *context;
};

/* The least that a source needs so that it loses no sample while stacktap gets no CPU time. */
struct source_sizes {
	size_t map_entries, ring_size;
};

struct source {
	unsigned int modes; /* a bit for each enum capture_mode that uses this source */

	/*
	 * These run between the opening and the loading of the BPF object. configure() runs in
	 * every mode, so that a source which is not used can keep its programs from being loaded.
	 */
	int (*configure)(struct sampler_bpf *bpf, const struct capture_options *options);
	struct source_sizes (*sizes)(const struct capture_options *options);

	/*
	 * create() sets *@self, which the other callbacks get. Once that is set, destroy() follows
	 * even if create() fails. A new source is paused, and has no CPUs.
	 */
	int (*create)(const struct source_tools *tools, void **self);
	void (*destroy)(void *self);

	/*
	 * Runs for each online CPU before the first resume, and later for each CPU that comes
	 * online. The perf events that the source had on that CPU have then stopped for good.
	 */
	int (*add_cpu)(void *self, uint32_t cpu);

	/* Under --max-cpu, this gives the new time between samples, in ns. */
	int (*set_period)(void *self, uint64_t period);

	/*
	 * These attach and detach, and have taken effect on every CPU when they return. The capture
	 * hears of mappings from before resume() until after pause(). A source that accounts for
	 * exact spans of time sets *@when to the moment at which its span began or ended.
	 */
	int (*resume)(void *self, uint64_t *when);
	int (*pause)(void *self, uint64_t *when);

	/*
	 * Runs when a slice ends at @when and sampling goes on. Afterwards, as after pause(), all
	 * that the source has measured until then must be in the ring or the counts.
	 */
	int (*cut)(void *self, uint64_t when);

	/*
	 * Returns once every run of the source's BPF programs that had begun is over. Every drain
	 * relies on this before it reads the counts, so it should be quick.
	 */
	void (*quiesce)(void *self);
};
