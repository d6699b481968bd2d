/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * The files that belong to a runtime, such as a Python interpreter. The kernel is told of those
 * that are interpreters. If there are too many, the one that has gone unused longest is forgotten.
 */
#pragma once

#include "user/runtime/registry.h"
#include "user/runtime/runtime_kernel.h"

/* What the runtimes have made of a file. It is zeroed if none of them knows it. */
struct runtime_probe {
	uint32_t runtime;
	struct file_probe probe;
};

struct runtime_file {
	uint32_t id, runtime;
	struct file_probe probe;
	uint64_t last_use;
	unsigned int failures; /* stacks in its loop that had no interpreted frame */
	bool has_worked;
	char path[];
};

/* A zeroed table is empty. */
struct runtime_files {
	const struct runtime_kernel *kernel;
	struct hashmap by_id;
	uint64_t uses;
};

void runtime_files_deinit(struct runtime_files *files);

/* In a worker: has each runtime look at the file. @probe must be zeroed. */
void runtime_files_probe(const struct elf_file *elf, struct unwind_data *functions,
			 struct runtime_probe *probe);

/* In that worker too: the function in which some runtime's fibers begin, or an empty range. */
struct file_range runtime_files_fiber_entry(const struct elf_file *elf);

/* Likewise, adds the file's junctions to @junctions, which comes zeroed. */
void runtime_files_junctions(const struct elf_file *elf, struct unwind_data *functions,
			     struct junctions *junctions);

/* Takes that worker's result, which may be repeated. Returns 0 or -ENOMEM. */
int runtime_files_add(struct runtime_files *files, uint32_t id, const char *path,
		      const struct runtime_probe *probe);

/* Returns NULL if the file is no runtime's, or has been given up. It lasts until the next add. */
struct runtime_file *runtime_files_find(struct runtime_files *files, uint32_t id);

/* Notes a walk of an interpreter that found no frame. One that never finds any is given up. */
void runtime_files_note_failure(struct runtime_files *files, struct runtime_file *file);

/* These warn that the file at @path gets only native frames, unless that has been said. */
void runtime_files_warn(uint32_t runtime, const char *path, enum probe_verdict verdict);
void runtime_files_warn_denied(uint32_t runtime, const char *path);

/* Whether @frame is in the loop of an interpreter. */
static inline bool frame_is_in_loop(const struct frame *frame)
{
	const struct runtime_file *file = frame->kind == FRAME_KIND_FILE ? frame->file : NULL;
	const struct file_range *loop = file ? file->probe.loop : NULL;

	return loop && (frame_offset(frame->code) - loop[0].offset < loop[0].size ||
			frame_offset(frame->code) - loop[1].offset < loop[1].size);
}
