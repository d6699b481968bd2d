/* SPDX-License-Identifier: BSD-2-Clause */
/* Serves `stacktap ctl` from the loop, to root and to our own user. No client can hold it up. */
#pragma once

#include "user/agent/recorder.h"

struct control;

struct control_options {
	const char *path;
	struct recorder *recorder;
	void (*stop)(void *context);
	void (*describe)(void *context, FILE *status); /* adds "key: value" lines; may be NULL */
	void *context;
};

/* Reports a failure. @options is copied, and what it points to must outlive the server. */
int control_create(const struct control_options *options, struct loop *loop,
		   struct control **control);

/* Clients that asked for a stop get their answer now, which is whether there was an @error. */
void control_destroy(struct control *control, int error);
