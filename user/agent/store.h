/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Writes finished windows to the archive, in order, without blocking the event loop. A window that
 * cannot be written is logged and counted as lost, and the store goes on with the next one.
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

/*
 * Checks that the folder can be written to, and logs a failure. The arguments must outlive the
 * store.
 */
int store_create(const struct store_options *options, struct loop *loop,
		 struct window_counters *counters, struct store **store);

/* Drops the windows that are still queued. @store may be NULL. */
void store_destroy(struct store *store);

/*
 * Queues @window, a result from the recorder, and holds a reference to it until it is written. If
 * @window is NULL, the store only prunes old files.
 */
void store_submit(struct store *store, const struct capture_result *window);

/* Shortens the timeout of a write. If that expires, all queued windows are lost. */
void store_begin_shutdown(struct store *store);

bool store_is_idle(const struct store *store);

/* Returns the error that lost the last window, or 0 if it was written. */
int store_error(const struct store *store);
