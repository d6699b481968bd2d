/* SPDX-License-Identifier: BSD-2-Clause */
/* Reads the events that programs send through libstacktap from the BPF ring, and validates them. */
#pragma once

#include <stdbool.h>

#include "bpf/shared/usdt_layout.h"
#include "user/kernel/bpf_ring.h"

struct bpf_object;
struct bpf_program;

/* The strings last only for the call that passes the event, and may hold any bytes. */
struct program_event {
	enum event_type type;
	uint64_t time; /* by kernel_clock_ns(), as are the next two */
	uint64_t from, to;
	uint64_t vm_kb, rss_kb;
	uint32_t pid, tid;
	const char *name, *value; /* a mark's value is its metadata */
};

/* Returns false for a malformed event. The BPF program has checked the size that it claims. */
bool event_decode(const struct usdt_record *record, struct program_event *event);

struct event_sink {
	int (*take)(void *context, const struct program_event *event); /* 0 or a negative errno */
	void (*lose)(void *context, uint64_t count);
	void *context;
};

/* A zeroed one has no events. */
struct usdt_ring {
	struct bpf_ring buffer;
	struct event_sink sink;
	int fd, lost_fd;
	uint64_t lost;
};

/* Call this before @object is loaded. Unless @is_wanted, the program and its maps are left out. */
void usdt_ring_configure(struct bpf_object *object, bool is_wanted);

struct bpf_program *usdt_ring_program(const struct bpf_object *object);

/* ->fd becomes readable when the ring is filling. Returns 0 or -errno, and logs nothing. */
int usdt_ring_open(struct usdt_ring *ring, const struct bpf_object *object,
		   const struct event_sink *sink);
void usdt_ring_close(struct usdt_ring *ring);

/* Passes the events that are in the ring to the sink. It stops at the sink's first error. */
int usdt_ring_read(struct usdt_ring *ring);
