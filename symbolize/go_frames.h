/* SPDX-License-Identifier: BSD-2-Clause */
/* Names, lines and inlined calls from the tables that every Go program keeps, stripped or not. */
#pragma once

#include <stdbool.h>

#include "base/elf/elf_file.h"
#include "symbolize/source_frame.h"

/*
 * Calls @found once for each of the sorted @addresses that is in Go code, which in any other file
 * is none. Without @with_source it gets one frame, with only a name. Returns 0, -ENOMEM, or
 * whatever @found stopped with.
 */
int go_frames(const struct elf_file *elf, bool with_source, const struct code_address *addresses,
	      size_t count, source_frames_fn *found, void *context);
