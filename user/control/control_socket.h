/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * The server's and the client's end of the control socket. A connection carries one request, which
 * is a line of text. The answer is "ok\n" and a body, or "error " and a message. It ends when the
 * server closes the connection.
 *
 * Both ends resolve the path by the rules of base/os/safe_path.h. Failures are logged.
 */
#pragma once

#include <stdint.h>

#include "base/os/safe_path.h"
#include "base/vector.h"

#define CONTROL_DEFAULT_PATH "/run/stacktap/control"

/* The longest request, with its newline. Only a label or a mark comes near it. */
#define CONTROL_MAX_REQUEST 4096

#define CONTROL_OK    "ok\n"
#define CONTROL_ERROR "error "

struct control_socket {
	int fd; /* listening and non-blocking, or -1 */
	struct place place;
};

/*
 * Makes the socket with mode 0600, and its folder if that is missing. It replaces a socket that
 * nobody listens on, and nothing else.
 */
int control_socket_open(struct control_socket *socket, const char *path);

/* Closes and unlinks the socket, unless another has since taken its path. */
void control_socket_close(struct control_socket *socket);

/*
 * Sends @request, given without a newline, and waits for the answer. The caller deinits @body even
 * after a failure.
 */
int control_ask(const char *path, const char *request, uint64_t timeout, char_vector *body);
