/* SPDX-License-Identifier: BSD-2-Clause */
/* Where the samples of each row of top come from: their programs, pids and languages. */
#pragma once

#include "user/profile/frame_kind.h"
#include "user/profile/view.h"

enum origin_part {
	ORIGIN_PROGRAM,
	ORIGIN_PID,
	ORIGIN_LANGUAGE,
	ORIGIN_PARTS,
};

/* The value with the most, and how many there are. A program's is a string of the profile. */
struct origin {
	uint32_t value, count;
	int64_t amount;
};

/* A zeroed one is empty. */
struct origins {
	struct hashmap amounts[ORIGIN_PARTS]; /* by a row's name and a value */
	VECTOR(struct origin) by_name;	      /* ORIGIN_PARTS for each */
};

void origins_deinit(struct origins *origins);

/*
 * Counts @path for the rows that it names. For a function, the language is its own. For a group, it
 * is that of the sample's innermost frame in a runtime's language. Returns 0 or -ENOMEM.
 */
int origins_add(struct origins *origins, const struct paths *paths, const struct path *path,
		bool is_group);

/* Writes a part of the origin of the row @name, with a + if it has several. */
void origins_describe(const struct origins *origins, const struct profile *profile, uint32_t name,
		      enum origin_part part, char *text, size_t size);
