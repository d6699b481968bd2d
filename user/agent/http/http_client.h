/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * One connection, which carries one request and its answer. It keeps the deadlines that
 * libmicrohttpd lacks: the library's own timeout starts again with every byte.
 *
 * Each request gets one http_answer*(), at once or after http_client_wait(). If there is no memory
 * for the answer, the connection is closed.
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
	int socket; /* the library's */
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

/* For when the library closes the connection. Takes NULL. */
void http_client_destroy(struct http_client *client);

/* NULL if the request has none of that name. */
const char *http_client_header(const struct http_client *client, const char *name);

/* Puts the answer off, with no deadline. Only from the library's request handler. */
void http_client_wait(struct http_client *client);

/* Gives the library the answer, if there is one yet. Returns what its request handler should. */
enum MHD_Result http_client_flush(struct http_client *client);

/* @text is copied. */
void http_answer_text(struct http_client *client, const char *type, const char *text);

/* Sends all of a file that is in memory, and takes over @fd. */
void http_answer_file(struct http_client *client, const char *type, int fd);

/* One line, which pprof shows on a terminal: keep the request's own text out of it. */
PRINTF_LIKE(3)
void http_answer_error(struct http_client *client, unsigned int status, const char *format, ...);
