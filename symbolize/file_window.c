// SPDX-License-Identifier: BSD-2-Clause
#include "symbolize/file_window.h"

#include "base/util.h"

static void refill(struct file_window *file, uint64_t offset, size_t size)
{
	ssize_t length = pread(file->fd, file->bytes, size, (off_t)offset);

	file->offset = offset;
	file->filled = MAX(length, 0);
}

struct cursor file_window_at(struct file_window *file, uint64_t offset, uint64_t size)
{
	if (offset >= file->size)
		return (struct cursor){};

	size_t most = MIN(file->size - offset, FILE_WINDOW_SIZE);

	size = MIN(size, most);
	if (offset < file->offset || offset + size > file->offset + file->filled)
		refill(file, offset, file->reads_ahead && offset ? most : size);

	size_t skipped = offset - file->offset;

	return cursor_over(file->bytes + skipped, MIN(size, file->filled - skipped));
}
