/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * The pattern that names the agent's files, such as "/var/lib/stacktap/{time}.pb.gz". It may hold
 * "{time}", "{host}", "%%", and one sequence number, written "%d" or "%05d".
 */
#pragma once

#include <limits.h>
#include <stdbool.h>
#include <stdint.h>
#include <time.h>

struct file_pattern {
	char folder[PATH_MAX];	 /* "", or with a slash at its end */
	char name[NAME_MAX + 1]; /* a control character stands for the time or the number */
	bool has_time, has_sequence;
	int width; /* the least number of digits in the sequence number */
};

/* The parts of a name that vary. file_pattern_match() sets one that the pattern lacks to 0. */
struct window_name {
	uint64_t sequence;
	time_t time;
};

#define FILE_PATTERN_PATH_SIZE (PATH_MAX + NAME_MAX)

/* Parses @text, the value of @flag. Returns 0, -ENOMEM, or -EINVAL after logging what is wrong. */
int file_pattern_parse(struct file_pattern *pattern, const char *flag, const char *text,
		       const char *host);

void file_pattern_expand(const struct file_pattern *pattern, struct window_name window,
			 char path[FILE_PATTERN_PATH_SIZE]);

/* Whether @name, without its folder, is exactly what the pattern gives for some window. */
bool file_pattern_match(const struct file_pattern *pattern, const char *name,
			struct window_name *window);
