/* SPDX-License-Identifier: BSD-2-Clause */
/* Who is at the other end of a TCP connection. It is what SO_PEERCRED is for a Unix socket. */
#pragma once

#include <sys/types.h>

/*
 * Finds the user that made the peer's socket. -ENOENT: no process holds such a socket in our
 * network namespace, or the kernel lacks tcp_diag. Failures are not reported.
 */
int tcp_peer_uid(int connection, uid_t *uid);
