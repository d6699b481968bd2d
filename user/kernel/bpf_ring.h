/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Reads a BPF ring buffer. A zeroed struct bpf_ring is valid, and has nothing mapped.
 *
 * libbpf's reader would not return while programs kept the ring filled. It also maps the ring
 * twice, and each worker that we fork would copy the page tables of both.
 */
#pragma once

#include <stddef.h>

/* Only this much of the ring's start is mapped again behind its end. */
#define BPF_RING_MAX_RECORD ((size_t)256 << 10)

struct bpf_ring {
	unsigned long *consumer;       /* on a page of its own */
	const unsigned long *producer; /* on the page before the data */
	size_t size;
};

typedef int bpf_record_fn(void *context, const void *record, size_t size);

/* Returns 0 or a negative errno. Either way, the ring is to be unmapped. */
int bpf_ring_map(struct bpf_ring *ring, int fd);
void bpf_ring_unmap(struct bpf_ring *ring);

/*
 * Calls @on_record for each record, up to one that is still being written, or for one lap of the
 * ring. Stops at the first negative result, and returns it.
 */
int bpf_ring_read(struct bpf_ring *ring, bpf_record_fn *on_record, void *context);
