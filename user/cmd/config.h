/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * A file of "long-option = value" lines that stand in for flags. Failures are reported, with the
 * file and the line.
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

/* Deinit the config in either case. It must outlive the flags that it sets. */
int config_load(struct config *config, const char *path);
void config_deinit(struct config *config);

/*
 * Sets the flags of @line that were not given on the command line. @check, unless it is NULL, runs
 * after each, so that what it reports gets the right line of a flag that is repeated.
 */
int config_apply(struct config *config, const struct command_line *line,
		 int (*check)(void *context), void *context);

/*
 * For the code that checks or uses options later. Until the next call, errors get the lines that
 * have set the options whose names match the fnmatch() pattern @options. "" matches none.
 */
void config_blame(const struct config *config, const char *options);
