/* SPDX-License-Identifier: BSD-2-Clause */
/* How this program was linked. `make static` links the same objects, and can load no library. */
#pragma once

#include <stdbool.h>

bool linkage_is_static(void);

/* The error for a @feature, a string literal, that needs a library to be loaded. */
#define LEFT_OUT(feature) \
	feature " is left out of this static build; use the package, or what plain make builds"
