/* SPDX-License-Identifier: BSD-2-Clause */
/* For merge.c: how all that profiles have besides samples and frames is combined. */
#pragma once

#include "user/profile/profile.h"

/* The sample type of @other that measures what the @index'th of @profile does, or -ENOENT. */
int header_counterpart(const struct profile *profile, size_t index, const struct profile *other);

/* Makes an empty profile with the types that suit both. Returns 0, -EDOM if none do, or -ENOMEM. */
int header_create(const struct profile *a, const struct profile *b, struct profile **profile);

/* Whether @to's types would stay as they are. */
bool header_can_hold(const struct profile *to, const struct profile *from);

/* Adds the times, the period and the comments. Returns 0, -ENOMEM or -EOVERFLOW. */
int header_add(struct profile *to, const struct profile *from);
