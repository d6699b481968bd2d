/* SPDX-License-Identifier: BSD-2-Clause */
/* The formats that commands write, and what the ending of a file's name says about its format. */
#pragma once

#include <stdbool.h>

enum format {
	FORMAT_BY_NAME = -1,
	FORMAT_PPROF,
	FORMAT_FOLDED,
	FORMAT_HTML,
	FORMAT_TOP,
	FORMAT_TREE,

	/* From here on, they are no profiles. */
	FORMAT_STATS,
	FORMAT_MARKS_TABLE,
	FORMAT_MARKS,
	FORMAT_MORE_MARKS, /* added to those that the file has */
};

/* For FLAG_CHOICE. */
#define PROFILE_FORMATS "pprof|folded|html"
#define REPORT_FORMATS	PROFILE_FORMATS "|top|tree"

/* Whether the ending of @path allows @format. An ending that names no format allows all. */
bool format_suits(enum format format, const char *path);

/*
 * Turns FORMAT_BY_NAME into the one of PROFILE_FORMATS that suits @path, and checks that any other
 * *@format suits it. Returns 0, or reports wrong usage and returns -EINVAL.
 */
int format_choose(const char *path, enum format *format);
