/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * The table of formats that stacktap reads and writes, and the file endings that select them.
 *
 * To add a format, define a struct format called NAME_format beside its writer, and add NAME to one
 * of the two lists below. --format then takes NAME, and -o takes the format's endings.
 */
#pragma once

#include <stdio.h>

#include "user/profile/format/reading.h"
#include "user/profile/view.h"

/* record, top, trace and ctl write the formats of the first list. report writes them all. */
#define EACH_PROFILE_FORMAT(X) X(pprof) X(folded) X(html)
#define EACH_REPORT_FORMAT(X) \
	EACH_PROFILE_FORMAT(X) X(top) X(tree) X(waits) X(windows) X(json) X(firefox)

struct format {
	const char *content;	  /* what such a file holds, for messages */
	const char *endings;	  /* separated by spaces, the usual one first; or NULL */
	const char *default_path; /* set for profile formats, and only for those */
	const char *media_type;	  /* if it is served over HTTP */
	bool is_binary;		  /* it is refused on a terminal */
	bool is_plain_text;	  /* it may go in a .txt file */
	bool has_heading;	  /* its heading gives the time range of the samples */
	bool needs_names;	  /* unnamed frames get placeholders first */

	/*
	 * Both are NULL for a format that is only written. They get the whole file, after any
	 * gunzip. @stored is its size before that, from which reading.h derives limits. The data is
	 * untrusted.
	 *
	 * ->read sets *@profile, which the caller destroys. It returns 0, -ENOMEM, or -EBADMSG with
	 * @error filled in, and logs nothing.
	 */
	bool (*recognizes)(const void *data, size_t size);
	int (*read)(const void *data, size_t size, size_t stored, struct profile **profile,
		    struct read_error *error);

	/*
	 * Returns 0 or a negative errno, and logs nothing. It may run in a forked process, and must
	 * not change the profile or close @stream.
	 */
	int (*write)(FILE *stream, const struct view *view);
};

#define DECLARE_FORMAT(name) extern const struct format name##_format;
EACH_REPORT_FORMAT(DECLARE_FORMAT)

/* The first is only read. The others are what --callers and --source make of the table. */
extern const struct format perf_script_format, callers_format, source_format;

/* A profile's marks, as CSV and as a table. They have flags of their own. */
extern const struct format marks_format, marks_table_format;

/* "pprof|folded|html" and the like, for --format. */
#define FORMAT_CHOICE(name) "|" #name
#define PROFILE_FORMATS	    (&EACH_PROFILE_FORMAT(FORMAT_CHOICE)[1])
#define REPORT_FORMATS	    (&EACH_REPORT_FORMAT(FORMAT_CHOICE)[1])

/* --format is parsed to a position in those lists. This value means that it was not given. */
#define FORMAT_BY_NAME (-1)

/* The format at that position, or NULL for FORMAT_BY_NAME. */
const struct format *format_chosen(int position);

/* Whether the ending of @path allows @format. An ending that names no format allows all. */
bool format_suits(const struct format *format, const char *path);

/* The profile format that the ending of @path names, or NULL. */
const struct format *format_named_by(const char *path);

/*
 * If *@format is NULL, chooses it by the ending of @path, with pprof as the default. Then checks
 * that the ending allows it. Returns 0, or logs wrong usage and returns -EINVAL.
 */
int format_choose(const char *path, const struct format **format);

/* Chooses the reader for an unpacked file. pprof has no signature, so it is the fallback. */
const struct format *format_of_content(const void *data, size_t size);

/* Adds placeholder names if the format needs them, and returns the result of its writer. */
int format_write(FILE *stream, const struct format *format, const struct view *view);
