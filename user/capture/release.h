/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Letting go of files, slice by slice. A file whose id the kernel has is pinned for as long as one
 * chosen process has it mapped, which keeps its mount busy anyway. After that the kernel forgets it
 * at a cut, and we release it when that slice is named. If it is still in use, its next sample is
 * a snapshot, which finds it again.
 */
#pragma once

#include "user/capture/collector.h"
#include "user/capture/sampler.h"
#include "user/capture/snapshot.h"

/* Just before the drain that ends @slice. With @all, as when paused, no file stays pinned. */
void release_unpin(struct snapshot_tools *tools, struct sampler *sampler, int slice, bool all);

/* These keep the files of a sample, and of all that @collector has, until the slice is named. */
void release_keep_sample(struct files *files, const struct raw_sample *sample);
void release_keep_slice(struct files *files, const struct collector *collector, int slice);

/* When @slice has been named. */
void release_files(struct snapshot_tools *tools, int slice);
