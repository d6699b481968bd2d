/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * The agent's HTTP server: who may ask, and for what. It runs from the loop, on no thread of its
 * own, and never waits. Failures to start are reported; later ones go to the client they concern.
 */
#pragma once

#include "user/agent/http/http_address.h"
#include "user/agent/http/metrics.h"

struct http_server;

struct http_options {
	union http_address address;
	const char *token_file; /* or NULL */
	bool is_public;		/* without a token, profiles go to anybody */
};

/*
 * Listens, and says where on stderr. @loop and all that @sources points to must outlive the
 * server. The recorder has to be one that can filter.
 */
int http_server_create(const struct http_options *options, const struct metrics_sources *sources,
		       struct loop *loop, struct http_server **server);

/* Requests that are waiting get an error. Takes NULL. */
void http_server_destroy(struct http_server *server);
