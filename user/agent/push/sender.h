/* SPDX-License-Identifier: BSD-2-Clause */
/* The life of the process that empties one spool, one request at a time. */
#pragma once

#include "user/agent/push/protocol.h"
#include "user/agent/push/spool.h"

/*
 * First writes a struct problem to @socket, which is empty if all is well. Then sends until the
 * shared counters says to finish, and then tries what is left for as long as the server takes it.
 */
void sender_run(const struct push_options *options, const struct protocol *protocol,
		const struct spool *spool, int socket);
