/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Names user frames. Each file with frames that are not in the cache gets a worker of its own. If
 * that fails it gets another, which is asked for less. Only one works at a time, but those that are
 * blocked wait side by side. Functions that return int give 0 or -ENOMEM.
 */
#pragma once

#include "user/capture/config/options.h"
#include "user/capture/naming/name_cache.h"
#include "user/process/files.h"

/* Files that can be waited for at once. */
#define MAX_SLICE_TASKS 16

/* Unwanted files are named beside those, and out of turn, since a request may need their space. */
#define MAX_EARLY_TASKS 3
#define MAX_NAME_TASKS	(MAX_SLICE_TASKS + MAX_EARLY_TASKS)

typedef VECTOR(uint64_t) frame_list;

struct name_task {
	uint32_t file; /* 0 if the task is free */
	frame_list wanted;
	struct download_source download;
	struct name_request request;
	struct worker_call worker_call;
};

struct user_namer {
	struct files *files;
	const struct capture_options *options;
	struct name_cache cache;
	uint64_t forgotten;	/* files_forgotten() when the cache was new */
	struct hashmap reduced; /* the files whose debug data was too much */

	struct name_task tasks[MAX_NAME_TASKS]; /* the early ones come last */
	bool *were_opened;			/* one for each task */
	struct download_source download;
	bool has_warned_of_cache;
	uint64_t downloads_resume; /* when, if their time has ever run out */

	struct interner warned;	       /* paths, with a warning or without */
	struct hashmap warned_devices; /* that have stalled */
	uint64_t period_began;	       /* of the limit on warnings */
	size_t warnings, unmentioned;  /* in this period; since the last line that counted them */
	uint64_t unread_files;	       /* in all */
};

/* Replies wake @epoll. Deinit the namer in either case. */
int user_namer_init(struct user_namer *namer, struct files *files,
		    const struct capture_options *options, int epoll);
void user_namer_deinit(struct user_namer *namer);

/* Starts a slice's time for downloads. */
void user_namer_begin(struct user_namer *namer);

/* Takes files off @rest until one needs a worker, unless it is not yet time for another. */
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

/* With a slice's files. */
bool user_namer_is_busy(const struct user_namer *namer);

/* Counts the files that got no warning of their own. Unless it @is_last, it may wait to. */
void user_namer_sum_up(struct user_namer *namer, bool is_last);

/* Names every frame, from the cache or by its offset. Adds to @stripped as name_cache_apply(). */
int user_namer_apply(struct user_namer *namer, struct name_batch batch, unnamed_list *stripped);

/* Keeps the cache within its limit. Call it between slices, after files have been released. */
void user_namer_trim(struct user_namer *namer);
