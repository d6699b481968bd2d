/* SPDX-License-Identifier: BSD-2-Clause */
/* Whether a script is alive, and which line a position in it is on. */
#pragma once

#include "user/runtime/v8/v8_heap.h"

/* A dead script can look intact, while what it points to has been given to other objects. */
bool v8_script_is_alive(struct v8_heap *heap, uint64_t script);

/* @position counts UTF-16 code units. Returns 0 if the source cannot be read. */
int64_t v8_script_line(struct v8_heap *heap, uint64_t script, uint32_t position);
