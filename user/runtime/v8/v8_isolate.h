/* SPDX-License-Identifier: BSD-2-Clause */
/* What an isolate knows about all of its objects. Each function takes any object of the isolate. */
#pragma once

#include "user/runtime/v8/v8_heap.h"

/* Weak pointers, oldest first. The collector clears those of scripts that have died. */
struct v8_scripts {
	uint64_t first; /* the address of the first pointer */
	uint32_t count;
};

/* The list is empty if it cannot be found. */
struct v8_scripts v8_isolate_scripts(struct v8_heap *heap, uint64_t object);

/*
 * Whether no full collection has begun since @time, by kernel_clock_ns(). To tell, the worker notes
 * the isolate's count of them whenever it calls either function.
 */
bool v8_isolate_has_kept(struct v8_heap *heap, uint64_t object, uint64_t time);
