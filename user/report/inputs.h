/* SPDX-License-Identifier: BSD-2-Clause */
/* Files and folders of profiles, merged into one. Failures are reported. */
#pragma once

#include "base/parse.h"
#include "user/profile/profile.h"

/* In ns since 1970. An end that is 0 is open. */
struct time_range {
	int64_t from, to;
};

/*
 * Takes those profiles that overlap @range, whole. A file in a folder that cannot be read is left
 * out with a warning; any other is an error, and so is ending up with none.
 */
int inputs_load(const string_list *paths, struct time_range range, struct profile **profile);

/* Reports a failure of merge_add(), where @what could not be added. Returns @err. */
int merge_failure(int err, const char *what);
