// SPDX-License-Identifier: BSD-2-Clause
#include "user/kernel/bpf_ring.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <sys/mman.h>

#include "base/util.h"

static size_t mapped_size(const struct bpf_ring *ring)
{
	return getpagesize() + ring->size + MIN(ring->size, BPF_RING_MAX_RECORD);
}

static void *map_part(int fd, size_t offset, size_t size, int protection)
{
	void *memory = mmap(NULL, size, protection, MAP_SHARED, fd, (off_t)offset);

	if (memory == MAP_FAILED)
		return NULL;
	madvise(memory, size, MADV_DONTFORK);
	return memory;
}

int bpf_ring_map(struct bpf_ring *ring, int fd)
{
	struct bpf_map_info info = {};

	*ring = (struct bpf_ring){};
	if (bpf_obj_get_info_by_fd(fd, &info, &(uint32_t){ sizeof(info) }))
		return -errno;
	ring->size = info.max_entries;
	ring->consumer = map_part(fd, 0, getpagesize(), PROT_READ | PROT_WRITE);
	if (ring->consumer)
		ring->producer = map_part(fd, getpagesize(), mapped_size(ring), PROT_READ);
	return ring->producer ? 0 : -errno;
}

void bpf_ring_unmap(struct bpf_ring *ring)
{
	if (ring->consumer)
		munmap(ring->consumer, getpagesize());
	if (ring->producer)
		munmap((void *)ring->producer, mapped_size(ring));
	*ring = (struct bpf_ring){};
}

int bpf_ring_read(struct bpf_ring *ring, bpf_record_fn *on_record, void *context)
{
	if (!ring->producer)
		return 0;

	char *data = (char *)ring->producer + getpagesize();
	unsigned long start = *ring->consumer, at = start;
	int result = 0;

	while (result >= 0 && at - start < ring->size &&
	       at != __atomic_load_n(ring->producer, __ATOMIC_ACQUIRE)) {
		char *header = data + (at & (ring->size - 1));
		uint32_t word = __atomic_load_n((uint32_t *)header, __ATOMIC_ACQUIRE);
		uint32_t size = word & ~BPF_RINGBUF_DISCARD_BIT;

		if (word & BPF_RINGBUF_BUSY_BIT)
			break;
		if (word == size)
			result = on_record(context, header + BPF_RINGBUF_HDR_SZ, size);
		at += roundup(BPF_RINGBUF_HDR_SZ + size, sizeof(uint64_t));
		__atomic_store_n(ring->consumer, at, __ATOMIC_RELEASE);
	}
	return MIN(result, 0);
}
