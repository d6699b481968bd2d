/* SPDX-License-Identifier: BSD-2-Clause */
/* Names for the nameless frames of a profile, from files with their mapping's build id. */
#pragma once

#include "base/parse.h"
#include "user/profile/profile.h"

/* Warns of files that are not found. Returns 0 or -ENOMEM. */
int rename_unnamed(struct profile *profile, const string_list *debug_folders);
