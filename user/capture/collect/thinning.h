/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Holds a growing profile to --max-stacks and to its share of memory, by giving up detail: first
 * the tid label, then the pid label, and then the rarest stacks, which become [rare stacks]. Those
 * keep the labels of their owner, which is their process and cgroup. The first time, it warns.
 *
 * Functions that return int give 0 or -ENOMEM unless they say otherwise.
 */
#pragma once

#include "user/capture/collect/labels.h"
#include "user/capture/collect/markers.h"
#include "user/capture/collect/timeline.h"

/* The labels that go first, and those that [rare stacks] lack as well. */
#define ID_LABELS     (1U << LABEL_TID | 1U << LABEL_PID)
#define DETAIL_LABELS (ID_LABELS | 1U << LABEL_THREAD | 1U << LABEL_CPU)

/* What has been taken out of the stacks that a profile had. The caller zeroes it. */
struct thinned {
	uint64_t stacks[KIND_RARE], times[KIND_RARE]; /* by the kind that they were of */
	struct weight lost; /* those of them for whose owner there was no room */
};

struct thinning {
	uint64_t max_stacks;
	const id_list *kept_pids; /* which keep their label, for a filter's sake; or NULL */
	bool drops_frames;	  /* the owner frees the frames that no stack has any more */

	uint64_t max_bytes, measured_at; /* the limit, and the size at which it was last set */
	unsigned int shed_labels; /* bits of ID_LABELS; the owner leaves these off what it adds */
	size_t owners;		  /* samples that are [rare stacks] */
	size_t least_bytes;	  /* of the samples, before it pays to thin again */
	int rare_location;	  /* negative until it is needed; the owner resets it if it moves */

	VECTOR(uint64_t) credits; /* of the samples that there were after the last pass */
	uint64_t credit;	  /* of all later ones */
};

void thinning_init(struct thinning *thinning, uint64_t max_stacks);
void thinning_deinit(struct thinning *thinning);

/* Keeps ->max_bytes in step with the memory that is left. Call it as @profile grows. */
void thinning_measure(struct thinning *thinning, const struct profile *profile);

/* Whether @profile has outgrown its bytes, or has @slack stacks more than ->max_stacks. */
bool thinning_is_due(const struct thinning *thinning, const struct profile *profile, size_t slack);

/* Leaves @profile a quarter below both limits, and keeps @timeline's ticks on their samples. */
int thinning_run(struct thinning *thinning, struct profile *profile, tick_list *timeline,
		 struct thinned *thinned);

/* Takes these of ID_LABELS off every sample, unless that has been done. */
int thinning_shed(struct thinning *thinning, struct profile *profile, tick_list *timeline,
		  unsigned int labels);

/* Whether the frames, which thinning does not free, leave the samples too little room. */
bool thinning_is_out_of_frames(const struct thinning *thinning, const struct profile *profile);
bool thinning_is_half_full(const struct thinning *thinning, const struct profile *profile);

/* For an owner that adds [rare stacks] itself, and counts them in ->owners. */
int thinning_rare_location(struct thinning *thinning, struct profile *profile);
bool thinning_has_room_for_owner(const struct thinning *thinning);

/* Moves what was thinned to the rare and the lost samples of @stats. */
void thinned_account(const struct thinned *thinned, struct capture_stats *stats);
void thinned_add(struct thinned *sum, const struct thinned *more);
