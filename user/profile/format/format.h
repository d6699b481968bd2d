/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * The formats that stacktap reads and writes, and what the ending of a file's name says about them.
 *
 * To add one, define a struct format called NAME_format beside its writer, and add NAME to one of
 * the two lists below. Every command then takes --format NAME and the format's endings.
 */
#pragma once

#include <stdio.h>

#include "user/profile/format/reading.h"
#include "user/profile/view.h"

/* Those that hold a profile, and those that only `report` shows. */
#define EACH_PROFILE_FORMAT(X) X(pprof) X(folded) X(html)
#define EACH_REPORT_FORMAT(X)  EACH_PROFILE_FORMAT(X) X(top) X(tree)

struct format {
	const char *content;	  /* what such a file holds, for messages */
	const char *endings;	  /* those that choose it, the usual one first; or NULL */
	const char *default_path; /* NULL unless it holds a profile */
	const char *media_type;	  /* if it is served over HTTP */
	bool is_binary;		  /* so it is not for a terminal */
	bool is_plain_text;	  /* so it may go in a .txt file */
	bool has_heading;	  /* which says what time the samples are from */
	bool needs_names;	  /* the writer is given a name for every frame */

	/*
	 * These are NULL unless it can be read. Both get a whole file, which had @stored bytes
	 * before it was unpacked. ->read returns 0, -ENOMEM, or -EBADMSG with @error filled in.
	 */
	bool (*recognizes)(const void *data, size_t size);
	int (*read)(const void *data, size_t size, size_t stored, struct profile **profile,
		    struct read_error *error);

	/* Returns 0 or a negative errno, and reports nothing. It may run in a worker. */
	int (*write)(FILE *stream, const struct view *view);
};

#define DECLARE_FORMAT(name) extern const struct format name##_format;
EACH_REPORT_FORMAT(DECLARE_FORMAT)

/* A profile's marks, as CSV and as a table. They have flags of their own. */
extern const struct format marks_format, marks_table_format;

/* "pprof|folded|html" and the like, for --format. */
#define FORMAT_CHOICE(name) "|" #name
#define PROFILE_FORMATS	    (&EACH_PROFILE_FORMAT(FORMAT_CHOICE)[1])
#define REPORT_FORMATS	    (&EACH_REPORT_FORMAT(FORMAT_CHOICE)[1])

/* In place of a position in those lists, if the user has chosen none. */
#define FORMAT_BY_NAME (-1)

/* The format at that position, or NULL for FORMAT_BY_NAME. */
const struct format *format_chosen(int position);

/* Whether the ending of @path allows @format. An ending that names no format allows all. */
bool format_suits(const struct format *format, const char *path);

/* The profile format that the ending of @path names, or NULL. */
const struct format *format_named_by(const char *path);

/*
 * Sets a NULL *@format by the ending of @path, and checks that any other suits it. Returns 0, or
 * reports wrong usage and returns -EINVAL.
 */
int format_choose(const char *path, const struct format **format);

/* The format to read an unpacked file in. pprof has no signature, so it gets all that is left. */
const struct format *format_of_content(const void *data, size_t size);

/* Calls the writer, and returns what that does. */
int format_write(FILE *stream, const struct format *format, const struct view *view);
