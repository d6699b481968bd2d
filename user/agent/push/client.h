/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * POST requests to one server, through libcurl. They block, so this is for a sender's process. A
 * redirect is an answer like any other. Failures are negative errno values, with a problem's text.
 */
#pragma once

#include "user/agent/push/credentials.h"

/* Only an error message is ever wanted from a body. */
#define MAX_ANSWER (4 * KIB)

struct endpoint {
	const char *path;
	const char *headers[2];
};

struct answer {
	long status;
	uint64_t retry_after;	       /* seconds, or 0 */
	bool is_web_page, is_protobuf; /* by its Content-Type */
	size_t size;
	char body[MAX_ANSWER + 1]; /* with a NUL after it */
};

/* The owner fills in the first part, and zeroes the rest. */
struct client {
	const struct push_server *server;
	const struct endpoint *endpoint;
	uint64_t timeout;

	char *url;
	void *handle;
	struct credentials credentials; /* of the last request */
};

/* Loads libcurl, and checks the URL and the files. What it takes lasts as long as the process. */
int client_start(struct client *client, struct problem *problem);

/* Succeeds if the server answered, whatever it said. */
int client_post(struct client *client, const void *body, size_t size, struct answer *answer,
		struct problem *problem);

/* Whether the files now hold other credentials than the last request was sent with. */
bool client_has_new_credentials(const struct client *client);

/* The next request will look up the host and read the certificates anew. */
void client_disconnect(struct client *client);
