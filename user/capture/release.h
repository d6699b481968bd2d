/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Decides when a capture closes the files that it holds (user/process/files.h).
 *
 * A file whose id the BPF program has is pinned for as long as one chosen process maps it. At the
 * end of the slice in which that process ends, the id is removed from the BPF map. The file is
 * released once that slice has been named. If it is still in use, its next sample comes as a
 * snapshot, which adds it again.
 *
 * A file that is in a job's way (unwanted_files.h) cannot wait for the end of the slice:
 *
 *	1. Its id is removed from the BPF map, and a drain brings in its last frames.
 *	2. The pending snapshots that involve it are finished.
 *	3. Its frames are named into the cache, where their slices find them later.
 *	4. It is closed, here and in the workers.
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

/* Call this just before the drain that ends @slice. @all unpins every file, as a pause needs. */
void release_unpin(struct snapshot_tools *tools, struct sampler *sampler, int slice, bool all);

/* These keep the files of a sample, and of all that @collector has, until the slice is named. */
void release_keep_sample(struct files *files, const struct raw_sample *sample);
void release_keep_slice(struct files *files, const struct collector *collector, int slice);

/* Call this when @slice has been named. */
void release_files(struct snapshot_tools *tools, int slice);
