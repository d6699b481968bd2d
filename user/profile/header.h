/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * For merge.c: combines the headers of profiles, which are their sample types, times and comments.
 */
#pragma once

#include "user/profile/profile.h"

/* Returns the index in @other of the sample type that is at @index in @profile, or -ENOENT. */
int header_counterpart(const struct profile *profile, size_t index, const struct profile *other);

/*
 * Creates an empty profile with the sample types that @a and @b share, each in the finer unit.
 * Returns 0, -ENOMEM, or -EDOM if they share none.
 */
int header_create(const struct profile *a, const struct profile *b, struct profile **profile);

/* Whether @from can be merged into @to without changing the sample types or units of @to. */
bool header_can_hold(const struct profile *to, const struct profile *from);

/* Adds the times, the period and the comments. Returns 0, -ENOMEM or -EOVERFLOW. */
int header_add(struct profile *to, const struct profile *from);
