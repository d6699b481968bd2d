/* SPDX-License-Identifier: BSD-2-Clause */
/* The packer: a forked process that turns one window into requests in one spool. */
#pragma once

#include "user/agent/push/protocol.h"
#include "user/agent/push/spool.h"

/*
 * The packer's main function. It adds strings to @window. It subtracts samples from *@unspooled as
 * it spools or drops them, so the parent can count the rest as dropped if the packer dies.
 */
void packer_run(struct profile *window, const struct protocol *protocol, size_t max_parts,
		const struct spool *spool, _Atomic uint64_t *unspooled);

/* Returns the sum of the first sample type, which is the unit of all push counters. */
uint64_t count_samples(const struct profile *profile);
