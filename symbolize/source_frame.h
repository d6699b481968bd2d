/* SPDX-License-Identifier: BSD-2-Clause */
/* What debug data says about one address. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* Longer chains of inlined calls lose their innermost end. */
#define MAX_INLINE_DEPTH 128

struct code_address {
	uint64_t address;
	uint64_t function_start; /* from unwind data, else equal to address */
};

struct source_frame {
	const char *name;    /* the linkage name if there is one; NULL if unknown */
	const char *file;    /* NULL if unknown */
	uint32_t line;	     /* of the address or the call; 0 if unknown */
	uint32_t start_line; /* of the function; 0 if unknown */
};

/*
 * Receives the frames at the batch's @index'th address: the inlined ones, innermost first, and then
 * the function that holds the code. They last until it returns. Any result but 0 stops the batch,
 * which returns that result.
 */
typedef int source_frames_fn(void *context, size_t index, const struct source_frame *frames,
			     size_t count);
