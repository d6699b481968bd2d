/* SPDX-License-Identifier: BSD-2-Clause */
/* The reading side of a perf event's ring. A zeroed one is unmapped. */
#pragma once

#include <linux/perf_event.h>
#include <stddef.h>

struct perf_ring {
	struct perf_event_mmap_page *page;
	size_t mapped_size;
};

typedef int perf_record_fn(void *context, const struct perf_event_header *record);

/* Settles for less than @size if the limit on locked memory requires. */
int perf_ring_map(struct perf_ring *ring, int fd, size_t size);
void perf_ring_unmap(struct perf_ring *ring);

/* Hands on the records that are there now, until @on_record returns anything but 0. */
int perf_ring_read(struct perf_ring *ring, perf_record_fn *on_record, void *context);
