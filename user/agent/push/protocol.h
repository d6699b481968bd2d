/* SPDX-License-Identifier: BSD-2-Clause */
/* What differs between kinds of server. pyroscope.c and otlp.c each define one struct protocol. */
#pragma once

#include "base/cursor.h"
#include "user/agent/push/client.h"
#include "user/agent/push/split.h"

enum verdict {
	VERDICT_ACCEPTED,
	VERDICT_REJECTED, /* the request itself is bad, so it can never succeed */
	VERDICT_RETRY,	  /* any other failure: the server or the credentials may get fixed */
};

struct protocol {
	struct endpoint endpoint;
	struct label_style labels;

	/* How many parts of @window one request may hold. */
	size_t (*max_parts)(const struct profile *window);

	/* Writes a request's body. It runs in a packer, and returns 0 or a negative errno. */
	int (*encode)(const struct batch *batch, FILE *stream);

	/* If set, each part is a valid request by itself, and this takes the first. */
	struct cursor (*take_part)(struct cursor *request);

	/* The size of a request's profiles before compression. It runs in the sender. */
	uint64_t (*unpacked_size)(struct cursor request);

	/*
	 * Decides what an answer means. It runs in the sender, for each answer. It may replace the
	 * answer's body with the message that the body encodes.
	 */
	enum verdict (*classify)(struct answer *answer);
};

/*
 * Classifies a status other than 2xx. A 400 usually means a bad request, but plain HTTP on a TLS
 * port also gets one: nginx sends it as a web page, and Go's server mentions "HTTPS server".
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
