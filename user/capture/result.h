/* SPDX-License-Identifier: BSD-2-Clause */
/* A named profile with its accounts: one slice of a capture, or a sum of slices. */
#pragma once

#include "user/capture/stats.h"
#include "user/profile/profile.h"

struct unnamed_file {
	uint32_t path;	  /* a string of the profile */
	uint64_t samples; /* with at least one frame in it that has no symbol */
	bool is_stripped; /* so that a debug package would help */
};

typedef VECTOR(struct unnamed_file) unnamed_list;

/* A zeroed result is empty. */
struct capture_result {
	int slice; /* its number; of a sum, the last one's */

	/*
	 * Its time is when sampling began in it, or else when it was cut. Its duration is the time
	 * spent sampling, and 1 ns if there was none.
	 */
	struct profile *profile;
	struct capture_stats stats; /* of this profile alone */
	unnamed_list unnamed;	    /* most samples first */
};

void capture_result_deinit(struct capture_result *result);
