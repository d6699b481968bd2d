/* SPDX-License-Identifier: BSD-2-Clause */
/* The file that a pattern is about. The planner asks for it, and its broker does the looking. */
#pragma once

#include "base/os/broker.h"
#include "user/trace/plan.h"

struct located {
	int fd; /* O_PATH */
	char path[PATH_MAX];
};

/*
 * Finds @library, a name or a path, or with NULL the target's program. Returns 0 or a negative
 * errno. @found needs its deinit in either case.
 */
int locate(const struct plan_request *request, const char *library, struct located *found);
void located_deinit(struct located *found);

/* Opens the file that was located last, for reading. Only its debug files can then be had. */
int locate_open_last(void);

/* The planner's broker_fn, whose context is the request. */
int locate_serve(void *request, struct broker_message *message);
