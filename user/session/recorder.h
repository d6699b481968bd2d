/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * A recorder shares one capture among subscribers, each of which wants the profile of a span of
 * time. The agent's windows, HTTP requests, `ctl snapshot` and the intervals of `top` are all
 * subscribers, and their spans may overlap. The capture samples while at least one subscriber is
 * open and the recorder is not paused.
 *
 * Opening and closing take effect in the loop's next turn, all at one instant. So a subscriber that
 * is opened as another is closed gets exactly the samples that follow the other's.
 *
 * If the capture fails, it reports why, and loop_turn() returns the error.
 */
#pragma once

#include "user/capture/capture.h"
#include "user/capture/collect/accumulator.h"
#include "user/session/loop.h"

struct recorder;
struct subscriber;

/*
 * The loop calls this once for each subscriber, which has been freed by then. @result is NULL if
 * there is an @error. Otherwise it lasts for the call, unless result_hold() keeps it, and its
 * duration is the time that was sampled. -ENODATA means that there was no such time, as during a
 * pause.
 */
typedef void subscriber_done(void *context, int error, const struct capture_result *result);

struct subscriber_options {
	struct accumulator_filter filter; /* copied; it needs a recorder that can filter */
	unsigned int drop_labels; /* enum task_label bits, beyond those that the options drop */
	bool is_window;	  /* recorder_recent() may show it, and recorder_clear() empties it */
	bool takes_empty; /* if it ends with recorder_finish(), it never gets -ENODATA */
	subscriber_done *done;
	void *context;
};

/*
 * The counts of the slices that have been named. Unlike the live counts these never fall, which a
 * live count does when some of its stacks turn out to be lost.
 */
struct settled_counts {
	uint64_t stacks[RECORDED_KINDS];
	uint64_t times[STACK_KINDS]; /* ns */
	uint64_t bpf_memory;	     /* 0 before the first slice */
};

struct recorder_status {
	enum capture_mode mode;
	bool paused;
	bool collecting;  /* the clocks tick */
	bool has_data;	  /* the open window has samples */
	int window_error; /* it will end in this error, and not in a profile */
	size_t subscribers;
	double rate;		    /* Hz, under --max-cpu; else 0 */
	uint64_t sampled_time;	    /* ns, since the start */
	struct capture_stats stats; /* since the start; its times are those of finished slices */
	struct settled_counts settled;
	uint64_t unread_files; /* that have lacked names, since the start */
};

/* What has become of the agent's windows since it started. */
struct window_counters {
	uint64_t finished;
	uint64_t written, lost; /* of the finished ones, if there is an output pattern */
	uint64_t skipped;	/* slots that passed during a suspend or an overrun */
	uint64_t pruned;	/* files */
	uint64_t bytes_written;
	uint64_t last_written; /* CLOCK_REALTIME, or 0 */
};

/*
 * @options and @loop must outlive the recorder. With @can_filter, the capture takes the pid and
 * cgroup labels even if @options drops them, and they are dropped for each subscriber instead.
 */
int recorder_create(const struct capture_options *options, bool can_filter, struct loop *loop,
		    struct recorder **recorder);

/* Cancels the subscribers that are left. Accepts NULL. */
void recorder_destroy(struct recorder *recorder);

/* Returns 0 or -ENOMEM. */
int recorder_open(struct recorder *recorder, const struct subscriber_options *options,
		  struct subscriber **subscriber);

/* Ends the subscriber's span. Its done() is called once its samples have been named. */
void recorder_close(struct subscriber *subscriber);

/* Drops a subscriber, open or closed, whose done() has not been called. Takes NULL. */
void recorder_cancel(struct subscriber *subscriber);

/*
 * Both give a subscriber that is closed already, or fail with -ENOMEM, or with -ENODATA if there is
 * nothing to show. recorder_peek() asks for what the open window has so far. recorder_recent() asks
 * for the last window that was finished, or before the first one for the same as recorder_peek().
 */
int recorder_peek(struct recorder *recorder, subscriber_done *done, void *context,
		  struct subscriber **subscriber);
int recorder_recent(struct recorder *recorder, subscriber_done *done, void *context,
		    struct subscriber **subscriber);

/*
 * Takes the slices that the open window has so far out of it, or fails as a subscriber can. This is
 * for an async task, which has its own copy of the window and so needs no second one.
 */
int recorder_take_window(struct recorder *recorder, const struct capture_result **result);

/* Makes the opens and closes so far take effect now. */
int recorder_sync(struct recorder *recorder);

/* These have taken effect when they return. Pausing keeps what the subscribers have. */
int recorder_pause(struct recorder *recorder, bool paused);
int recorder_clear(struct recorder *recorder);

/* Changes a label for the samples from now on. It takes and refuses what label_list_set() does. */
int recorder_label(struct recorder *recorder, const char *pair);

/* Sets a mark in the open window. Fails with -ENODATA if there is none, or -ENOMEM. */
int recorder_mark(struct recorder *recorder, const char *name, const char *metadata);

int recorder_status(struct recorder *recorder, struct recorder_status *status);

/* Whether every process or thread that was chosen by number has ended. */
bool recorder_target_ended(struct recorder *recorder);

/*
 * Stops sampling for good, closes all subscribers, and waits until it has called each done(). Do
 * not call it from a callback of the loop.
 */
int recorder_finish(struct recorder *recorder);
