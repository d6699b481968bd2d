/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * The `mark` request. A name and its metadata can hold any bytes, so both are sent in hexadecimal.
 */
#pragma once

#include <stdbool.h>

#include "user/control/control_socket.h"

#define MARK_REQUEST "mark "

/* The same limits as in libstacktap. */
#define MAX_MARK_NAME	  255
#define MAX_MARK_METADATA 1023

struct mark_request {
	char name[MAX_MARK_NAME + 1], metadata[MAX_MARK_METADATA + 1];
};

/* Both return false for an empty name, or a text that is too long. */
bool mark_request_write(char line[CONTROL_MAX_REQUEST], const char *name, const char *metadata);
bool mark_request_read(const char *line, struct mark_request *mark);
