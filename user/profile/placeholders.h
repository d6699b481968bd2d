/* SPDX-License-Identifier: BSD-2-Clause */
/* Other producers leave locations without lines, which a file can hold but a view cannot show. */
#pragma once

#include "user/profile/profile.h"

/*
 * Sets *@copy to a copy in which each has a line called [FILE], as pprof shows it, or to NULL if
 * @profile needs none. Returns 0 or -ENOMEM.
 */
int profile_with_placeholders(const struct profile *profile, struct profile **copy);
