/* SPDX-License-Identifier: BSD-2-Clause */
/* The names of window files: "{time}", "{host}", "%%", and one "%d" or "%05d", in a path. */
#pragma once

#include <limits.h>
#include <stdbool.h>
#include <stdint.h>
#include <time.h>

struct file_pattern {
	char folder[PATH_MAX];	 /* "", or with a slash at its end */
	char name[NAME_MAX + 1]; /* with one byte in place of each part that varies */
	bool has_time, has_sequence;
	int width; /* of the sequence number, at least */
};

/* What tells one window's name from another's. A part that the pattern lacks is 0 in a match. */
struct window_name {
	uint64_t sequence;
	time_t time;
};

#define FILE_PATTERN_PATH_SIZE (PATH_MAX + NAME_MAX)

/* Reports what is wrong with @text, the value of @flag, and returns -EINVAL for it. */
int file_pattern_parse(struct file_pattern *pattern, const char *flag, const char *text,
		       const char *host);

void file_pattern_expand(const struct file_pattern *pattern, struct window_name window,
			 char path[FILE_PATTERN_PATH_SIZE]);

/* Whether @name, without its folder, is exactly what the pattern gives for some window. */
bool file_pattern_match(const struct file_pattern *pattern, const char *name,
			struct window_name *window);
