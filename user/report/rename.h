/* SPDX-License-Identifier: BSD-2-Clause */
/* Better names for the frames of a profile that has been read. Both return 0 or -ENOMEM. */
#pragma once

#include "base/parse.h"
#include "user/profile/profile.h"

/* For C++ and Rust names that their producer left mangled, or left to system_name alone. */
int rename_mangled(struct profile *profile);

/* For frames with no name, from files with their mapping's build id. Warns of files not found. */
int rename_unnamed(struct profile *profile, const string_list *debug_folders);
