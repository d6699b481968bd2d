/* SPDX-License-Identifier: BSD-2-Clause */
/* A .NET assembly, which is a PE file, as a process has it in memory. */
#pragma once

#include "user/runtime/process_memory.h"

#define PDB_ID_SIZE 20

struct pe_image {
	const struct process_memory *memory;
	uint64_t base;
	bool is_mapped; /* each section is at its own address, and not where it is in the file */
};

/* These return an address, or 0 if the image has no such part. */
uint64_t pe_image_address(const struct pe_image *image, uint32_t relative);
uint64_t pe_image_metadata(const struct pe_image *image);

/* One of the sections in which a precompiled (ReadyToRun) image describes its code. */
uint64_t pe_image_precompiled(const struct pe_image *image, uint32_t type);

/* The id of the portable PDB that was made with it. Returns false if there was none. */
bool pe_image_pdb_id(const struct pe_image *image, uint8_t id[PDB_ID_SIZE]);
