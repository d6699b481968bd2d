/* SPDX-License-Identifier: BSD-2-Clause */
/* All the runtimes of one capture. runtime.h says what each step is for, and how it fails. */
#pragma once

#include "user/runtime/runtime.h"

#define RUNTIMES 4

/* A zeroed one can be deinited. */
struct runtimes {
	struct runtime_tools tools;
	void *selves[RUNTIMES];
};

struct findings {
	struct finding each[RUNTIMES];
};

/* The runtimes' frames in one slice. A zeroed one is empty. */
struct runtime_slice {
	struct runtime_frames each[RUNTIMES];
};

void runtime_slice_deinit(struct runtime_slice *slice);

/* Deinit them in either case. They must not move. */
int runtimes_init(struct runtimes *runtimes, const struct runtime_tools *tools);
void runtimes_deinit(struct runtimes *runtimes);

void runtimes_inspect(const struct elf_file *elf, struct unwind_data *functions,
		      struct findings *findings);
int runtimes_learn(struct runtimes *runtimes, uint32_t file, const char *path,
		   const struct findings *findings);

int runtimes_sighted(struct runtimes *runtimes, const struct process_record *record);
void runtimes_drained(struct runtimes *runtimes, uint32_t generation);

/* A bit for each enum language that @sample is of. */
unsigned int runtimes_languages(struct runtimes *runtimes, const struct runtime_sample *sample);

/* Fills @stack, whose status the caller has set, for a sample of those @languages. */
int runtimes_weave(struct runtimes *runtimes, const struct runtime_sample *sample,
		   unsigned int languages, struct woven_stack *stack, struct runtime_slice *slice,
		   struct profile *profile);

int runtimes_ask(struct runtimes *runtimes, const struct runtime_slice *slice);
int runtimes_poll(struct runtimes *runtimes);
bool runtimes_are_busy(const struct runtimes *runtimes);
int runtimes_name(struct runtimes *runtimes, const struct runtime_slice *slice);
bool runtimes_want_cut(const struct runtimes *runtimes);
