/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Letting go of files. A file whose id the kernel has is pinned for as long as one chosen process
 * has it mapped. After that the kernel forgets it at a cut, and we release it when that slice is
 * named. If it is still in use, its next sample is a snapshot, which finds it again.
 *
 * A file that is in a job's way (files_find_unwanted()) cannot wait for the cut:
 *
 *	1. the kernel forgets it, and a drain brings in the last of its frames
 *	2. the snapshots that are pending with it are finished
 *	3. its frames, and no others, are named into the cache, where their slices find them later
 *	4. it is closed, here and in the workers
 *
 * A compiler that is neither deleted nor on a mount that may go is never in the way, so a build
 * pays nothing for this.
 */
#pragma once

#include "user/capture/collect/collector.h"
#include "user/capture/source/sampler.h"
#include "user/capture/unwinding/snapshot.h"

struct capture;

/* Takes the steps above, as far as they go without waiting. */
int release_poll(struct capture *capture);

/* Just before the drain that ends @slice. With @all, as when paused, no file stays pinned. */
void release_unpin(struct snapshot_tools *tools, struct sampler *sampler, int slice, bool all);

/* These keep the files of a sample, and of all that @collector has, until the slice is named. */
void release_keep_sample(struct files *files, const struct raw_sample *sample);
void release_keep_slice(struct files *files, const struct collector *collector, int slice);

/* When @slice has been named. */
void release_files(struct snapshot_tools *tools, int slice);
