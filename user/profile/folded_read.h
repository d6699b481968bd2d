/* SPDX-License-Identifier: BSD-2-Clause */
#pragma once

#include "user/profile/reading.h"

/*
 * Reads "outermost;...;leaf COUNT" lines as samples/count. Returns 0,
 * -ENOMEM, or -EBADMSG with @error filled in.
 */
int folded_read(const char *text, size_t size, struct profile **profile, struct read_error *error);
