/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * The agent's config file, whose "long-option = value" lines stand in for flags. Failures are
 * logged with the file's name and the line number.
 */
#pragma once

#include "user/cmd/flags.h"

struct setting {
	const char *name, *value; /* the value is NULL for a bare name */
	int line;
	bool in_effect;
};

/* A zeroed config is empty. */
struct config {
	const char *path;
	char *text;
	VECTOR(struct setting) settings;
};

/* Deinit the config even after a failure. It must outlive the flags, which point into its text. */
int config_load(struct config *config, const char *path);
void config_deinit(struct config *config);

/*
 * Sets the flags of @line that were not given on the command line. @check, unless it is NULL, runs
 * after each setting, so that its error names the right line even if an option is repeated.
 */
int config_apply(struct config *config, const struct command_line *line,
		 int (*check)(void *context), void *context);

/*
 * Call this before checking or using some options. Until the next call, each logged error starts
 * with the numbers of the lines that set them. @options is an fnmatch() pattern for their names,
 * such as "@(keep|keep-for)". "" matches none.
 */
void config_blame(const struct config *config, const char *options);
