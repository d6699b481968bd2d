/* SPDX-License-Identifier: BSD-2-Clause */
/* Recognising a file as CPython, stripped or not, and working out how to read that build. */
#pragma once

#include "bpf/runtime/cpython/cpython.h"
#include "user/unwind/describe.h"

#define CPYTHON_OLDEST 9
#define CPYTHON_NEWEST 14

enum cpython_verdict {
	CPYTHON_NONE,
	CPYTHON_READABLE,
	CPYTHON_OTHER_VERSION,
	CPYTHON_OTHER_BUILD,
};

struct file_range {
	uint64_t offset, size;
};

struct cpython_file {
	uint32_t verdict; /* the rest holds only for CPYTHON_READABLE */
	uint32_t minor;	  /* of version 3 */
	struct cpython_build build;
	struct file_range loop[2]; /* and the part of it that the compiler has moved away */
};

/* Fills a zeroed @file. */
void cpython_file_inspect(const struct elf_file *elf, struct unwind_data *functions,
			  struct cpython_file *file);
