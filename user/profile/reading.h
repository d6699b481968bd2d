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
#define FRAMES_ON_TRUST	    (1 << 22)
#define MAX_FRAMES_PER_BYTE 32

/* Where and why, to follow the file's name. A reader reports nothing itself. */
struct read_error {
	char text[256];
};

/* Yields -EBADMSG. */
#define read_failure(error, ...) \
	(snprintf((error)->text, sizeof((error)->text), __VA_ARGS__), -EBADMSG)
