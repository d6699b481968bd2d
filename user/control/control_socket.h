/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Both ends of the control socket. A connection carries one request, a line of text. The answer is
 * "ok", a newline and a body, or "error", a space and a message, and ends with the connection.
 * Both follow paths as base/os/safe_path.h says. Failures are reported.
 */
#pragma once

#include <stdint.h>

#include "base/os/safe_path.h"
#include "base/vector.h"

#define CONTROL_DEFAULT_PATH "/run/stacktap/control"

/* With its newline. Only a label or a mark makes one long. */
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

/* Removes it, unless someone has put another in its place. */
void control_socket_close(struct control_socket *socket);

/* Sends @request, which lacks its newline, and waits. The caller deinits @body in either case. */
int control_ask(const char *path, const char *request, uint64_t timeout, char_vector *body);
