/* SPDX-License-Identifier: BSD-2-Clause */
/* What the readers of profiles share: their limits, and how they say what is wrong. */
#pragma once

#include <errno.h>

#include "base/text.h"
#include "base/util.h"
#include "user/profile/profile.h"

/* Each is far above any real profile's, and keeps a crafted file from costing much. */
#define MAX_PROFILE_SIZE  (1024 * MIB) /* unpacked */
#define MAX_STACK_DEPTH	  65536	       /* with inlined calls */
#define MAX_TEXT_SIZE	  MIB
#define MAX_SAMPLE_LABELS 256
#define MAX_SAMPLE_TYPES  256

/* Stacks can share a location with many inlined calls, so a tiny file could have billions. */
#define FRAMES_ALWAYS_ALLOWED (1 << 22)
#define MAX_FRAMES_PER_BYTE   32

/*
 * A few bytes of gzip can stand for millions of equal entries: strings, samples, lines of text and
 * so on. Those of a real profile differ, so each takes a byte or more even when packed, and 16 or
 * more on average when not.
 */
#define ENTRIES_ALWAYS_ALLOWED (1 << 22)
#define MAX_ENTRIES_PER_BYTE   2
#define MAX_ENTRIES	       (MAX_PROFILE_SIZE / 16)

/* For a file of @stored bytes, before any unpacking. */
static inline size_t max_entries(size_t stored)
{
	return MIN(ENTRIES_ALWAYS_ALLOWED + stored * MAX_ENTRIES_PER_BYTE, MAX_ENTRIES);
}

/* Where and why, to follow the file's name. A reader reports nothing itself. */
struct read_error {
	char text[256];
	const char *warning; /* set only if the file was read, but could mean something else too */
};

/* Some are binary and some are text, and they get the same advice. */
#define OLD_FORMAT \
	"one of pprof's old formats; convert it with go tool pprof -proto -output=NEW.pb.gz FILE"

/* Yields -EBADMSG. */
#define read_failure(error, ...) \
	(snprintf((error)->text, sizeof((error)->text), __VA_ARGS__), -EBADMSG)
