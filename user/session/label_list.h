/* SPDX-License-Identifier: BSD-2-Clause */
/* Edits a list of the user's labels, which owns its KEY=VALUE strings. */
#pragma once

#include "user/capture/config/options.h"

/* Whether the key of @pair is one that stacktap or pprof gives a meaning. */
bool label_is_reserved(const char *pair);

/*
 * Sets "KEY=VALUE", or removes "KEY=". Fails with -EINVAL for any other form, -EPERM for a reserved
 * key, -E2BIG past MAX_USER_LABELS, or -ENOMEM. Reports nothing.
 */
int label_list_set(string_list *labels, const char *pair);
