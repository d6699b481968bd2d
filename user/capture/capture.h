/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * A capture: the BPF program on every CPU's clock, and all that it takes to turn its counts into
 * profiles. Captures share nothing, so any number can run at once. Failures are reported, and
 * warnings come once for the whole capture.
 *
 * A capture is a series of slices, and each sample is in exactly one. A slice that has been cut is
 * named in the background, by worker processes that capture_poll() looks after:
 *
 *	poll(capture_fd()), for at most CAPTURE_POLL_INTERVAL
 *	capture_poll()
 *	if it is time: capture_cut()
 *	while (capture_take() > 0) use the slice, and deinit it
 *
 * To end such a loop, pause, cut, and call capture_wait() until it returns 0. For one profile of
 * the whole capture, never cut, and call capture_finish().
 */
#pragma once

#include "user/capture/collect/result.h"
#include "user/capture/naming/naming.h"
#include "user/capture/usdt/usdt_ring.h"

/*
 * The longest that capture_poll() should be left uncalled. The maps are sized for ten times it.
 * A paused capture needs the call only when capture_fd() is readable.
 */
#define CAPTURE_POLL_INTERVAL (100 * NSEC_PER_MSEC)

struct capture;

/* Checks the host and the target, and gets ready. @options must outlive the capture. */
int capture_create(const struct capture_options *options, struct capture **capture);
void capture_destroy(struct capture *capture);

/*
 * Once, if the options want events. It waits until the target's files have their probes. From then
 * on, paused or not, capture_poll() passes events to @sink, and capture_hear() does so at once.
 */
int capture_listen(struct capture *capture, const struct event_sink *sink);
int capture_hear(struct capture *capture);

/* A capture starts out paused. Both have taken effect on every CPU when they return. */
int capture_resume(struct capture *capture);
int capture_pause(struct capture *capture);
bool capture_is_running(const struct capture *capture);

/* Readable when capture_poll() has something urgent to do, and while a slice is ready. */
int capture_fd(const struct capture *capture);
int capture_poll(struct capture *capture);

/* How long the next call can wait this time: CAPTURE_POLL_INTERVAL, or longer. */
uint64_t capture_poll_interval(const struct capture *capture);

/* The counts over all slices so far. Samples still on their way are in ->samples alone. */
int capture_progress(struct capture *capture, struct capture_stats *stats);

/* How many files have lacked some or all of their names, because they could not be read. */
uint64_t capture_unread_files(const struct capture *capture);

/* Whether every process or thread that was chosen by number has ended. */
bool capture_target_ended(struct capture *capture);

/*
 * Replaces the options' labels, from the next slice on: cut right afterwards for it to hold now.
 * @pairs are KEY=VALUE, already checked, and are copied. Returns 0 or -ENOMEM.
 */
int capture_set_labels(struct capture *capture, const string_list *pairs);

/* Whether a cut is due for the capture's own sake: to let go of a job's files, or to make room. */
bool capture_wants_cut(const struct capture *capture);

/*
 * Ends the current slice and starts the next, paused or not, and waits for no file. Returns the
 * number of the slice that ended, from 0. With CAPTURE_MAX_BACKLOG untaken, it returns -EBUSY,
 * which is not reported, and the slice goes on.
 */
int capture_cut(struct capture *capture);

/*
 * Hands over the oldest slice and returns 1, or returns 0 if that is not named yet or there is
 * none. Frames that could not be named in time are FILE+0xOFFSET. @result is overwritten, and the
 * caller deinits it whatever is returned.
 */
int capture_take(struct capture *capture, struct capture_result *result);

/* The same, but it polls until the slice is named. It returns 0 only if all have been taken. */
int capture_wait(struct capture *capture, struct capture_result *result);

/* Stops for good, cuts, and waits for that slice. Earlier ones must have been taken. Returns 0. */
int capture_finish(struct capture *capture, struct capture_result *result);
