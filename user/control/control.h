/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * The server for `stacktap ctl`. It runs from the event loop, accepts only root and our own user,
 * and never blocks on a client.
 */
#pragma once

#include "user/session/recorder.h"

struct control;

/*
 * What the requests do to the subject, which is a recorder or a tracer. Each callback runs in the
 * main process, from the event loop, and returns 0 or a negative errno.
 *
 * An error is fatal, and loop_turn() returns it. The exceptions only refuse the request: any error
 * of snapshot(), -ENODATA from mark(), and -EINVAL, -EPERM or -E2BIG from label().
 */
struct control_ops {
	int (*status)(void *subject, FILE *status); /* adds "key: value" lines */
	int (*pause)(void *subject, bool paused);
	int (*clear)(void *subject);
	int (*label)(void *subject, const char *pair);
	int (*timing)(void *subject, bool on); /* may be NULL */

	/* May be NULL. Returns -ENODATA if no profile is being taken. */
	int (*mark)(void *subject, const char *name, const char *metadata);

	/*
	 * Unless it fails, it calls @done once, either at once or later. For a later call it sets
	 * *@subscriber, which goes to cancel() if the client hangs up first.
	 */
	int (*snapshot)(void *subject, subscriber_done *done, void *context,
			struct subscriber **subscriber);
	void (*cancel)(struct subscriber *subscriber);
};

extern const struct control_ops recorder_control_ops;

struct control_options {
	const char *path;
	const struct control_ops *ops;
	void *subject;
	void (*stop)(void *context);
	void (*describe)(void *context, FILE *status); /* adds "key: value" lines; may be NULL */

	/* Called with each snapshot in a forked process, before the client gets it. May be NULL. */
	int (*save)(void *context, const struct profile *snapshot);
	void *context;
};

/* The form of a boolean in the answer to `ctl status`. */
static inline const char *yes_no(bool value)
{
	return value ? "yes" : "no";
}

/*
 * Creates the socket, and logs a failure. @options is copied, and what it points to must outlive
 * the server.
 */
int control_create(const struct control_options *options, struct loop *loop,
		   struct control **control);

/* Cancels the snapshots in progress, so that save() is not called again. @control may be NULL. */
void control_drop_snapshots(struct control *control);

/*
 * Clients that sent `stop` get their answer now: a failure if @error is set. @control may be NULL.
 */
void control_destroy(struct control *control, int error);
