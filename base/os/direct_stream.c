// SPDX-License-Identifier: BSD-2-Clause
#include "base/os/direct_stream.h"

#include <errno.h>
#include <limits.h>
#include <poll.h>
#include <signal.h>

#include "base/util.h"

#define STALL_TIMEOUT_MS 2000

struct sink {
	int fd;
	int error; /* the first, so that nothing is written after a gap */
};

static bool is_asked_to_stop(void)
{
	sigset_t pending;

	return !sigpending(&pending) &&
	       (sigismember(&pending, SIGINT) || sigismember(&pending, SIGTERM) ||
		sigismember(&pending, SIGHUP));
}

/* A pipe that has any room has room for PIPE_BUF bytes. */
static ssize_t write_some(int fd, const char *data, size_t size)
{
	if (poll(&(struct pollfd){ .fd = fd, .events = POLLOUT }, 1, STALL_TIMEOUT_MS) == 0)
		return is_asked_to_stop() ? -EINTR : 0;

	ssize_t length = write(fd, data, MIN(size, PIPE_BUF));

	if (length >= 0)
		return length;
	return errno == EAGAIN || errno == EINTR ? 0 : -errno;
}

static ssize_t write_all(void *context, const char *data, size_t size)
{
	struct sink *sink = context;

	for (size_t done = 0; !sink->error;) {
		if (done == size)
			return (ssize_t)size;

		ssize_t length = write_some(sink->fd, data + done, size - done);

		sink->error = (int)MAX(-length, 0);
		done += MAX(length, 0);
	}
	errno = sink->error;
	return 0;
}

static int finish(void *sink)
{
	free(sink);
	return 0;
}

FILE *direct_stream_open(int fd)
{
	cookie_io_functions_t functions = { .write = write_all, .close = finish };
	struct sink *sink = malloc(sizeof(*sink));

	if (!sink)
		return NULL;
	*sink = (struct sink){ .fd = fd };

	FILE *stream = fopencookie(sink, "w", functions);

	if (!stream)
		free(sink);
	return stream;
}
