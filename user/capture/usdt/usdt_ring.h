/* SPDX-License-Identifier: BSD-2-Clause */
/* The events that programs send through libstacktap, from the kernel's ring, checked for form. */
#pragma once

#include <stdbool.h>

#include "bpf/shared/usdt_layout.h"

struct bpf_object;
struct bpf_program;

/* Its strings last for the call that passes it. They can hold any bytes. */
struct program_event {
	enum event_type type;
	uint64_t time; /* by kernel_clock_ns(), as are the next two */
	uint64_t from, to;
	uint64_t vm_kb, rss_kb;
	uint32_t pid, tid;
	const char *name, *value; /* of a mark, the value is its metadata */
};

/* False if it is malformed. The BPF program has made sure that @heard is as long as it says. */
bool event_decode(const struct heard_event *heard, struct program_event *event);

struct event_sink {
	int (*take)(void *context, const struct program_event *event); /* 0 or a negative errno */
	void (*lose)(void *context, uint64_t count);
	void *context;
};

/* A zeroed one has no events. It stays in place while it is open. */
struct usdt_ring {
	struct ring_buffer *buffer;
	struct event_sink sink;
	int fd, lost_fd;
	uint64_t lost, bytes_read;
};

/* Before the sampler's @object is loaded. Unless events are wanted, it leaves out all for them. */
void usdt_ring_configure(struct bpf_object *object, bool is_wanted);

struct bpf_program *usdt_ring_program(const struct bpf_object *object);

/* ->fd is readable when the ring is filling. Returns 0 or a negative errno, unreported. */
int usdt_ring_open(struct usdt_ring *ring, const struct bpf_object *object,
		   const struct event_sink *sink);
void usdt_ring_close(struct usdt_ring *ring);

/* Hands on at least the events that are there now, and stops at the sink's first error. */
int usdt_ring_read(struct usdt_ring *ring);
