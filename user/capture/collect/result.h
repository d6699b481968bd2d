/* SPDX-License-Identifier: BSD-2-Clause */
/* A named profile with its accounts: one slice of a capture, or a sum of slices. */
#pragma once

#include <limits.h>

#include "user/capture/collect/timeline.h"
#include "user/capture/config/stats.h"
#include "user/profile/profile.h"

struct unnamed_file {
	uint32_t path;	  /* a string of the profile */
	uint64_t samples; /* with at least one frame in it that has no symbol */
	bool is_stripped; /* so that a debug package would help */
	uint64_t time;	  /* of those in which that frame is not just starting a runtime, in ns */
};

typedef VECTOR(struct unnamed_file) unnamed_list;

/* Some servers take a profile whose duration is 0 for a different kind. */
#define NO_DURATION 1

/* A zeroed result is empty. */
struct capture_result {
	int slice; /* its number; of a sum, the last one's */

	/*
	 * Its time is when sampling began in it, or else when it was cut. Its duration is the time
	 * spent sampling, and NO_DURATION if there was none.
	 */
	struct profile *profile;
	struct capture_stats stats; /* of this profile alone */
	unnamed_list unnamed;	    /* most time first */
	tick_list timeline;	    /* until annotate() has put it into the profile */
};

void capture_result_deinit(struct capture_result *result);

/*
 * A shared result is reference-counted. result_share() moves @result into one and returns the first
 * reference, or NULL if it is out of memory. It leaves @result empty either way. result_hold() adds
 * a reference. result_release() drops one, and accepts NULL.
 */
const struct capture_result *result_share(struct capture_result *result);
const struct capture_result *result_hold(const struct capture_result *result);
void result_release(const struct capture_result *result);

/* FILE+0xADDRESS, the name of a frame that has no symbol. */
#define PLACEHOLDER_SIZE (NAME_MAX + 32)
void result_placeholder(char name[PLACEHOLDER_SIZE], const char *path, uint64_t address);

/*
 * Works out what follows from the samples and the stats: the stacks of each kind, the comments,
 * the main mapping and ->unnamed, which until then need only list the files that are stripped.
 * It can be done again when more has been added. Returns the mapping that it swapped to the
 * front, or -ENOMEM.
 */
int result_complete(struct capture_result *result);
