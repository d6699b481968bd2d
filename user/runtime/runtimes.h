/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * All the runtimes of one capture, which goes through here and knows none of them by name.
 * runtime.h says what each step is for. Functions that return int give 0 or -ENOMEM unless they say
 * otherwise.
 */
#pragma once

#include "user/runtime/frame_names.h"

/* A zeroed one can be deinited, and can take samples that have only native frames. */
struct runtimes {
	struct runtime_kernel kernel;
	struct runtime_files files;
	struct runtime_processes processes;
	struct frame_names names;

	uint32_t namer_runtime;
	const struct namer_ops *namer; /* NULL until it has been created */
	void *namer_self;
};

/* Deinit them in either case. They must not move. Failures other than -ENOMEM are reported. */
int runtimes_init(struct runtimes *runtimes, const struct runtime_kernel *kernel,
		  const struct namer_setup *setup);
void runtimes_deinit(struct runtimes *runtimes);

/* For the kernel's records. The table of processes must have been brought to the record's time. */
int runtimes_process_seen(struct runtimes *runtimes, const struct process_record *record);
int runtimes_frame_seen(struct runtimes *runtimes, const struct frame_record *record);

/* Whether a worker may stall unnoticed, unless there is a poll soon. */
bool runtimes_need_watching(const struct runtimes *runtimes);

/* All samples of that generation have been merged. */
void runtimes_drained(struct runtimes *runtimes, uint32_t generation);

/* The locations that the runtimes have in one slice. A zeroed one can be deinited. */
struct runtime_slice {
	struct frame_table interpreted, stepped, generated;
};

struct runtime_slice runtime_slice_of(struct profile *profile);
void runtime_slice_deinit(struct runtime_slice *slice);

/* Fills @stack with the frames of @sample's walk. Returns a bit for each language that it is of. */
unsigned int runtimes_read_stack(struct runtimes *runtimes, const struct runtime_sample *sample,
				 struct frame_stack *stack);

/*
 * Then leaves only frames in files, locations and gaps in @stack. It may change the status, which
 * the caller has set. Fails as frame_table_locate() does.
 */
int runtimes_merge(struct runtimes *runtimes, const struct runtime_sample *sample,
		   struct frame_stack *stack, struct runtime_slice *slice);

/* Moves the reading of processes along. Returns how many requests have ended, or -ENOMEM. */
int runtimes_read_processes(struct runtimes *runtimes);

/* These name a slice that has been cut, as struct namer_ops describes. */
int runtimes_ask(struct runtimes *runtimes, const struct runtime_slice *slice);
int runtimes_poll(struct runtimes *runtimes);
bool runtimes_are_busy(const struct runtimes *runtimes);
int runtimes_name(struct runtimes *runtimes, const struct runtime_slice *slice,
		  location_list *vouched);
int runtimes_name_late(const struct runtimes *runtimes, struct profile *profile,
		       location_list *vouched);
bool runtimes_want_cut(const struct runtimes *runtimes);
