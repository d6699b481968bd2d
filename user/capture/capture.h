/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * A capture runs the BPF program from its sources, and turns the counts into profiles. Captures
 * share no state, so any number can run at once. Failures are reported, and each warning comes only
 * once.
 *
 * A capture is a series of slices, and each sample is in exactly one of them. A cut ends the open
 * slice and starts the next. Worker processes then name the frames of the slice that was cut, while
 * sampling goes on. The owner, which is user/session/recorder.c, drives all that like this:
 *
 *	poll(capture_fd()), for at most capture_poll_interval()
 *	capture_poll()
 *	if it is time: capture_cut()
 *	while (capture_take() > 0) use the slice, and deinit it
 *
 * To end, it calls capture_wait() until that returns 0, and then capture_finish().
 */
#pragma once

#include "user/capture/collect/result.h"
#include "user/capture/naming/naming.h"
#include "user/capture/usdt/usdt_ring.h"

/*
 * The usual time between calls to capture_poll(). The maps have room for ten times as long. A
 * paused capture needs the call only when capture_fd() is readable.
 */
#define CAPTURE_POLL_INTERVAL (100 * NSEC_PER_MSEC)

struct capture;

/* Checks the host and the target, and gets ready. @options must outlive the capture. */
int capture_create(const struct capture_options *options, struct capture **capture);
void capture_destroy(struct capture *capture);

/*
 * Call capture_start_usdt() once, if the options want USDT events. It waits until the target's
 * files have their probes. From then on, even during a pause, capture_poll() passes events to
 * @sink. capture_read_usdt() passes on those that have come, and does nothing else.
 */
int capture_start_usdt(struct capture *capture, const struct event_sink *sink);
int capture_read_usdt(struct capture *capture);

/* A capture starts out paused. Both have taken effect on every CPU when they return. */
int capture_resume(struct capture *capture);
int capture_pause(struct capture *capture);
bool capture_is_running(const struct capture *capture);

/* Readable when capture_poll() has something urgent to do, and while a slice is ready. */
int capture_fd(const struct capture *capture);
int capture_poll(struct capture *capture);

/* The longest that the next capture_poll() may be put off: CAPTURE_POLL_INTERVAL or more. */
uint64_t capture_poll_interval(const struct capture *capture);

/* Sums up all slices so far. Samples that have not been drained yet count only in ->samples. */
int capture_progress(struct capture *capture, struct capture_stats *stats);

/* How many files have lacked some or all of their names, because they could not be read. */
uint64_t capture_unread_files(const struct capture *capture);

/* Whether every process or thread that was chosen by number has ended, or lost its probes. */
bool capture_target_ended(struct capture *capture);

/*
 * Replaces the options' labels, from the next slice on: cut right afterwards for it to hold now.
 * @pairs are KEY=VALUE, already checked, and are copied. Returns 0 or -ENOMEM.
 */
int capture_set_labels(struct capture *capture, const string_list *pairs);

/* Whether the capture itself needs a cut, to release a job's files or to make room for frames. */
bool capture_wants_cut(const struct capture *capture);

/*
 * Ends the open slice and starts the next, even during a pause. It waits for no file. Returns the
 * number of the slice that ended, counting from 0. If CAPTURE_MAX_BACKLOG slices have not been
 * taken, it returns -EBUSY without reporting that, and the slice stays open.
 */
int capture_cut(struct capture *capture);

/*
 * Hands over the oldest slice and returns 1, or returns 0 if that is not named yet or there is
 * none, or -ENOMEM. Frames that could not be named in time are FILE+0xOFFSET. @result is
 * overwritten, and the caller deinits it whatever is returned.
 */
int capture_take(struct capture *capture, struct capture_result *result);

/* The same, but it polls until the slice is named. It returns 0 only if all have been taken. */
int capture_wait(struct capture *capture, struct capture_result *result);

/*
 * Under is_one_profile, gives a sum of slices the names that came after they were cut, such as
 * those in a perf map that a process writes at its exit. Returns 0 or -ENOMEM.
 */
int capture_name_late(const struct capture *capture, struct capture_result *result);

/* Stops for good, cuts, and waits for that last slice. All earlier ones must have been taken. */
int capture_finish(struct capture *capture, struct capture_result *result);
