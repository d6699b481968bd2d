/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Names user frames. Each file with frames that are not in the cache becomes a task, which is a
 * request to a worker pool. If a file's debug data is too much for the worker, the task is tried
 * again with symbols alone. Functions that return int give 0 or -ENOMEM.
 */
#pragma once

#include "user/capture/config/options.h"
#include "user/capture/naming/name_cache.h"
#include "user/process/files.h"

/*
 * Most tasks are for the slice that is being named. An early task is for a file that has to be
 * closed before its slice is cut, such as a deleted one, and does not wait for the others.
 */
#define MAX_SLICE_TASKS WORKER_POOL_SIZE
#define MAX_NAME_TASKS	(MAX_SLICE_TASKS + WORKER_POOL_URGENT)

typedef VECTOR(uint64_t) frame_list;

struct name_task {
	uint32_t file; /* 0 if the task is free */
	frame_list wanted;
	struct download_source download;
	struct name_request request;
};

struct user_namer {
	struct files *files;
	const struct capture_options *options;
	struct name_cache cache;
	uint64_t forgotten;	/* files_forgotten() when the cache was new */
	struct hashmap reduced; /* the files that are named from their symbols alone */

	struct name_task tasks[MAX_NAME_TASKS]; /* the early ones come last */
	struct worker_pool pool;		/* a request's id is the index of its task */
	uint64_t last_trimmed;
	struct download_source download;
	uint64_t downloads_resume; /* after a timeout, when debuginfod may be asked again */

	struct interner warned;	       /* paths, with a warning or without */
	struct hashmap warned_devices; /* that have stalled */
	uint64_t period_began;	       /* of the limit on warnings */
	size_t warnings, suppressed;   /* in this period; since the last line that counted them */
	uint64_t unread_files;	       /* in all */
};

/* Replies wake @epoll. */
void user_namer_init(struct user_namer *namer, struct files *files,
		     const struct capture_options *options, int epoll);
void user_namer_deinit(struct user_namer *namer);

/* Starts a slice's time for downloads. */
void user_namer_begin(struct user_namer *namer);

/* Takes files off @rest and starts their tasks, for as long as the pool has room. */
int user_namer_ask(struct user_namer *namer, struct name_batch *rest);

/* Whether an early task is free, and whether any task is at work on @file. */
bool user_namer_has_room(struct user_namer *namer);
bool user_namer_is_reading(const struct user_namer *namer, uint32_t file);

/*
 * Starts an early task on those of @frames, all of one file, that are not in the cache. If
 * @in_a_hurry, it does without lines and inlined calls.
 */
int user_namer_ask_early(struct user_namer *namer, frame_list *frames, bool in_a_hurry);

/* Takes in the replies that have come, and drops the files that have stalled or been closed. */
int user_namer_poll(struct user_namer *namer);

/* Whether any task for a slice is under way. Early tasks do not count. */
bool user_namer_is_busy(const struct user_namer *namer);

/* Says how many files got no warning of their own, at most every ten minutes unless @is_last. */
void user_namer_flush_warnings(struct user_namer *namer, bool is_last);

/* Names every frame, from the cache or by its offset. Adds to @stripped as name_cache_apply(). */
int user_namer_apply(struct user_namer *namer, struct name_batch batch, unnamed_list *stripped);

/*
 * Keeps the cache within its limit, and stops the workers that are not worth keeping, or all if
 * the slice @is_last. Call it after each slice, once its files have been released.
 */
void user_namer_trim(struct user_namer *namer, bool is_last);
