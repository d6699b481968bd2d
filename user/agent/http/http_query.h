/* SPDX-License-Identifier: BSD-2-Clause */
/* The parameters of a request for a profile. */
#pragma once

#include <limits.h>

#include "base/text.h"
#include "user/agent/http/http_client.h"
#include "user/profile/sample_times.h"

struct http_ranges {
	struct time_range shown, base;
};

/* Each is zero or empty if it was not given. */
struct http_query {
	uint64_t duration;	   /* ns */
	struct http_ranges ranges; /* in the stored windows */
	uint32_t pid;
	bool roots_services;
	char cgroup[TEXT_ESCAPED_SIZE(PATH_MAX)]; /* from the v2 root, as the label has it */
};

static inline bool http_query_has_range(const struct http_query *query)
{
	return query->ranges.shown.from || query->ranges.shown.to || query->ranges.base.from ||
	       query->ranges.base.to;
}

static inline bool http_query_samples(const struct http_query *query)
{
	return query->duration || query->pid || query->cgroup[0] || query->roots_services;
}

/*
 * Returns NULL, or an error message that never quotes the request. An unknown parameter is an
 * error, so that a misspelt filter does not return a profile of the whole machine.
 */
const char *http_query_parse(const struct http_client *client, struct http_query *query);
