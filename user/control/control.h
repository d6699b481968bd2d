/* SPDX-License-Identifier: BSD-2-Clause */
/* Serves `stacktap ctl` from the loop, to root and to our own user. No client can hold it up. */
#pragma once

#include "user/session/recorder.h"

struct control;

/*
 * What the requests do to the subject, which is a recorder or a tracer. An error ends the loop's
 * turn, except for those with which label_list_set() refuses a label, and those of snapshot().
 */
struct control_ops {
	int (*status)(void *subject, FILE *status); /* adds "key: value" lines */
	int (*pause)(void *subject, bool paused);
	int (*clear)(void *subject);
	int (*label)(void *subject, const char *pair);
	int (*timing)(void *subject, bool on); /* may be NULL */

	/* May be NULL. -ENODATA, for no profile to put it in, only refuses the request. */
	int (*mark)(void *subject, const char *name, const char *metadata);

	/* Fails, or calls @done now, or sets *@subscriber for cancel() and calls @done later. */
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

	/* Is shown each snapshot, in a process of its own, before the client. May be NULL. */
	int (*save)(void *context, const struct profile *snapshot);
	void *context;
};

/* How a status gives a truth value. */
static inline const char *yes_no(bool value)
{
	return value ? "yes" : "no";
}

/* Reports a failure. @options is copied, and what it points to must outlive the server. */
int control_create(const struct control_options *options, struct loop *loop,
		   struct control **control);

/* Ends the snapshots that are under way, so that no save() follows. Takes NULL. */
void control_drop_snapshots(struct control *control);

/* Clients that asked for a stop get their answer now, which is whether there was an @error. */
void control_destroy(struct control *control, int error);
