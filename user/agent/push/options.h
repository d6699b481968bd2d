/* SPDX-License-Identifier: BSD-2-Clause */
/* The options of --push and --otlp, and the reasons for which samples can be dropped unsent. */
#pragma once

#include "base/clock.h"
#include "base/util.h"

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
	uint64_t batch;	  /* the most parts in a request, if the protocol allows as many */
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
				.batch = UINT64_MAX,                \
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

/* The next two functions return names that also serve as label values in the metrics. */
static inline const char *push_protocol_name(enum push_protocol protocol)
{
	return (const char *[]){ "pyroscope", "otlp" }[protocol];
}

static inline const char *push_drop_name(enum push_drop drop)
{
	return (const char *[]){ "rejected", "expired", "spool_full", "unwritten",
				 "corrupt" }[drop];
}

/* The flag by which log messages refer to a server. */
static inline const char *push_protocol_flag(enum push_protocol protocol)
{
	return (const char *[]){ "--push", "--otlp" }[protocol];
}
