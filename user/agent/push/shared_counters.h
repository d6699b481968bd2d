/* SPDX-License-Identifier: BSD-2-Clause */
/* What the agent, one server's packers and its sender have in common, in shared memory. */
#pragma once

#include <semaphore.h>
#include <stdatomic.h>

#include "base/log.h"
#include "user/agent/push/options.h"

/* A packer takes milliseconds, so this many at once means that the disk has stalled. */
#define MAX_PACKERS 8

enum topic {
	/* Each enum push_drop is one too. */
	TOPIC_RETRY = PUSH_DROPS,
	TOPIC_ADVICE,
	TOPIC_LABELS,
	TOPIC_SENDER,
	TOPICS,
};

struct shared_counters {
	enum push_protocol protocol;
	sem_t wakeup; /* for the sender: there are new entries, or ->finishing is set */
	atomic_bool finishing;

	_Atomic uint64_t sent, dropped[PUSH_DROPS], requests, failed_requests;
	_Atomic uint64_t unspooled[MAX_PACKERS]; /* samples that a packer has yet to spool */

	/* What the spool holds, so that the agent need not wait for a disk to tell. */
	_Atomic int64_t spooled_samples, spooled_bytes;

	/* The spool's own clock, less CLOCK_BOOTTIME. Only who has the spool's turn changes it. */
	_Atomic int64_t boot_date;

	_Atomic uint64_t quiet_until[TOPICS];
};

/* Returns NULL if out of memory. */
struct shared_counters *shared_counters_create(enum push_protocol protocol);
void shared_counters_destroy(struct shared_counters *shared_counters);

/* Warns, unless there has been a recent warning on @topic. Returns whether it did. */
PRINTF_LIKE(3)
bool shared_counters_warn(struct shared_counters *shared_counters, int topic, const char *format,
			  ...);

/* Counts, and warns in the same way. */
void shared_counters_drop(struct shared_counters *shared_counters, enum push_drop drop,
			  uint64_t samples, const char *cause);
