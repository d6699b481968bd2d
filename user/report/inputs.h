/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Loads files and folders of profiles, and merges them into one, which the caller destroys.
 * Failures are logged.
 */
#pragma once

#include "user/history/history.h"
#include "user/report/span.h"

struct inputs {
	string_list paths;
	struct folder_filter filter;
};

/*
 * Loads the profiles that overlap @span. One whose samples have times is cut to the span, and any
 * other is taken whole. It also resolves the span's offsets, and sets its ->taken.
 *
 * If @history is not NULL, and a folder has several plain windows, those are listed there, and each
 * sample gets the time of its window.
 *
 * An unreadable file in a folder is skipped with a warning. An unreadable file that was named
 * directly is an error, and so is finding no profile at all.
 */
int inputs_load(const struct inputs *inputs, struct span *span, struct history *history,
		struct profile **profile);

/*
 * Loads the base of a comparison: all that lies outside @span, or everything if no span is given.
 * @span must have been through inputs_load(). With a span, the duration is 0 unless every profile
 * has one.
 */
int inputs_load_base(const struct inputs *inputs, const struct span *span,
		     struct profile **profile);

/* Logs the error @err of merge_add(), which could not add @what. Returns @err. */
int merge_failure(int err, const char *what);
