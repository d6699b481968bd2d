/* SPDX-License-Identifier: BSD-2-Clause */
#pragma once

#include "user/capture/config/options.h"

/* Warns that a capture has no samples, with the likeliest cause that the machine shows now. */
void empty_capture_explain(const struct capture_options *options);
