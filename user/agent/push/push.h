/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Sending profiles to servers. Forked processes cut a profile into requests, put those in a spool
 * on disk, and send them from there. Nothing here waits on the network, but for the grace time at
 * the end. Failures are reported.
 */
#pragma once

#include "base/clock.h"
#include "base/util.h"
#include "user/profile/profile.h"

enum push_protocol {
	PUSH_PYROSCOPE,
	PUSH_OTLP,
	PUSH_PROTOCOLS,
};

/* Any of these can be NULL. Without a URL, the protocol is off. */
struct push_server {
	const char *url;
	const char *tenant_file, *auth_file, *ca_file, *cert_file, *key_file;
};

struct push_options {
	struct push_server servers[PUSH_PROTOCOLS];
	const char *spool;
	uint64_t spool_size; /* for each server */
	uint64_t spool_age;
	uint64_t rate;	  /* bytes a second, before compression */
	uint64_t timeout; /* of one request */
	uint64_t backoff; /* the first wait after a failure */
	uint64_t grace;	  /* for sending what is left at the end */
};

/* Pyroscope refuses what is older than an hour, or comes faster than 4 MiB a second. */
#define PUSH_DEFAULTS                                               \
	((struct push_options){ .spool = "/var/lib/stacktap/spool", \
				.spool_size = 64 * MIB,             \
				.spool_age = 3600 * NSEC_PER_SEC,   \
				.rate = 3 * MIB,                    \
				.timeout = 30 * NSEC_PER_SEC,       \
				.backoff = 500 * NSEC_PER_MSEC,     \
				.grace = 3 * NSEC_PER_SEC })

enum push_drop {
	PUSH_DROP_REJECTED,
	PUSH_DROP_EXPIRED,
	PUSH_DROP_SPOOL_FULL,
	PUSH_DROP_UNWRITTEN,
	PUSH_DROP_CORRUPT,
	PUSH_DROPS,
};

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

/* Lower-case words, fit for a metric's label. */
const char *push_protocol_name(enum push_protocol protocol);
const char *push_drop_name(enum push_drop drop);

/* "--push" or "--otlp", which is how messages name a server. */
const char *push_protocol_flag(enum push_protocol protocol);
