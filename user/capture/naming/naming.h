/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * The naming queue holds the slices that have been cut, and names them one at a time, oldest first.
 *
 * A slice first waits until its pending snapshots have been unwound. Workers then look up the
 * frames that are not in the name cache (name_user.h), while the runtimes name theirs. Last, the
 * names go into the slice's profile, with those of the kernel (name_kernel.h). A slice that has
 * waited too long gives up, and keeps FILE+0xOFFSET for the frames that still have no name.
 *
 * Nothing here waits for a file. Functions that return int give 0 or -ENOMEM.
 */
#pragma once

#include "user/capture/collect/collector.h"
#include "user/capture/collect/result.h"
#include "user/capture/naming/bpf_code.h"
#include "user/process/files.h"

/* The most slices that the queue holds. When half as many wait for names, the oldest gives up. */
#define CAPTURE_MAX_BACKLOG 32

struct naming;

/* All of these must outlive the queue. */
struct naming_tools {
	const struct capture_options *options;
	struct files *files;
	struct runtimes *runtimes;
	struct bpf_code *programs;
	int epoll; /* made readable when naming_poll() has work, and while a slice is ready */
};

/* Reports failures other than -ENOMEM. Destroy the queue whether or not this succeeds. */
int naming_create(const struct naming_tools *tools, struct naming **naming);
void naming_destroy(struct naming *naming);

/* Takes over @collector as the next slice, and zeroes it. The backlog must not be full. */
void naming_add(struct naming *naming, struct collector *collector, bool may_give_up);
int naming_backlog(const struct naming *naming);

/* The collector of @slice, if that has been added and can still take samples, or else NULL. */
struct collector *naming_collector(struct naming *naming, int slice);

/*
 * Moves the work along. Slices from @first_open on still wait for samples. Returns 1 if the oldest
 * unnamed slice has now been named. The caller then releases that slice's files, and calls
 * naming_trim(), which drops the names and the workers that are no longer worth keeping.
 */
int naming_poll(struct naming *naming, int first_open);
int naming_trim(struct naming *naming);

/*
 * Names the frames of a file that has to be closed early, from the slice @open and from those in
 * the queue. Call it until it returns 1, which means that the file can be closed.
 */
int naming_name_early(struct naming *naming, struct unwanted_file *file,
		      const struct collector *open, bool in_a_hurry);

/* How many files have lacked some or all of their names, because they could not be read. */
uint64_t naming_unread_files(const struct naming *naming);

/* Hands over the oldest slice if it is named, and else zeroes @result. */
bool naming_take(struct naming *naming, struct capture_result *result);
