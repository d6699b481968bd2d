/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Finds the source of allocations that each process of the target offers, and connects it to the
 * BPF programs. Functions that return int give 0 or -ENOMEM, unless they say otherwise.
 */
#pragma once

#include "user/capture/heap/process_probes.h"
#include "user/capture/source/sampler.h"
#include "user/capture/usdt/usdt_files.h"

/* It must not move. A zeroed one can be deinited. */
struct heap_sources {
	const struct capture_options *options;
	struct sampler_bpf *bpf;
	struct probe_search sampled, hooks, allocator;
	struct usdt_files *files; /* the owner passes on what the target maps */
	struct process_probes probes;

	bool has_new_go_file;	 /* the owner clears it */
	struct hashmap detached; /* the owners whose allocators have lost their probes */
	size_t overruns;
	uint64_t last_rescan;
};

/* Waits until the processes that run already have their probes. Failures are reported. */
int heap_sources_init(struct heap_sources *sources, const struct capture_options *options,
		      const struct filter *filter, struct sampler_bpf *bpf, int epoll);
void heap_sources_deinit(struct heap_sources *sources);

int heap_sources_poll(struct heap_sources *sources);

/* Removes the process's probes, and tells the user. */
int heap_sources_overrun(struct heap_sources *sources, const struct overrun_record *record);

/* Whether that has happened to all the processes that were chosen by number. */
bool heap_sources_have_ended(const struct heap_sources *sources);
