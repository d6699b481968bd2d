/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Reads a file of any size through one buffer. The file may change meanwhile, and a failed read
 * looks like its end. Set ->fd and ->size, and zero the rest.
 */
#pragma once

#include "base/cursor.h"

#define FILE_WINDOW_SIZE ((size_t)64 * 1024)

struct file_window {
	int fd;
	uint64_t size;	  /* reading stops here, even if the file keeps growing */
	bool reads_ahead; /* set it to read in order; a header is still read alone */
	uint64_t offset;
	size_t filled;
	uint8_t bytes[FILE_WINDOW_SIZE];
};

/*
 * Returns the @size bytes at @offset, which last until the next call. There are fewer at the end of
 * the file, and never more than FILE_WINDOW_SIZE.
 */
struct cursor file_window_at(struct file_window *file, uint64_t offset, uint64_t size);
