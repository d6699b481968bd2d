/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Names user frames. Each file with frames that are not in the cache gets a worker of its own. If
 * that fails it gets another, which is asked for less. Negative results are -ENOMEM.
 */
#pragma once

#include "user/capture/name_cache.h"
#include "user/capture/options.h"
#include "user/process/files.h"

struct user_namer {
	struct files *files;
	const struct capture_options *options;
	struct name_cache cache;
	struct hashmap reduced; /* the files whose debug data was too much */

	/* What the errand is about. */
	uint32_t file;
	VECTOR(uint64_t) wanted;
	struct name_job job;

	struct interner warned; /* paths */
	bool is_silent, download_warned;
};

void user_namer_init(struct user_namer *namer, struct files *files,
		     const struct capture_options *options);
void user_namer_deinit(struct user_namer *namer);

/* Starts a slice's time for downloads. */
void user_namer_begin(struct user_namer *namer);

/* Takes files off @rest until one needs @errand. Returns 1 if it has started that, else 0. */
int user_namer_ask(struct user_namer *namer, struct name_batch *rest, struct errand *errand);

/* Takes in what errand_poll() ended with. Returns 1 if it has started @errand again, else 0. */
int user_namer_conclude(struct user_namer *namer, struct errand *errand, int outcome);

/* Names every frame, from the cache or by its offset. Adds to @stripped as name_cache_apply(). */
int user_namer_apply(struct user_namer *namer, struct name_batch batch, unnamed_list *stripped);
