/* SPDX-License-Identifier: BSD-2-Clause */
/* Checks this process's capabilities, and drops them in a forked process. */
#pragma once

#include <linux/capability.h>
#include <stdbool.h>

bool capability_is_held(unsigned int capability);

/* Empties every capability set. Returns false, with errno set, if it fails. */
bool capabilities_drop(void);

/*
 * Drops a worker's capabilities for good. With @may_read, the worker keeps the one that lets it
 * read any file. Returns false, with errno set, if it fails.
 */
bool capabilities_confine(bool may_read);
