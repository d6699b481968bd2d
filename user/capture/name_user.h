/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Names user frames. Each file with frames that are not in the cache gets a worker of its own. If
 * that fails it gets another, which is asked for less. Only one works at a time, but those that are
 * blocked wait side by side. Functions that return int give 0 or -ENOMEM.
 */
#pragma once

#include "user/capture/name_cache.h"
#include "user/capture/options.h"
#include "user/process/files.h"

/* Files that can be waited for at once. */
#define MAX_NAME_TASKS 16

struct name_task {
	uint32_t file; /* 0 if the task is free */
	VECTOR(uint64_t) wanted;
	struct name_job job;
	struct errand errand;
};

struct user_namer {
	struct files *files;
	const struct capture_options *options;
	struct name_cache cache;
	uint64_t forgotten;	/* files_forgotten() when the cache was new */
	struct hashmap reduced; /* the files whose debug data was too much */

	struct name_task tasks[MAX_NAME_TASKS];
	bool *were_opened; /* one for each task */
	struct download_source download;
	uint64_t downloads_resume; /* when, if their time has ever run out */

	struct interner warned;	       /* paths */
	struct hashmap warned_devices; /* that have stalled */
	bool is_silent;
};

/* Replies wake @epoll. Deinit the namer in either case. */
int user_namer_init(struct user_namer *namer, struct files *files,
		    const struct capture_options *options, int epoll);
void user_namer_deinit(struct user_namer *namer);

/* Starts a slice's time for downloads. */
void user_namer_begin(struct user_namer *namer);

/* Takes files off @rest until one needs a worker, unless it is not yet time for another. */
int user_namer_ask(struct user_namer *namer, struct name_batch *rest);

/* Takes in the replies that have come, and drops the files that have stalled or been released. */
int user_namer_poll(struct user_namer *namer);
bool user_namer_is_busy(const struct user_namer *namer);

/* Names every frame, from the cache or by its offset. Adds to @stripped as name_cache_apply(). */
int user_namer_apply(struct user_namer *namer, struct name_batch batch, unnamed_list *stripped);
