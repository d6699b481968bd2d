/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Finds the file that a pattern names. The confined planner asks, and its broker does the search.
 */
#pragma once

#include "base/os/broker.h"
#include "user/trace/plan.h"

struct located {
	int fd; /* O_PATH */
	char path[PATH_MAX];
};

/*
 * Finds @library, which is a name or a path, or the target's program if it is NULL, for the
 * request's @nth process. Returns 0 or a negative errno. @found needs its deinit even after a
 * failure.
 */
int locate(const struct plan_request *request, size_t nth, const char *library,
	   struct located *found);
void located_deinit(struct located *found);

/* Opens the last located file for reading. The broker then serves only that file's debug files. */
int locate_open_last(void);

/* The planner's broker_fn, whose context is the request. */
int locate_serve(void *request, struct broker_message *message);
