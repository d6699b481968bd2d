/* SPDX-License-Identifier: BSD-2-Clause */
/* Checks, before a capture starts, that this machine can do what the options ask for. */
#pragma once

#include "user/capture/config/options.h"

/* Reports the first thing that rules the capture out, and returns a negative errno for it. */
int preflight_check(const struct capture_options *options);

/* The part of that which is about --debug-dir and --debuginfod. */
int preflight_check_symbols(const struct capture_options *options);

/* Warns of whatever the capture will miss. */
void preflight_warn(const struct capture_options *options);
