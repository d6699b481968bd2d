/* SPDX-License-Identifier: BSD-2-Clause */
#pragma once

#include "user/capture/config/options.h"

/* The size of the table of blocks in use. It is coarse from half of this on. */
static inline size_t allocations_block_limit(const struct capture_options *options)
{
	return options->map_entries ?: 65536;
}
