/* SPDX-License-Identifier: BSD-2-Clause */
/* Other profilers write locations without lines. A view needs a name for each, so this adds one. */
#pragma once

#include "user/profile/profile.h"

/*
 * Sets *@copy to a copy of @profile in which each such location is called [FILE], as in pprof. The
 * caller destroys it. *@copy is NULL if no location needs a name. Returns 0 or -ENOMEM.
 */
int profile_with_placeholders(const struct profile *profile, struct profile **copy);
