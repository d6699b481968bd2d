/* SPDX-License-Identifier: BSD-2-Clause */
/* Command lines, parsed and explained from one table. */
#pragma once

#include <stddef.h>
#include <stdint.h>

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

/* Flags that end at one with no help, and the struct that their offsets are in. */
struct flag_group {
	const struct flag *flags;
	void *fields;
};

struct command_line {
	const char *usage, *examples;
	const struct flag_group *groups;
	size_t group_count;
	char **command; /* set to what follows "--", or NULL */
};

#define FLAGS_HELP_SHOWN 1

/* Returns 0, FLAGS_HELP_SHOWN, or a negative errno for wrong usage, which has been reported. */
int flags_parse(struct command_line *line, int argc, char **argv);

/* Frees the lists. */
void flags_deinit(const struct flag_group *group);
