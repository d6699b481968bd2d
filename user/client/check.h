/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Checks of the API's arguments. The string checks return the length, or -EINVAL or -E2BIG. The
 * library's internal functions start with stacktap_ too, because a static link puts them in the
 * program's own namespace.
 */
#pragma once

#include <errno.h>
#include <stdbool.h>
#include <string.h>

#include "user/client/stacktap.h"

static inline bool is_scope(enum stacktap_scope scope)
{
	return scope == STACKTAP_THREAD || scope == STACKTAP_PROCESS;
}

static inline int check_text(const char *text, size_t limit)
{
	if (!text)
		return -EINVAL;

	size_t length = strnlen(text, limit + 1);

	return length > limit ? -E2BIG : (int)length;
}

int stacktap_check_key(const char *key);
