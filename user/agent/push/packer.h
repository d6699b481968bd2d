/* SPDX-License-Identifier: BSD-2-Clause */
/* The life of the process that turns one window into requests in one spool. */
#pragma once

#include "user/agent/push/protocol.h"
#include "user/agent/push/spool.h"

/* Adds strings to @window. Takes samples off *@unpacked as they are spooled, or dropped. */
void packer_run(struct profile *window, const struct protocol *protocol, const struct spool *spool,
		_Atomic uint64_t *unspooled);

/* The sum of the first values, which is what the counters count. */
uint64_t count_samples(const struct profile *profile);
