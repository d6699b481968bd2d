/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Maps a place in a method's machine code to one in its IL, the bytecode that it was compiled from.
 */
#pragma once

#include "user/runtime/dotnet/pe_image.h"

/* A method without a map is at its start throughout. */
uint32_t il_offset_in_jit_code(const struct process_memory *memory, unsigned int version,
			       uint64_t header, uint32_t offset);

/* @function is the index of the method's main function. */
uint32_t il_offset_in_image(const struct pe_image *image, unsigned int version, uint32_t function,
			    uint32_t offset);
