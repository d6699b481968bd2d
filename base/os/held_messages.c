// SPDX-License-Identifier: BSD-2-Clause
#include "base/os/held_messages.h"

#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>

#include "base/util.h"

void held_messages_begin(struct held_messages *held)
{
	AUTO_CLOSE int real = isatty(STDERR_FILENO) ? fcntl(STDERR_FILENO, F_DUPFD_CLOEXEC, 0) : -1;
	AUTO_CLOSE int store = memfd_create("messages", MFD_CLOEXEC);

	*held = (struct held_messages){ .holding = real >= 0 && dup2(store, STDERR_FILENO) >= 0 };
	if (!held->holding)
		return;
	held->real_stderr = take_fd(&real);
	held->store = take_fd(&store);
}

const char *held_messages_last(struct held_messages *held)
{
	off_t end = held->holding ? lseek(STDERR_FILENO, 0, SEEK_CUR) : 0;
	off_t length = MIN(end, (off_t)sizeof(held->last));

	if (length <= 0 || pread(STDERR_FILENO, held->last, length, end - length) != length)
		return "";
	held->last[length - 1] = '\0';

	const char *newline = strrchr(held->last, '\n');

	return newline ? newline + 1 : held->last;
}

void held_messages_end(struct held_messages *held)
{
	char block[4096];

	if (!held->holding)
		return;
	dup2(held->real_stderr, STDERR_FILENO);
	close(held->real_stderr);

	/* This goes through the guarded stream, which gives up on a stopped terminal. */
	for (ssize_t at = 0, size; (size = pread(held->store, block, sizeof(block), at)) > 0;
	     at += size)
		fwrite(block, size, 1, stderr);
	close(held->store);
	held->holding = false;
}
