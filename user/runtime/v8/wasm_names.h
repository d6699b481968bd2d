/* SPDX-License-Identifier: BSD-2-Clause */
/* Reads the name section of a WebAssembly module that lies in a process's memory. */
#pragma once

#include "user/runtime/runtime.h"

struct wasm_file {
	const struct process_memory *memory;
	uint64_t address, size;

	/* The worker keeps where the names are. This tells modules apart that share an address. */
	uint64_t salt;
};

/* Whether it begins as a module does. */
bool wasm_file_is_one(const struct wasm_file *file);

/* A function that has no name is named by its index, as in a backtrace. */
void wasm_file_describe(const struct wasm_file *file, uint32_t index,
			struct language_frame *function);
