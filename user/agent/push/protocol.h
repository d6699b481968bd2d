/* SPDX-License-Identifier: BSD-2-Clause */
/* All that differs from one kind of server to another. */
#pragma once

#include "user/agent/push/client.h"
#include "user/agent/push/split.h"

enum verdict {
	VERDICT_ACCEPTED,
	VERDICT_REJECTED, /* the request itself is bad, so it can never succeed */
	VERDICT_RETRY,	  /* anything else, since the server or our credentials may be mended */
};

struct protocol {
	struct endpoint endpoint;
	struct label_style labels;

	/* Writes a request's body, which ends with the gzipped profile. Or a negative errno. */
	int (*encode)(const struct part *part, FILE *stream);

	/* May replace the answer's body with the message that is in it. */
	enum verdict (*classify)(struct answer *answer);
};

/*
 * For a status other than 2xx. Plain HTTP on a TLS port gets a 400 too, as a web page from nginx
 * and in these words from Go.
 */
static inline enum verdict classify_failure(const struct answer *answer)
{
	if (answer->status == 400 && !answer->is_web_page && !strstr(answer->body, "HTTPS server"))
		return VERDICT_REJECTED;
	return answer->status == 413 || answer->status == 422 ? VERDICT_REJECTED : VERDICT_RETRY;
}

extern const struct protocol pyroscope_protocol, otlp_protocol;

/* A protobuf-c message of the @type that the generated code spells in lower case. */
#define PROTO(type, ...)                                                          \
	{                                                                         \
		.base = PROTOBUF_C_MESSAGE_INIT(&type##__descriptor), __VA_ARGS__ \
	}
