// SPDX-License-Identifier: BSD-2-Clause
#include "user/capture/release.h"

#include "user/capture/capture_state.h"
#include "user/capture/config/memory_budget.h"
#include "user/process/file_copies.h"
#include "user/process/unwanted_files.h"

/*
 * A job can delete programs faster than we can read them. When more files and more bytes than this
 * are waiting, the oldest is closed unread. From half of each, lines are left out to save time.
 */
#define MAX_WASTING_FILES 6
#define MAX_WASTED_BYTES  (64 * MIB)

static bool is_pinned(void *files, uint32_t id)
{
	return files_is_pinned(files, id);
}

void release_unpin(struct snapshot_tools *tools, struct sampler *sampler, int slice, bool all)
{
	processes_sweep(tools->processes);
	if (files_unpin(tools->files, slice, all ? NULL : tools->processes))
		sampler_filter_files(sampler, is_pinned, tools->files);
}

static bool is_pending_with(const struct snapshot_tools *tools, uint32_t file)
{
	vector_for_each(pending, &tools->pending) {
		const struct raw_sample *sample = &(*pending)->sample;

		for (size_t i = 0; i < sample->user_depth; i += frame_words(sample->user_frames[i]))
			if (frame_file(sample->user_frames[i]) == file)
				return true;
		vector_for_each(mapping, &(*pending)->mappings)
			if (mapping->backing->file == file)
				return true;
	}
	return false;
}

/* Whether the deleted files that wait are over this fraction of both limits. */
static bool wastes_over(const unwanted_list *unwanted, size_t divisor)
{
	uint64_t files = 0, bytes = 0;

	vector_for_each(file, unwanted) {
		files += file->wasted > 0;
		bytes += file->wasted;
	}
	return files > MAX_WASTING_FILES / divisor && bytes > MAX_WASTED_BYTES / divisor;
}

static int close_unwanted(struct capture *capture)
{
	struct snapshot_tools *tools = &capture->tools;
	unwanted_list *unwanted = files_unwanted(tools->files);
	bool in_a_hurry = wastes_over(unwanted, 2);

	for (size_t i = 0; i < unwanted->count;) {
		struct unwanted_file *file = &unwanted->items[i];
		int is_done = file->wasted && in_a_hurry && wastes_over(unwanted, 1);

		if (!is_done && !is_pending_with(tools, file->id))
			is_done = naming_name_early(capture->naming, file, &capture->collector,
						    in_a_hurry);
		if (is_done < 0)
			return is_done;
		if (!is_done) {
			i++;
			continue;
		}
		table_builder_close(tools->reader, file->id);
		files_close(tools->files, file->id);
	}
	return 0;
}

static bool awaits_table(void *context, uint32_t file)
{
	const struct snapshot_tools *tools = context;

	vector_for_each(pending, &tools->pending)
		if (frame_file((*pending)->awaited) == file)
			return true;
	return false;
}

int release_poll(struct capture *capture)
{
	struct snapshot_tools *tools = &capture->tools;

	files_poll_copies(tools->files);
	for (uint32_t file; (file = files_close_busy(tools->files, awaits_table, tools));)
		if (tools->reader)
			table_builder_close(tools->reader, file);
	if (!capture->sampler)
		return 0;
	if (!files_find_unwanted(tools->files, capture->slice, tools->processes))
		return close_unwanted(capture);
	sampler_filter_files(capture->sampler, is_pinned, tools->files);
	return drain_counts(capture) ?: close_unwanted(capture);
}

void release_keep_sample(struct files *files, const struct raw_sample *sample)
{
	for (size_t i = 0; i < sample->user_depth; i += frame_words(sample->user_frames[i]))
		files_need(files, frame_file(sample->user_frames[i]), sample->slice);
}

void release_keep_slice(struct files *files, const struct collector *collector, int slice)
{
	hashmap_for_each(entry, &collector->user_frames)
		files_need(files, frame_file(entry->key), slice);
}

void release_files(struct snapshot_tools *tools, int slice)
{
	vector_for_each(pending, &tools->pending) {
		release_keep_sample(tools->files, &(*pending)->sample);
		vector_for_each(mapping, &(*pending)->mappings)
			files_need(tools->files, mapping->backing->file, (*pending)->sample.slice);
	}
	if (files_release(tools->files, slice) && tools->reader)
		table_builder_close_released(tools->reader);
	memory_give_back();
}
