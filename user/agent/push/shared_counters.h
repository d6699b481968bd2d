/* SPDX-License-Identifier: BSD-2-Clause */
/* The memory that the agent shares with the sender and the packers of one server. */
#pragma once

#include <semaphore.h>
#include <stdatomic.h>

#include "base/log.h"
#include "user/agent/push/options.h"

/* A packer takes milliseconds, so this many at once means that the disk has stalled. */
#define MAX_PACKERS 8

enum topic {
	/* Warnings are rate-limited by topic. Each enum push_drop is a topic as well. */
	TOPIC_RETRY = PUSH_DROPS,
	TOPIC_ADVICE,
	TOPIC_LABELS,
	TOPIC_SENDER,
	TOPIC_BACKLOG,
	TOPICS,
};

struct shared_counters {
	enum push_protocol protocol;
	sem_t wakeup; /* wakes the sender for new entries, or for ->finishing */
	atomic_bool finishing;
	atomic_bool is_failing; /* the last request has to be tried again */

	_Atomic uint64_t sent, dropped[PUSH_DROPS], requests, failed_requests;
	_Atomic uint64_t unspooled[MAX_PACKERS]; /* samples that a packer has yet to spool */

	/* What the spool holds, so that the agent need not wait for a disk to tell. */
	_Atomic int64_t spooled_samples, spooled_bytes;

	/* The spool's clock minus CLOCK_BOOTTIME. Changing it takes the spool's write lock. */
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

/* Counts @samples as dropped, and logs @cause with the same rate limit. */
void shared_counters_drop(struct shared_counters *shared_counters, enum push_drop drop,
			  uint64_t samples, const char *cause);
