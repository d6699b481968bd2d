/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * The sample types of a heap profile, which are Go's. The first two count what was allocated in the
 * profile's time, and so add up over time. The last two are what was in use at its end, and do not.
 */
#pragma once

#include "user/profile/profile.h"

enum heap_column {
	ALLOC_OBJECTS,
	ALLOC_SPACE,
	INUSE_OBJECTS,
	INUSE_SPACE,
	HEAP_COLUMNS,
};

/* In --mode wall, a thread's state. In a heap profile, why its process is no longer followed. */
#define STATE_KEY      "state"
#define STATE_EXITED   "exited"
#define STATE_DETACHED "detached"

/* Adds the types that @profile lacks, with values of 0. It must have the first few, or none. */
int heap_add_types(struct profile *profile);

/* Leaves @profile with only the first two. */
void heap_drop_in_use(struct profile *profile);

/* Whether @profile has all four, and no other. */
bool heap_has_in_use(const struct profile *profile);

/* Sets what was in use to 0, as a later profile has newer figures. It has none for ended processes.
 */
void heap_clear_in_use(struct profile *profile, bool also_of_ended);
