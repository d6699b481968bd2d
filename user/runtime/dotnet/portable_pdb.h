/* SPDX-License-Identifier: BSD-2-Clause */
/* Reads a portable PDB, which has the source lines of an assembly's methods. */
#pragma once

#include "user/runtime/dotnet/pe_image.h"
#include "user/runtime/stack.h"

/*
 * Sets the file and the line of @function to those at @il_offset in the @method of that row, if the
 * PDB has them. Returns false if @fd is not the PDB with that @id.
 */
bool portable_pdb_find(int fd, const uint8_t id[PDB_ID_SIZE], uint32_t method, uint32_t il_offset,
		       struct language_frame *function);
