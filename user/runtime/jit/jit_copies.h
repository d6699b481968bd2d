/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Copies of the perf maps and jitdumps that cannot be held without keeping a mount busy. A JIT
 * keeps adding to these files, so they are copied again when they have changed. A copy is read only
 * if the original has gone. If it is known to lack the original's end, which may have replaced any
 * of its entries, it names no sample from after that end was written.
 */
#pragma once

#include "base/os/worker_pool.h"
#include "user/runtime/jit/jit_files.h"

struct jit_copier {
	struct worker_pool pool;
	struct jit_files *files; /* that are being copied, or NULL */
	uint64_t began;		 /* when, by kernel_clock_ns() */
	uint64_t bytes;		 /* in all copies */
};

void jit_copier_init(struct jit_copier *copier);
void jit_copier_deinit(struct jit_copier *copier);

/* Looks at the files of the live process @pid, and starts to copy those that need it if it can. */
void jit_copier_refresh(struct jit_copier *copier, struct jit_files *files, uint32_t pid,
			const struct jit_author *author);

/* The latest time of a jitdump, or the largest size of a map, that its copy is good for. */
uint64_t jit_copy_good_until(const struct jit_files *files, enum jit_source source);

/* Takes in the copies that have been made. */
void jit_copier_poll(struct jit_copier *copier);

/* Call this before the files are released. */
void jit_copier_drop(struct jit_copier *copier, struct jit_files *files);
