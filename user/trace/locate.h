/* SPDX-License-Identifier: BSD-2-Clause */
/* The file that a pattern is about. For a worker, since it can wait on a file system. */
#pragma once

#include "user/trace/plan.h"

struct located {
	int fd;	  /* O_PATH */
	int root; /* the folder that ->path counts from, or negative for ours */
	char path[PATH_MAX];
};

/*
 * Finds @library, a name or a path, or with NULL the target's program. Returns 0 or a negative
 * errno. @found needs its deinit in either case.
 */
int locate(const struct plan_request *request, const char *library, struct located *found);
void located_deinit(struct located *found);
