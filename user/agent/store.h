/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Takes finished windows to the archive, in order and in the background. A window that cannot be
 * written is reported and counted, and the next one is tried afresh.
 */
#pragma once

#include "user/agent/archive.h"
#include "user/profile/format/format.h"
#include "user/session/recorder.h"

struct store;

struct store_options {
	struct file_pattern pattern;
	struct retention retention;
	const struct format *format;
};

/* Checks the folder, and reports a failure. The arguments must outlive the store. */
int store_create(const struct store_options *options, struct loop *loop,
		 struct window_counters *counters, struct store **store);

/* Windows that still wait are dropped. Takes NULL. */
void store_destroy(struct store *store);

/* Holds @window, which a subscriber was given, until it is written. With NULL it only prunes. */
void store_submit(struct store *store, const struct capture_result *window);

/* From now on a disk that does not answer gets less time, and no second try. */
void store_begin_shutdown(struct store *store);

bool store_is_idle(const struct store *store);

/* Why the last window was lost, or 0 if it was not. */
int store_error(const struct store *store);
