/* SPDX-License-Identifier: BSD-2-Clause */
#pragma once

#include <stdio.h>

#include "user/profile/view.h"

/*
 * Prints a profile's time by cause, in up to the view's limit of rows. Threads that wait in one
 * place throughout get a second, shorter table. Returns 0 or -ENOMEM.
 */
int waits_print(FILE *stream, const struct view *view);
