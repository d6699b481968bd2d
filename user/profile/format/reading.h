/* SPDX-License-Identifier: BSD-2-Clause */
/* The limits and the error type that all readers share. */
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
 * A few bytes of gzip can unpack to millions of equal entries, such as strings, samples or lines.
 * The entries of a real profile differ, so each takes at least a byte when packed, and on average
 * at least 16 when unpacked.
 */
#define ENTRIES_ALWAYS_ALLOWED (1 << 22)
#define MAX_ENTRIES_PER_BYTE   2
#define MAX_ENTRIES	       (MAX_PROFILE_SIZE / 16)

/* For a file of @stored bytes, before any unpacking. */
static inline size_t max_entries(size_t stored)
{
	return MIN(ENTRIES_ALWAYS_ALLOWED + stored * MAX_ENTRIES_PER_BYTE, MAX_ENTRIES);
}

/*
 * A reader logs nothing. The caller prints ->text, which says where and why, after the file's name.
 */
struct read_error {
	char text[256];
	const char *warning; /* set if the file was read, but is ambiguous */
};

/* The message for pprof's legacy formats, both the binary and the text ones. */
#define OLD_FORMAT \
	"one of pprof's old formats; convert it with go tool pprof -proto -output=NEW.pb.gz FILE"

/* Formats @error's text, and evaluates to -EBADMSG. */
#define read_failure(error, ...) \
	(snprintf((error)->text, sizeof((error)->text), __VA_ARGS__), -EBADMSG)
