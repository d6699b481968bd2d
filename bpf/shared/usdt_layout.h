/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * The events that libstacktap passes to its USDT probe. Programs carry their own copy of the
 * library, so this can only be added to. The probe's arguments are the event's address and size,
 * in the first two argument registers.
 */
#pragma once

#include <stdint.h>

#define USDT_PROVIDER "stacktap"
#define USDT_PROBE    "event"

/* OpenTelemetry's probes: alloc(address, size, the bytes that it stands for), and free(address). */
#define HEAP_PROVIDER	 "otel_memory"
#define HEAP_ALLOC_PROBE "alloc"
#define HEAP_FREE_PROBE	 "free"

/* The usual mean distance between sampled allocations, in bytes. Go has the same. */
#define HEAP_PERIOD (UINT64_C(512) * 1024)

enum event_type {
	USDT_MARK = 1,
	USDT_NOTE,
	USDT_THREAD_PAST,
	USDT_PROCESS_PAST,
};

/* A prefix, a name and metadata at their longest. */
#define USDT_TEXT_SIZE 1536

/* Only the used part is passed. */
struct published_event {
	uint32_t type;
	uint32_t zero;
	uint64_t serial; /* differs from that of the thread's last event */
	union {
		struct {
			uint64_t from, to; /* by the program's CLOCK_MONOTONIC */
		};
		struct {
			uint64_t vm_kb, rss_kb;
		};
	};
	char text[USDT_TEXT_SIZE]; /* a name and metadata, or a key and a value, with NULs */
};

/* What the BPF program makes of one. Its times are by the kernel's clock. */
struct usdt_record {
	uint64_t time;
	uint32_t pid, tid;
	uint64_t size; /* of ->event */
	struct published_event event;
};
