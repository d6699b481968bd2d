/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * The tenant and the secret that identify the agent to a server. They are read from their files for
 * each request, so that they can be rotated.
 */
#pragma once

#include <string.h>

#include "base/log.h"
#include "user/agent/push/options.h"

/* Pyroscope's limit. */
#define MAX_TENANT 150

/* Servers commonly refuse a longer header. */
#define MAX_SECRET (8 * KIB)

/* An error message. The caller decides whether to log it. */
struct problem {
	char text[KIB];
};

/* Formats the message, in which %m stands for @error. Returns @error. */
PRINTF_LIKE(3) int problem_set(struct problem *problem, int error, const char *format, ...);

/* Both strings are safe to put in an HTTP header. Each is "" if no file was given for it. */
struct credentials {
	char tenant[MAX_TENANT + 1];
	char secret[MAX_SECRET + 1];
};

/*
 * Also checks that the TLS files can be read. Returns 0, or a negative errno with @problem set. The
 * message never quotes a file's content.
 */
int credentials_read(const struct push_server *server, struct credentials *credentials,
		     struct problem *problem);

/* A bearer token cannot hold a colon (RFC 6750), and USER:PASSWORD must. */
static inline bool credentials_have_password(const struct credentials *credentials)
{
	return strchr(credentials->secret, ':');
}

/* Whether @text, from a server, may contain the secret. Such a text must not be logged. */
bool credentials_appear_in(const struct credentials *credentials, const char *text);
