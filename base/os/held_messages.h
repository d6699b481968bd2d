/* SPDX-License-Identifier: BSD-2-Clause */
/* Holds back what is written to stderr, while something else has the terminal. */
#pragma once

#include <stdbool.h>

/* A zeroed struct holds nothing back. */
struct held_messages {
	bool holding;
	int real_stderr, store;
	char last[512];
};

/* Does nothing if stderr is no terminal, or cannot be replaced. */
void held_messages_begin(struct held_messages *held);

/* The latest line, or "". */
const char *held_messages_last(struct held_messages *held);

/* Restores stderr, and writes the held messages to it. */
void held_messages_end(struct held_messages *held);
