/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Sends the agent's windows to Pyroscope and OTLP servers. Forked processes split each profile into
 * requests, store those in a spool on disk, and send them from there. Only push_finish() waits for
 * the network, and only for the grace time. Failures are logged.
 */
#pragma once

#include "user/agent/push/options.h"
#include "user/profile/profile.h"

/* Every sample that was submitted, or found in the spool, is sent, dropped or waiting. */
struct push_counters {
	uint64_t sent_samples, dropped_samples[PUSH_DROPS];
	uint64_t requests, failed_requests;	 /* attempts to send, and the failed ones */
	uint64_t waiting_samples, waiting_bytes; /* gauges; the other fields only grow */
};

struct push;

bool push_is_wanted(const struct push_options *options);

/*
 * Checks the credential files, locks the spool and forks the senders. Call it early, while the
 * process is small. The strings in @options must outlive *@push.
 *
 * *@push is NULL if no server is given, and the functions below accept that.
 */
int push_create(const struct push_options *options, struct push **push);

/*
 * Forks a packer for each server, and keeps no reference to @profile. Samples that cannot be
 * spooled are counted as dropped. Only the process that created @push may call this.
 */
void push_submit(struct push *push, const struct profile *profile);

/* Returns false, with @counters zeroed, if @protocol is not in use. */
bool push_counters(const struct push *push, enum push_protocol protocol,
		   struct push_counters *counters);

/*
 * Lets the senders work for the grace time, and then ends them. Unsent requests stay in the spool.
 */
void push_finish(struct push *push);

/* Calls push_finish() first, unless the caller has done so. */
void push_destroy(struct push *push);
