/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Turns the kernel's listings of Go's buckets (bpf/heap/go_buckets.bpf.h) into samples. A bucket's
 * counts run from the start of its process, so a sample has what it has gained since the last one.
 * Functions that return int give 0, -ENOMEM or an error of a callback.
 */
#pragma once

#include "bpf/shared/heap_records.h"
#include "user/capture/collect/id_table.h"

/* The owner sets the first four fields, and zeroes the rest. */
struct go_listings {
	/* Sets *@frame to the frame at an address in the process of @task, or to 0. */
	int (*locate)(void *context, const struct task_record *task, uint64_t time,
		      uint64_t address, uint64_t *frame);
	int (*on_sample)(void *context, struct raw_sample *sample);
	void *context;
	uint64_t counts_from; /* a process that is older has its first listing only as a baseline */

	struct hashmap by_owner;
	uint64_t records; /* so far */
	bool has_exits;
};

void go_listings_deinit(struct go_listings *listings);

/* The process has chosen the bucket's bytes. @size is that of the record. */
int go_listings_add(struct go_listings *listings, const struct go_bucket_record *record,
		    size_t size, const struct task_record *task);

/* Makes the next listing of every process a baseline, as is needed after a pause. */
void go_listings_restart(struct go_listings *listings, uint64_t now);

/* Passes on the samples of the processes that have ended. */
int go_listings_flush_exits(struct go_listings *listings);

/* Passes on all samples, and forgets the processes that are not among the keys of @owners. */
int go_listings_flush(struct go_listings *listings, const struct hashmap *owners);

/* Frees what a scan has listed, if that was only to meet the processes. */
void go_listings_discard(struct go_listings *listings);
