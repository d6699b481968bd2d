/* SPDX-License-Identifier: BSD-2-Clause */
/* Sends data, with at most one descriptor, between a worker, its broker and their parent. */
#pragma once

#include <stddef.h>

/* Sends all of @data, and with it @fd unless that is negative. Returns 0 or a negative errno. */
int socket_send(int socket, const void *data, size_t size, int fd);

/* Receives exactly @size bytes, or returns -EPIPE. Sets *@fd to the descriptor that came, or -1. */
int socket_receive(int socket, void *data, size_t size, int *fd);

/*
 * For a worker. A library that runs out of memory may return less than it should, and leave no sign
 * but errno. After this call, each send first passes errno to shortage_note(), so that the parent
 * knows of the shortage by the time that it has the reply.
 */
void socket_watch_errno(void);
