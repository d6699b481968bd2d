/* SPDX-License-Identifier: BSD-2-Clause */
/* Who we are to a server, read from files for each request, so that they can be rotated. */
#pragma once

#include <string.h>

#include "base/log.h"
#include "user/agent/push/options.h"

/* Pyroscope's limit. */
#define MAX_TENANT 150

/* Servers commonly refuse a longer header. */
#define MAX_SECRET (8 * KIB)

/* What went wrong, for a caller that decides whether and where to say so. */
struct problem {
	char text[KIB];
};

/* Returns @error, which %m stands for. */
PRINTF_LIKE(3) int problem_set(struct problem *problem, int error, const char *format, ...);

/* Both are fit for a header, and "" if there is no file. */
struct credentials {
	char tenant[MAX_TENANT + 1];
	char secret[MAX_SECRET + 1];
};

/* Also checks that the TLS files can be read. No problem's text quotes a file. */
int credentials_read(const struct push_server *server, struct credentials *credentials,
		     struct problem *problem);

/* A bearer token cannot hold a colon (RFC 6750), and USER:PASSWORD must. */
static inline bool credentials_have_password(const struct credentials *credentials)
{
	return strchr(credentials->secret, ':');
}

/* Whether a server's @text may be quoting the secret back to us. */
bool credentials_appear_in(const struct credentials *credentials, const char *text);
