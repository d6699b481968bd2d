/* SPDX-License-Identifier: BSD-2-Clause */
/* --tagroot and --tagleaf: labels as frames, named by the value, with the key as their file. */
#pragma once

#include "base/parse.h"
#include "user/profile/profile.h"

/* Each list holds keys, or lists of keys with commas between, outermost first. */
struct label_frames {
	string_list root, leaf;
};

/* Replaces *@profile, and warns of a key that no sample has. Returns 0 or -ENOMEM. */
int profile_add_label_frames(struct profile **profile, const struct label_frames *keys,
			     const char *unit);
