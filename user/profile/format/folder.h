/* SPDX-License-Identifier: BSD-2-Clause */
/* The files of a folder that may be profiles. */
#pragma once

#include <stdbool.h>
#include <sys/stat.h>

/* A zeroed filter accepts every file. */
struct folder_filter {
	bool (*accepts)(const void *context, const char *name, const struct stat *status);
	const void *context;
};

typedef int folder_file_fn(void *context, const char *path, const struct stat *status);

/*
 * Calls @visit for each regular file that is not hidden, in the order of their names and numbers,
 * until that fails. A file that cannot be examined is passed too, with a zeroed status. Returns 0,
 * the error of @visit, -ENOMEM, or a logged error.
 */
int folder_for_each(const char *folder, struct folder_filter filter, folder_file_fn *visit,
		    void *context);
