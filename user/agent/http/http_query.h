/* SPDX-License-Identifier: BSD-2-Clause */
/* The parameters of a request for a profile. */
#pragma once

#include <limits.h>

#include "base/text.h"
#include "user/agent/http/http_client.h"

/* Each is zero or empty if it was not given. */
struct http_query {
	uint64_t duration; /* ns */
	uint32_t pid;
	char cgroup[TEXT_ESCAPED_SIZE(PATH_MAX)]; /* from the v2 root, as the label has it */
};

/*
 * Returns NULL, or an error message that never quotes the request. An unknown parameter is an
 * error, so that a misspelt filter does not return a profile of the whole machine.
 */
const char *http_query_parse(const struct http_client *client, struct http_query *query);
