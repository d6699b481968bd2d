/* SPDX-License-Identifier: BSD-2-Clause */
/* Names, lines and inlined calls from the tables that every Go program keeps, stripped or not. */
#pragma once

#include "base/elf/elf_file.h"
#include "symbolize/source_frame.h"

/*
 * Calls @found once for each of the sorted @addresses that is in Go code. Returns 0, -ENOMEM, or
 * the result with which @found stopped it. A file without Go's tables gives no calls.
 */
int go_frames(const struct elf_file *elf, const struct code_address *addresses, size_t count,
	      source_frames_fn *found, void *context);
