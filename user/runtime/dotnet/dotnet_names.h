/* SPDX-License-Identifier: BSD-2-Clause */
#pragma once

#include "user/runtime/runtime.h"

#define PDB_ENDING ".pdb"

/* The name() of struct stepper_ops. */
size_t dotnet_name(const struct runtime_facts *facts, const struct process_memory *memory,
		   struct runtime_frame frame,
		   struct language_frame functions[MAX_INLINED_FUNCTIONS]);
