/* SPDX-License-Identifier: BSD-2-Clause */
/* Parses a command line, and prints its --help, from one table of flags. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/parse.h"

/* What the value is parsed as, and the type of the field that it goes to. */
enum flag_kind {
	FLAG_HEADING,  /* no flag: starts a section of the help */
	FLAG_SWITCH,   /* bool */
	FLAG_NUMBER,   /* uint64_t */
	FLAG_SIZE,     /* uint64_t */
	FLAG_DURATION, /* uint64_t, in ns */
	FLAG_CHOICE,   /* int: the position in ->value, which reads "one|two" */
	FLAG_STRING,   /* const char * */
	FLAG_STRINGS,  /* string_list; repeatable */
	FLAG_IDS,      /* id_list; repeatable */
};

struct flag {
	enum flag_kind kind;
	char letter;
	const char *name, *value;
	size_t offset; /* of the field */
	uint64_t min, max;
	const char *help;
};

/* A table of flags, which ends with an entry that has no help, and the struct that they fill. */
struct flag_group {
	const struct flag *flags;
	void *fields;
};

/*
 * The most flags that a command can have. With more, it aborts on every run, so any test notices.
 */
#define MAX_FLAGS 128

struct command_line {
	const char *usage, *examples;
	const struct flag_group *groups;
	size_t group_count;
	char **command; /* set to what follows "--", or NULL */

	/* If set, this collects the words that are not flags, and ->command is not used. */
	string_list *operands;
	bool takes_command;    /* takes both: the operands end at "--" */
	bool given[MAX_FLAGS]; /* set for each flag that was there, by its flags_find() index */
};

#define FLAGS_HELP_SHOWN 1

/* Returns 0, FLAGS_HELP_SHOWN, or a negative errno for wrong usage, which has been reported. */
int flags_parse(struct command_line *line, int argc, char **argv);

#define EXIT_USAGE 2

/* Turns a nonzero @result of flags_parse(), or of a later check, into an exit status. */
int flags_exit_status(int result);

/* For settings that come from a file. Returns the index of the flag with that long name, or -1. */
int flags_find(const struct command_line *line, const char *name, const struct flag **flag);

/*
 * Parses @text as the value of the flag at @index. @text must outlive the field. A switch takes
 * "true" or "false". A failure is logged with @context before the flag's name, and leaves the field
 * unspecified.
 */
int flags_set(const struct command_line *line, int index, const char *text, const char *context);

/* Frees the lists that the repeatable flags of @group have filled. */
void flags_deinit(const struct flag_group *group);
