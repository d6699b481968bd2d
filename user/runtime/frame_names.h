/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * The names of the frames that steppers have stepped.
 *
 * Such a frame is only an id, whose meaning lies in the process's memory. So a worker reads its
 * name as soon as the kernel announces it, long before the counts are drained. An id can be reused,
 * so a name holds for one generation of counts, and is read again in the next.
 *
 * Functions that return int give 0 or -ENOMEM unless they say otherwise.
 */
#pragma once

#include "user/runtime/runtime_processes.h"

/* The owner sets the first field, and zeroes the rest. */
struct frame_names {
	struct runtime_processes *processes;
	uint32_t undrained;		    /* the oldest generation that has yet to be drained */
	struct name_table *current[2];	    /* by the parity of the generation; or NULL */
	VECTOR(struct name_table *) tables; /* those, and older ones that are still in use */
	VECTOR(struct name_entry) unasked;
	VECTOR(struct name_request *) requests;
	size_t due; /* names that a slice is waiting for */
};

void frame_names_deinit(struct frame_names *names);

/* Has the frame's name read, unless that has been done in this generation. */
int frame_names_add(struct frame_names *names, uint32_t generation, struct process_key process,
		    struct runtime_frame frame);

/* Sends the requests for what has been added. The poll of the processes takes the replies. */
int frame_names_ask(struct frame_names *names);

/* Turns each stepped frame of @stack into a location. Fails as frame_table_locate() does. */
int frame_names_locate(struct frame_names *names, const struct runtime_sample *sample,
		       struct frame_stack *stack, struct frame_table *frames);

/* For a slice that has been cut: ->due counts the names that it lacks, until they have come. */
int frame_names_await(struct frame_names *names, const struct frame_table *frames);

/* Names all locations of a slice. Those whose names have not come get [unknown]. */
int frame_names_apply(struct frame_names *names, const struct frame_table *frames);

/* All samples of that generation have been located. */
void frame_names_drained(struct frame_names *names, uint32_t generation);
