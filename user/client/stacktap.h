/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * libstacktap lets a program tell the profiler what it is doing. Link with -lstacktap.
 *
 * Each call returns 0, or a negative errno and changes nothing:
 *   -EINVAL  a null string, an unknown scope, or a key that is empty, is not UTF-8 or holds a
 *            control character
 *   -E2BIG   a string longer than its limit
 *   -ENOSPC  no room for another label or key
 * Strings are copied. Any thread may make any call, but not from a signal handler.
 */
#ifndef STACKTAP_H
#define STACKTAP_H

#include <stdint.h>

/* Lengths are in bytes, without the NUL. */
#define STACKTAP_KEY_MAX      63
#define STACKTAP_VALUE_MAX    255
#define STACKTAP_NAME_MAX     255 /* of a mark, and of a prefix */
#define STACKTAP_METADATA_MAX 1023

/*
 * The most labels that a thread can have at once, and the most bytes in their values together. The
 * process's own labels have the same limits.
 */
#define STACKTAP_LABELS_MAX	 16
#define STACKTAP_LABEL_BYTES_MAX 580

/* Distinct keys that a process can give to stacktap_label_set() in its life. */
#define STACKTAP_KEYS_MAX 128

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

enum stacktap_scope {
	STACKTAP_THREAD,
	STACKTAP_PROCESS
};

/*
 * Labels the samples of the calling thread, or of all threads, from now on. A thread's label wins
 * over the process's. A new thread has none of its own; the child of a fork() keeps both kinds.
 */
int stacktap_label_set(enum stacktap_scope scope, const char *key, const char *value);

/* Clearing a label that is not set succeeds. */
int stacktap_label_clear(enum stacktap_scope scope, const char *key);

/*
 * The remaining calls send events, which stacktap receives only with --timeline or --marks. While
 * nothing receives them, all but stacktap_mark_prefix() return 0 at once, whatever their arguments.
 * Otherwise a mark with no name, or a range that ends before it begins, gives -EINVAL.
 */

/* Labels samples already taken between two readings of CLOCK_MONOTONIC. */
int stacktap_label_past(enum stacktap_scope scope, uint64_t from_ns, uint64_t to_ns,
			const char *key, const char *value);

/* Attaches a fact to the whole profile. */
int stacktap_profile_note(const char *key, const char *value);

/* Names this moment. @metadata is free text, and may be NULL. */
int stacktap_mark(const char *name, const char *metadata);

/* Sets a prefix for the names of the calling thread's marks. NULL clears it. */
int stacktap_mark_prefix(const char *prefix);

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif

#endif
