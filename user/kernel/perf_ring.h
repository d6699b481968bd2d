/* SPDX-License-Identifier: BSD-2-Clause */
/* Reads a perf event's ring buffer. A zeroed struct perf_ring is valid, and has nothing mapped. */
#pragma once

#include <linux/perf_event.h>
#include <stddef.h>

struct perf_ring {
	struct perf_event_mmap_page *page;
	size_t mapped_size;
};

typedef int perf_record_fn(void *context, const struct perf_event_header *record);

/* Maps up to @size bytes, or fewer if RLIMIT_MEMLOCK requires. Returns 0 or a negative errno. */
int perf_ring_map(struct perf_ring *ring, int fd, size_t size);
void perf_ring_unmap(struct perf_ring *ring);

/*
 * Calls @on_record for each record that is in the ring now. Stops at the first result other than 0,
 * and returns it.
 */
int perf_ring_read(struct perf_ring *ring, perf_record_fn *on_record, void *context);
