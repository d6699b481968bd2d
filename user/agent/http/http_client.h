/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * One HTTP connection, which carries one request and its answer. This module enforces a deadline
 * for each of the two. libmicrohttpd's own timeout is not enough, since it restarts with every
 * byte.
 *
 * A handler calls one http_answer_*() function for each request, either at once or after
 * http_client_wait(). If there is no memory for the answer, the connection is closed.
 */
#pragma once

#include "base/log.h"
#include "user/agent/http/http_library.h"
#include "user/agent/http/metrics.h"
#include "user/session/loop.h"

/* What a server's clients share. */
struct http_clients {
	struct loop *loop;
	struct loop_source daemon; /* runs libmicrohttpd */
	struct request_counters counters;
};

enum http_stage {
	HTTP_READING_REQUEST,
	HTTP_WAITING,
	HTTP_ANSWERED,
};

struct http_client {
	struct http_clients *all;
	struct MHD_Connection *connection;
	int socket; /* owned by libmicrohttpd */
	struct loop_source watch;
	enum http_stage stage;
	unsigned int status;
	struct MHD_Response *response;

	/* Called once, when the client has gone, with or without its answer. May be NULL. */
	void (*on_gone)(void *context);
	void *context;
};

/* Returns NULL if out of memory. */
struct http_client *http_client_create(struct http_clients *all, struct MHD_Connection *connection);

/* Call this when libmicrohttpd closes the connection. @client may be NULL. */
void http_client_destroy(struct http_client *client);

/* Returns the value of the request's header called @name, or NULL. */
const char *http_client_header(const struct http_client *client, const char *name);

/*
 * Suspends the connection until it is answered, with no deadline. Call it only from libmicrohttpd's
 * request handler.
 */
void http_client_wait(struct http_client *client);

/* Queues the answer, if there is one yet. Returns the value for the request handler to return. */
enum MHD_Result http_client_flush(struct http_client *client);

/* @text is copied. */
void http_answer_text(struct http_client *client, const char *type, const char *text);

/* Sends all of a file that is in memory, and takes over @fd. */
void http_answer_file(struct http_client *client, const char *type, int fd);

/* Sends one line of text. pprof prints it on a terminal, so it must not quote the request. */
PRINTF_LIKE(3)
void http_answer_error(struct http_client *client, unsigned int status, const char *format, ...);
