/* SPDX-License-Identifier: BSD-2-Clause */
/* C++ and Rust names that a profile's producer left mangled, or left to system_name alone. */
#pragma once

#include "user/profile/profile.h"

/* Returns 0 or -ENOMEM. */
int rename_mangled(struct profile *profile);
