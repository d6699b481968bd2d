/* SPDX-License-Identifier: BSD-2-Clause */
/* What an overview needs to know about one window. It is kept as JSON, as the index has it. */
#pragma once

#include <jansson.h>
#include <sys/stat.h>

#include "user/profile/profile.h"

/* The pointers belong to ->json. Without that, a window has only its three times. */
struct window {
	json_t *json;
	json_int_t time, end, duration; /* ns; the last is the time that was sampled */
	const char *name, *type, *unit;
	json_int_t size, modified; /* of the file */
	json_int_t total;
	const char *process, *function; /* those with the most, or "" */
	json_int_t process_total, function_total;
	json_t *services; /* an object with the totals of the busiest */
};

/* Sums up a sample @type of @profile, which is in the file @name. Returns 0 or -ENOMEM. */
int window_summarize(struct window *window, const struct profile *profile, size_t type,
		     const char *name, const struct stat *status);

/* Takes over @json. Returns false, and releases it, if it does not describe a window. */
bool window_from_json(struct window *window, json_t *json);

/* Whether the file is still the one that was summed up. */
bool window_is_current(const struct window *window, const struct stat *status);

/* Whether the values are amounts at a moment, such as bytes in use, and not sums over time. */
bool window_is_level(const struct window *window);

/* Its total for each second, or the total itself if that is a level. */
double window_load(const struct window *window);

void window_deinit(struct window *window);
