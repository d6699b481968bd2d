/* SPDX-License-Identifier: BSD-2-Clause */
#pragma once

#include "user/profile/profile.h"

/*
 * Cuts stacks at the functions that the profile's own drop_frames pattern names, as pprof does on
 * reading. A pattern that cannot be used gets a warning. Returns 0 or -ENOMEM.
 */
int profile_prune(struct profile **profile);
