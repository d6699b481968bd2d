/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Names for JIT frames whose map is written after their slice was cut, as a JVM's is at its exit.
 *
 * Where slices are only parts of one profile, a frame that is left as [jit] gets a number, which
 * its location has in place of an address. Each later slice asks about the frame again, until it
 * has a name or its process has ended. Before the sum of the slices is handed over, names replace
 * the numbers. Functions that return int give 0 or -ENOMEM unless they say otherwise.
 */
#pragma once

#include "user/runtime/jit/jit_namer.h"
#include "user/runtime/stack.h"

/* A JVM has some tens of thousands of addresses in its samples. Each takes about 150 bytes here. */
#define MAX_LATE_FRAMES 500000

/* The owner sets the first, and zeroes the rest. */
struct late_names {
	size_t max_frames;

	struct interner keys;
	VECTOR(struct jit_frame) frames; /* by the key's id; without a process once it is settled */
	byte_vector may_vouch;		 /* from jit_name_vouches() */
	struct profile *names;		 /* a location for each, which is blank if it has no name */
	size_t asked;			 /* the frames that the slice in hand has locations for */
	uint64_t asked_at;		 /* CLOCK_REALTIME */
};

void late_names_deinit(struct late_names *late);

/* Adds the frames that still wait to a slice's @profile, and to what @namer is asked. */
int late_names_ask(struct late_names *late, struct jit_namer *namer, struct profile *profile);

/* When that slice is named, takes the answers. */
int late_names_take(struct late_names *late, struct profile *profile);

/* Then has the slice's own unnamed frames wait, if they can. @period tells equal ones apart. */
int late_names_defer(struct late_names *late, struct profile *profile, struct jit_frame frame,
		     uint64_t period);

/*
 * Replaces the numbers in @profile, and adds the frames whose names vouch for them to @vouched.
 * Returns how many frames have got a name, or -ENOMEM.
 */
int late_names_apply(const struct late_names *late, struct profile *profile,
		     location_list *vouched);
