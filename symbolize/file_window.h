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
	uint64_t size;	  /* nothing past this is read, so that a fast writer cannot keep us */
	bool reads_ahead; /* for going through it in order; a header is still read alone */
	uint64_t offset;
	size_t filled;
	uint8_t bytes[FILE_WINDOW_SIZE];
};

/* The @size bytes at @offset, or fewer at the end or past FILE_WINDOW_SIZE, until the next call. */
struct cursor file_window_at(struct file_window *file, uint64_t offset, uint64_t size);
