/* SPDX-License-Identifier: BSD-2-Clause */
/* Small macros, and scope guards that release a variable when it goes out of scope. */
#pragma once

#include <errno.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/param.h>
#include <unistd.h>

#define ARRAY_SIZE(array) (sizeof(array) / sizeof((array)[0]))

#define KIB ((size_t)1024)
#define MIB (1024 * KIB)

/* For qsort() and bsearch(): negative, zero or positive, without overflow. */
#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))

#define CLEANUP(function) __attribute__((cleanup(function)))
#define AUTO_FREE	  CLEANUP(cleanup_free)
#define AUTO_CLOSE	  CLEANUP(cleanup_close)
#define AUTO_FCLOSE	  CLEANUP(cleanup_fclose)

/* Takes a pointer away from its scope guard. */
#define TAKE(pointer)                           \
	({                                      \
		__auto_type taken_ = (pointer); \
		(pointer) = NULL;               \
		taken_;                         \
	})

static inline int take_fd(int *fd)
{
	int taken = *fd;

	*fd = -1;
	return taken;
}

static inline void cleanup_free(void *pointer)
{
	free(*(void **)pointer);
}

static inline void cleanup_close(const int *fd)
{
	if (*fd >= 0)
		close(*fd);
}

static inline void cleanup_fclose(FILE **file)
{
	if (*file)
		fclose(*file);
}

/* For a stream that has just been written to: 0, or the negative errno with which that failed. */
static inline int stream_error(FILE *stream)
{
	return ferror(stream) ? -(errno ?: EIO) : 0;
}

static inline uint64_t magnitude(int64_t value)
{
	return value < 0 ? -(uint64_t)value : (uint64_t)value;
}

static inline double percent(uint64_t part, uint64_t total)
{
	return total ? 100.0 * (double)part / (double)total : 0;
}
