/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * The processes that run JIT code. A process's files keep their file systems in use, so they are
 * held only from its first such sample until its frames have been named. The BPF program tells of
 * it again in each generation. What has been read of its files is kept for longer.
 */
#pragma once

#include "symbolize/jit_map.h"
#include "user/runtime/jit/jit_copies.h"
#include "user/runtime/jit/map_growth.h"

struct jit_process {
	uint64_t id;
	uint32_t pid;
	struct jit_author author;
	struct jit_files files;
	struct jit_index indexes[JIT_SOURCES];
	map_growth growth;
	bool is_given_up;
	bool may_vouch; /* its names show that its code keeps frame pointers */

	bool is_held;
	uint64_t last_found; /* when its files were looked for */
	size_t blank_frames; /* in all slices; the owner counts them */
	bool is_expected;    /* in the counts of ->generation, which have yet to be drained */
	uint32_t generation;
};

struct jit_processes {
	struct jit_holder holder;
	struct jit_copier copier;
	struct hashmap by_id;
	uint64_t last_checked, last_released, last_drained;
	bool wants_cut; /* so that the files of one that has ended can be released */
};

void jit_processes_init(struct jit_processes *table, struct processes *processes);
void jit_processes_deinit(struct jit_processes *table);

/*
 * Sets *@process, to NULL if there are too many or it is out of our sight. Its files are looked
 * for if they are not held, or if @look_again. Returns 0 or -ENOMEM.
 */
int jit_processes_hold(struct jit_processes *table, const struct process_facts *facts,
		       bool look_again, struct jit_process **process);

void jit_processes_drained(struct jit_processes *table, uint32_t generation);

/*
 * Notes when processes end, since a map that is written later is another process's. It also follows
 * the growth of their maps, and keeps the copies of their files fresh. Call it often.
 */
void jit_processes_watch(struct jit_processes *table);

/* Releases the files that no frame needs, and forgets those that have ended or long been idle. */
void jit_processes_release(struct jit_processes *table);
