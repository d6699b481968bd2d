/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Sending profiles to servers. Forked processes cut a profile into requests, put those in a spool
 * on disk, and send them from there. Nothing here waits on the network, but for the grace time at
 * the end. Failures are reported.
 */
#pragma once

#include "user/agent/push/options.h"
#include "user/profile/profile.h"

/* Every sample that was submitted, or found in the spool, is sent, dropped or waiting. */
struct push_counters {
	uint64_t sent_samples, dropped_samples[PUSH_DROPS];
	uint64_t requests, failed_requests; /* attempts, and those of them that did not succeed */
	uint64_t waiting_samples, waiting_bytes; /* now; the others only grow */
};

struct push;

bool push_is_wanted(const struct push_options *options);

/*
 * Checks the files, locks the spool and forks the senders, so call it while the process is small.
 * The strings in @options must outlive *@push, which is NULL if no server is given. The functions
 * below take NULL.
 */
int push_create(const struct push_options *options, struct push **push);

/* Keeps no reference. What cannot be spooled is counted. Only for the process that made @push. */
void push_submit(struct push *push, const struct profile *profile);

/* Returns false, and zeroes, if that protocol is off. */
bool push_counters(const struct push *push, enum push_protocol protocol,
		   struct push_counters *counters);

/* Gives the senders the grace time, and ends them. What they leave stays in the spool. */
void push_finish(struct push *push);

/* Finishes, if that has not been done. */
void push_destroy(struct push *push);
