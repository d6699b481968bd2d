/* SPDX-License-Identifier: BSD-2-Clause */
/* --symbolize: names a profile's unnamed frames from files that have their mapping's build id. */
#pragma once

#include "base/parse.h"
#include "user/profile/profile.h"

/*
 * A confined worker parses each file. A file that is not found gets a warning. Returns 0, -ENOMEM,
 * or -ENOTSUP if no worker can be confined here.
 */
int rename_unnamed(struct profile *profile, const string_list *debug_folders);
