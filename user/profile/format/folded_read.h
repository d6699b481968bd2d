/* SPDX-License-Identifier: BSD-2-Clause */
#pragma once

#include "user/profile/format/reading.h"

/* Returns true for any text, whether or not it is folded stacks. */
bool folded_recognizes(const void *data, size_t size);

/*
 * Reads "outermost;...;leaf COUNT" lines as samples/count, or "STACK BEFORE AFTER" lines as a
 * comparison. The file had @stored bytes before any unpacking. Returns 0, -ENOMEM, or -EBADMSG with
 * @error filled in.
 */
int folded_read(const void *data, size_t size, size_t stored, struct profile **profile,
		struct read_error *error);
