/* SPDX-License-Identifier: BSD-2-Clause */
/* Recognising a file as CPython, stripped or not, and working out how to read that build. */
#pragma once

#include "bpf/runtime/cpython/cpython.h"
#include "user/runtime/runtime.h"

#define CPYTHON_OLDEST 9
#define CPYTHON_NEWEST 15

struct cpython_file {
	enum probe_verdict verdict; /* the rest holds only for PROBE_READABLE */
	struct cpython_build build;
	struct file_range loop[2]; /* and the part of it that the compiler has moved away */
};

/* Fills a zeroed @file. */
void cpython_file_inspect(const struct elf_file *elf, struct unwind_data *functions,
			  struct cpython_file *file);

/* For the extension module of greenlet 2 or later: the function in which each greenlet begins. */
struct file_range cpython_find_greenlet_entry(const struct elf_file *elf);
