/* SPDX-License-Identifier: BSD-2-Clause */
/* The flags that say where to send profiles. */
#pragma once

#include "user/agent/push/push.h"
#include "user/cmd/flags.h"

/* Sets the defaults, and returns the group to parse with. */
struct flag_group push_flags_init(struct push_options *options);

/* For wrong usage, it logs and returns a negative errno. */
int push_flags_check(const struct push_options *options);
