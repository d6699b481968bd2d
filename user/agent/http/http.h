/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * The agent's HTTP server: its routes and its access rules. libmicrohttpd runs from the event loop,
 * without threads. A failure to start is logged. A later failure goes to the client that it
 * concerns.
 */
#pragma once

#include "user/agent/http/http_address.h"
#include "user/agent/http/http_history.h"
#include "user/agent/http/metrics.h"

struct http_server;

struct http_options {
	union http_address address;
	const char *token_file; /* or NULL */
	bool is_public;		/* --listen-no-token: any client may take profiles */
	struct http_archive archive;
};

/*
 * Starts listening, and prints the address on stderr. @loop and everything that @sources points to
 * must outlive the server. The recorder must have been created with filtering enabled.
 */
int http_server_create(const struct http_options *options, const struct metrics_sources *sources,
		       struct loop *loop, struct http_server **server);

/* Answers the pending requests with an error. @server may be NULL. */
void http_server_destroy(struct http_server *server);
