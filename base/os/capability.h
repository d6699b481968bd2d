/* SPDX-License-Identifier: BSD-2-Clause */
/* Our capabilities, and giving them up in a process that has been forked for one job. */
#pragma once

#include <linux/capability.h>
#include <stdbool.h>

bool capability_is_held(unsigned int capability);

/* Leaves none in any set. Returns false, with errno set, if it fails. */
bool capabilities_drop(void);

/*
 * For a worker, which can then gain none again. It keeps the one to read any file if @may_read.
 * Returns false, with errno set, if it fails.
 */
bool capabilities_confine(bool may_read);
