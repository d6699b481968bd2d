/* SPDX-License-Identifier: BSD-2-Clause */
/* Files and folders of profiles, merged into one. Failures are reported. */
#pragma once

#include "base/parse.h"
#include "user/report/span.h"

/*
 * Takes those profiles that overlap @span, whose offsets it places and whose ->taken it sets: cut
 * to it if their samples have times, and else whole. A file in a folder that cannot be read is left
 * out with a warning; any other is an error, and so is ending up with none.
 */
int inputs_load(const string_list *paths, struct span *span, struct profile **profile);

/*
 * Takes just what inputs_load() would leave out, given a @span that it has placed, or all if that
 * is open at both ends. Under a span, the duration is 0 unless every profile has one.
 */
int inputs_load_base(const string_list *paths, const struct span *span, struct profile **profile);

/* Reports a failure of merge_add(), where @what could not be added. Returns @err. */
int merge_failure(int err, const char *what);
