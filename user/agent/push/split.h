/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Splits a profile into parts, and those into batches, one for each request. A part holds one
 * resource, which is a service on a host or, for OTLP, a process of it. Each part stays within
 * Pyroscope's limits. No sample is lost, but a stack that is too large is cut and marked
 * [truncated].
 */
#pragma once

#include "user/agent/push/series.h"

/* Pyroscope refuses a profile with more. */
#define MAX_PART_STACKS 16000

/* Pyroscope's rate limit refuses any request of 2 MB. The difference leaves room for the header. */
#define MAX_PART_SIZE 1900000

/* Pyroscope would cut a deeper stack at the leaf, which matters most. We cut it at the root. */
#define MAX_PART_DEPTH 1000

/*
 * A larger part goes alone. Pyroscope applies its rate limit to each part of a request, and does
 * not say which it took, so some may be sent twice. A small batch seldom meets the limit.
 */
#define MAX_BATCH_SIZE (256 * KIB)

#define MAX_RESOURCE_LABELS (MAX_SERIES_LABELS + 2)

/* The samples lack the resource's labels, whose strings are those of the batch's ->window. */
struct part {
	struct profile *profile;
	const struct profile_label *resource;
	size_t resource_size;
};

struct batch {
	const struct profile *window;
	VECTOR(struct part) parts;
};

/* Called for each batch, which is valid only during the call. */
typedef void batch_fn(void *context, const struct batch *batch);

/*
 * @profile must come from series_relabel() with @style, and gains a location. A batch gets at most
 * @max_parts. Returns 0 or a negative errno.
 */
int split_profile(struct profile *profile, const struct label_style *style, size_t max_parts,
		  batch_fn *take, void *context);
