/* SPDX-License-Identifier: BSD-2-Clause */
/* The flags of the agent's HTTP server. Zeroed, they leave it off. */
#pragma once

#include "user/agent/http/http.h"
#include "user/cmd/flags.h"

struct http_flags {
	const char *listen; /* NULL if there is to be no server */
	struct http_options options;
};

struct flag_group http_flags_group(struct http_flags *flags);

/* Completes ->options. Wrong usage is reported. */
int http_flags_check(struct http_flags *flags);
