/* SPDX-License-Identifier: BSD-2-Clause */
#pragma once

#include "user/profile/profile.h"

/* Says where to get the symbols of the stripped file whose path is that string of @profile. */
void symbol_advice_print(const struct profile *profile, uint32_t path);
