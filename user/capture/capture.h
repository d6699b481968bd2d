/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * A capture: the BPF program on every CPU's clock, and all that it takes to turn its counts into a
 * profile. Captures share nothing, so any number can run at once. Failures are reported.
 */
#pragma once

#include "user/capture/naming.h"

/* The longest that capture_poll() should be left uncalled. The maps are sized for ten times it. */
#define CAPTURE_POLL_INTERVAL (100 * NSEC_PER_MSEC)

struct capture;

struct capture_result {
	struct profile *profile;
	struct capture_stats stats;
	unnamed_list unnamed;
};

/* Checks the host and the target, and gets ready. @options must outlive the capture. */
int capture_create(const struct capture_options *options, struct capture **capture);
void capture_destroy(struct capture *capture);

/* A capture starts out paused. Both have taken effect on every CPU when they return. */
int capture_resume(struct capture *capture);
int capture_pause(struct capture *capture);

/* Becomes readable when capture_poll() has something urgent to do. */
int capture_fd(const struct capture *capture);
int capture_poll(struct capture *capture);

/* The counts so far. Samples still on their way are in ->samples alone. */
int capture_progress(struct capture *capture, struct capture_stats *stats);

/* Whether every process or thread that was chosen by number has ended. */
bool capture_target_ended(struct capture *capture);

/* Stops for good and names the frames. The caller deinits @result, whatever is returned. */
int capture_finish(struct capture *capture, struct capture_result *result);
void capture_result_deinit(struct capture_result *result);
