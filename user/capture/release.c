// SPDX-License-Identifier: BSD-2-Clause
#include "user/capture/release.h"

#include "user/capture/memory.h"

static bool still_uses(void *processes, uint32_t id, const struct file_user *user)
{
	return processes && processes_file_at(processes, user->pid, user->address) == id;
}

static bool is_pinned(void *files, uint32_t id)
{
	return files_is_pinned(files, id);
}

void release_unpin(struct snapshot_tools *tools, struct sampler *sampler, int slice, bool all)
{
	processes_sweep(tools->processes);
	if (files_unpin(tools->files, slice, still_uses, all ? NULL : tools->processes))
		sampler_filter_files(sampler, is_pinned, tools->files);
}

void release_keep_sample(struct files *files, const struct raw_sample *sample)
{
	for (size_t i = 0; i < sample->user_depth; i++)
		files_need(files, frame_file(sample->user_frames[i]), sample->slice);
}

void release_keep_slice(struct files *files, const struct collector *collector, int slice)
{
	hashmap_for_each(entry, &collector->user_frames)
		files_need(files, frame_file(entry->key), slice);
}

void release_files(struct snapshot_tools *tools, int slice)
{
	vector_for_each(parked, &tools->parked)
		vector_for_each(mapping, &(*parked)->mappings)
			files_need(tools->files, mapping->backing->file, (*parked)->sample.slice);
	if (files_release(tools->files, slice) && tools->reader)
		row_reader_let_go(tools->reader);
	memory_give_back();
}
