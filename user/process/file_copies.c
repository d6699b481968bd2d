// SPDX-License-Identifier: BSD-2-Clause
#include "user/process/file_copies.h"

#include "base/clock.h"
#include "user/process/held_files.h"

/* A file that is still in use after this long is a service's, and its mount is likely to stay. */
#define SERVICE_AGE (30 * NSEC_PER_SEC)

void files_allow_copies(struct files *files, size_t max_bytes, int epoll)
{
	files->max_copied = max_bytes;
	files->copier = (struct worker_pool){ .type = &copier_type, .epoll = epoll };
}

static void take_copies(struct files *files, struct file *file)
{
	struct copy copy;

	if (!copier_take(&files->copier, &copy, &file->debug_copy))
		return;
	if (copy.extent)
		file->copy = copy;
	files->being_copied = NULL;
	files->copied += copy.bytes + file->debug_copy.bytes;
	files->open += !!copy.extent + !!file->debug_copy.extent;
	file->wants_copy = false;
}

static void drop_copies_of_services(struct files *files)
{
	uint64_t now = clock_ns(CLOCK_MONOTONIC);

	vector_for_each(held, &files->held)
		if (copies_are_crowded(files) && !(*held)->is_idle && !(*held)->wants_copy &&
		    now - (*held)->copy_asked > SERVICE_AGE)
			held_drop_copies(files, *held);
}

static void start_copy(struct files *files, struct file *file)
{
	if (file->is_of_new_process)
		drop_copies_of_services(files);

	struct copy_request request = { .is_debug_file_only =
						file->hold != HOLD_BUSY || file->copy.extent,
					.room = held_room_for_copies(files, file) };

	file->wants_copy = request.room && !files_is_stalled(files, file->id);
	if (!file->wants_copy)
		return;
	files_get(files, file->id, &request.file);
	copier_start(&files->copier, &request);
	files->being_copied = file;
}

void files_poll_copies(struct files *files)
{
	if (files->being_copied)
		take_copies(files, files->being_copied);
	if (!files->may_want_copies)
		return;
	vector_for_each(held, &files->held)
		if (!files->being_copied && (*held)->wants_copy)
			start_copy(files, *held);
	files->may_want_copies = files->being_copied;
}

uint32_t files_close_busy(struct files *files, bool (*awaits_table)(void *context, uint32_t id),
			  void *context)
{
	bool is_any_left = false;

	if (!files->may_keep_mounts_busy)
		return 0;
	vector_for_each(held, &files->held) {
		struct file *file = *held;

		if (file->fd < 0 || file->hold != HOLD_BUSY)
			continue;
		is_any_left = true;
		if (file->wants_copy ||
		    (file->copy.extent < COPY_CODE && awaits_table(context, file->id)))
			continue;
		held_close_original(files, file);
		return file->id;
	}
	files->may_keep_mounts_busy = is_any_left;
	return 0;
}
