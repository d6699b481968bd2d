/* SPDX-License-Identifier: BSD-2-Clause */
/* The sender: a long-lived process that posts the requests of one spool, one at a time. */
#pragma once

#include "user/agent/push/protocol.h"
#include "user/agent/push/spool.h"

/*
 * The sender's main function. It first writes a struct problem to @socket, with an empty text if it
 * has started well. It then sends until ->finishing is set in the shared counters. After that it
 * makes a last pass over the spool, which ends when requests fail.
 */
void sender_run(const struct push_options *options, const struct protocol *protocol,
		const struct spool *spool, int socket);
