/* SPDX-License-Identifier: BSD-2-Clause */
/* The lines of `record`'s summary that only some modes have. */
#pragma once

#include "user/profile/profile.h"

void mode_summary_print(const struct profile *profile);
