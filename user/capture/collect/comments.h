/* SPDX-License-Identifier: BSD-2-Clause */
#pragma once

#include "user/capture/config/stats.h"
#include "user/profile/profile.h"

/* Notes the host, the kernel and the losses, for people to read. Returns 0 or -ENOMEM. */
int comments_add(struct profile *profile, const struct capture_stats *stats);

/* Only those that name the host and its kernel. */
int comments_add_host(struct profile *profile);
