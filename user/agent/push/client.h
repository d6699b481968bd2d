/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Sends POST requests to one server through libcurl. The calls block, so only a sender process may
 * use them. Redirects are not followed. A function that fails returns a negative errno and
 * describes the failure in @problem.
 */
#pragma once

#include "user/agent/push/credentials.h"

/* The rest of a body is discarded, since it is read only for an error message. */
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

/* The owner sets ->server, ->endpoint and ->timeout, and zeroes the rest. */
struct client {
	const struct push_server *server;
	const struct endpoint *endpoint;
	uint64_t timeout;

	char *url;
	void *handle;
	struct credentials credentials; /* of the last request */
};

/*
 * Loads libcurl, and checks the URL and the credential files. There is no destructor: the client
 * lasts as long as the process.
 */
int client_start(struct client *client, struct problem *problem);

/* Succeeds if the server answered, whatever it said. */
int client_post(struct client *client, const void *body, size_t size, struct answer *answer,
		struct problem *problem);

/* Whether the files now hold other credentials than the last request was sent with. */
bool client_has_new_credentials(const struct client *client);

/*
 * Closes the connection, so that the next request resolves the host and reads the certificates
 * again.
 */
void client_disconnect(struct client *client);
