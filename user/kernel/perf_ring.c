// SPDX-License-Identifier: BSD-2-Clause
#include "user/kernel/perf_ring.h"

#include <errno.h>
#include <string.h>
#include <sys/mman.h>

#include "base/util.h"

int perf_ring_map(struct perf_ring *ring, int fd, size_t size)
{
	size_t page_size = getpagesize();

	for (size = MAX(size, page_size); size >= page_size; size /= 2) {
		void *memory =
			mmap(NULL, page_size + size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);

		if (memory != MAP_FAILED) {
			*ring = (struct perf_ring){ memory, page_size + size };
			return 0;
		}
		if (errno != EPERM)
			break;
	}
	return -errno;
}

void perf_ring_unmap(struct perf_ring *ring)
{
	if (ring->page)
		munmap(ring->page, ring->mapped_size);
	*ring = (struct perf_ring){};
}

int perf_ring_read(struct perf_ring *ring, perf_record_fn *on_record, void *context)
{
	if (!ring->page)
		return 0;

	const char *data = (const char *)ring->page + ring->page->data_offset;
	uint64_t size = ring->page->data_size, tail = ring->page->data_tail;
	uint64_t head = __atomic_load_n(&ring->page->data_head, __ATOMIC_ACQUIRE);
	uint64_t joined[(UINT16_MAX + 1) / sizeof(uint64_t)];
	int err = 0;

	/* Records are multiples of 8 bytes, so a header never wraps around, though a body may. */
	while (!err && tail != head) {
		const struct perf_event_header *record = (const void *)(data + tail % size);
		size_t before_end = size - tail % size;

		tail += record->size;
		if (record->size > before_end) {
			memcpy(joined, record, before_end);
			memcpy((char *)joined + before_end, data, record->size - before_end);
			record = (const void *)joined;
		}
		err = on_record(context, record);
	}
	__atomic_store_n(&ring->page->data_tail, tail, __ATOMIC_RELEASE);
	return err;
}
