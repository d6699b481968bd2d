/* SPDX-License-Identifier: BSD-2-Clause */
/* Reads the objects in which the .NET runtime describes its methods and modules. */
#pragma once

#include <limits.h>

#include "user/runtime/dotnet/pe_image.h"
#include "user/runtime/native_step.h"

#include "bpf/runtime/dotnet/dotnet_code.h"

/*
 * The MethodDesc of @code, or 0. It moves ->index and ->start back to the method's main function.
 */
uint64_t dotnet_method_of(struct dotnet_code *code, const struct process_memory *memory);

/* The module that defines @method, which is not dynamic, and its row in that module's table. */
uint64_t dotnet_module_of(const struct dotnet *clr, const struct process_memory *memory,
			  uint64_t method, uint32_t *row);

/* Returns false if the module has no PE file, as one that the program has built in memory. */
bool dotnet_image_of(const struct dotnet *clr, const struct process_memory *memory, uint64_t module,
		     struct pe_image *image);

/* It is empty if the module was not loaded from a file. */
void dotnet_path_of(const struct dotnet *clr, const struct process_memory *memory, uint64_t module,
		    char path[PATH_MAX]);

/*
 * Fills in the offsets of @clr, by searching @module, which is the core library. False if too
 * early.
 */
bool dotnet_find_offsets(struct dotnet *clr, const struct process_memory *memory, uint64_t module);
