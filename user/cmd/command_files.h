/* SPDX-License-Identifier: BSD-2-Clause */
/* The files that a command will start with, which can then be probed before it runs. */
#pragma once

#include "base/parse.h"

/* A zeroed one is empty. */
struct command_files {
	char_vector text;
	string_list paths; /* into it */
};

/*
 * Has a worker find @program's real path and its libraries. If that fails there are none, and they
 * are found when they are mapped, as others are. Returns 0 or -ENOMEM.
 */
int command_files_find(struct command_files *files, const char *program);
void command_files_deinit(struct command_files *files);
