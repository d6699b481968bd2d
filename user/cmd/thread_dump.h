/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * One stack for each thread, picked from short profiles of --mode wall, and printed with equal
 * stacks grouped. Functions that return int give 0 or -ENOMEM.
 */
#pragma once

#include <stdio.h>

#include "base/hashmap.h"
#include "user/profile/profile.h"

enum dump_format {
	DUMP_TEXT,
	DUMP_JSON,
};

/* A zeroed one is empty. */
struct thread_dump {
	struct hashmap by_tid;
	unsigned int profiles; /* that have been added */
};

void thread_dump_deinit(struct thread_dump *dump);

/*
 * Gives each thread of @profile the stack in which it spent the most time, preferring whole ones.
 * A thread that has a whole stack from an earlier profile keeps it.
 */
int thread_dump_add(struct thread_dump *dump, const struct profile *profile);

/* Whether every thread's stack is as good as a second look could make it. */
bool thread_dump_is_whole(const struct thread_dump *dump);

/* The caller checks @stream for errors. */
int thread_dump_write(const struct thread_dump *dump, enum dump_format format, FILE *stream);
