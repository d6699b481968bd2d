/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Finds the local user at the other end of a TCP connection, as SO_PEERCRED does for Unix sockets.
 */
#pragma once

#include <sys/types.h>

/*
 * Sets *@uid to the owner of the peer's socket. Returns 0 or a negative errno, and logs nothing.
 * -ENOENT means that no process in our network namespace holds such a socket, or that the kernel
 * lacks tcp_diag.
 */
int tcp_peer_uid(int connection, uid_t *uid);
