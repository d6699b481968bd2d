/* SPDX-License-Identifier: BSD-2-Clause */
/* What the memory plan needs to know of the source of --mode off-cpu and wall. */
#pragma once

#include "user/capture/config/options.h"

/* How many threads the BPF programs can keep track of at once. */
size_t waits_thread_limit(const struct capture_options *options);
