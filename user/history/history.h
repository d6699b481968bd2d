/* SPDX-License-Identifier: BSD-2-Clause */
/* The windows of some folders and files, in the order of time. A zeroed history is empty. */
#pragma once

#include "base/parse.h"
#include "user/history/window.h"
#include "user/profile/format/folder.h"
#include "user/profile/sample_times.h"

struct history {
	VECTOR(struct window) windows;
};

struct history_options {
	struct folder_filter filter;
	struct time_range range; /* that a window must overlap */

	/*
	 * If set, this may change each profile, and choose another sample @type. It returns 0, or
	 * an error that it has logged. The index is then of no use.
	 */
	int (*edit)(void *context, struct profile **profile, size_t *type);
	void *context;
};

/* A file in a folder that is no window gets a warning. Failures are logged. */
int history_load(struct history *history, const string_list *paths,
		 const struct history_options *options);

void history_deinit(struct history *history);

/* The window with the highest load, or NULL if there is none. */
const struct window *history_peak(const struct history *history);
