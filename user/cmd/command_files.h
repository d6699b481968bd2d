/* SPDX-License-Identifier: BSD-2-Clause */
/* Lists a command's program and libraries, so that USDT probes can be set before it starts. */
#pragma once

#include "base/parse.h"

/* A zeroed one is empty. */
struct command_files {
	char_vector text;
	string_list paths; /* into it */
};

/*
 * Has a worker find the real path of @program and its libraries. If the worker fails, the list is
 * empty, and the files are found later, when the process maps them. Returns 0 or -ENOMEM.
 */
int command_files_find(struct command_files *files, const char *program);
void command_files_deinit(struct command_files *files);
