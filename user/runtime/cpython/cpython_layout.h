/* SPDX-License-Identifier: BSD-2-Clause */
/* Where each version of CPython keeps the fields that are read. Tests check it against headers. */
#pragma once

#include <stdbool.h>

#include "bpf/runtime/cpython/cpython.h"

/* Returns false for a version that is not in the table, as those from 3.13 on are not. */
bool cpython_fixed_layout(uint32_t minor, struct cpython_layout *layout);

/* At least as many as are used of any version's _Py_DebugOffsets. */
#define CPYTHON_DEBUG_WORDS 96

/* From the _Py_DebugOffsets that _PyRuntime starts with. Returns false if it cannot be read so. */
bool cpython_described_layout(uint32_t minor, const uint64_t words[CPYTHON_DEBUG_WORDS],
			      struct cpython_layout *layout);
