// SPDX-License-Identifier: BSD-2-Clause
#include "user/process/files_copies.h"

#include <errno.h>

#include "user/process/files_state.h"

void files_allow_copies(struct files *files, size_t max_bytes, int epoll)
{
	files->room_for_copies = files->max_copied = max_bytes;
	files->copier.epoll = epoll;
}

static uint32_t take_copy(struct files *files)
{
	struct file *file = files_find(files, files->being_copied);
	int copy = copier_poll(&files->copier);

	if (copy == -EAGAIN)
		return 0;
	files->being_copied = 0;
	file->wants_copy = false;
	if (copy < 0)
		return 0;
	hold_close(file->fd, file->hold);
	file->fd = copy;
	file->is_copy = true;
	files->room_for_copies -= file->key.size;
	files_drop_busy_root(files, file);
	return file->id;
}

static void start_copy(struct files *files)
{
	struct file_ref ref;

	vector_for_each(held, &files->held) {
		struct file *file = *held;

		file->wants_copy &= file->key.size <= files->room_for_copies &&
				    !files_is_stalled(files, file->id);
		if (!file->wants_copy)
			continue;
		files_get(files, file->id, &ref);
		copier_start(&files->copier, &ref);
		files->being_copied = file->id;
		return;
	}
	files->may_want_copies = false;
}

uint32_t files_poll_copies(struct files *files)
{
	uint32_t replaced = files->being_copied ? take_copy(files) : 0;

	if (!files->being_copied && files->may_want_copies)
		start_copy(files);
	return replaced;
}
