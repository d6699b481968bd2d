/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Demangles the C++ and Rust names that another profiler left mangled, or put only in system_name.
 */
#pragma once

#include "user/profile/profile.h"

/* Returns 0 or -ENOMEM. */
int rename_mangled(struct profile *profile);
