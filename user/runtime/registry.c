// SPDX-License-Identifier: BSD-2-Clause
#include "user/runtime/registry.h"

/* The tests build a stacktap with one more. */
#ifndef TEST_RUNTIMES
#define TEST_RUNTIMES(X)
#endif

/*
 * X(NAME) stands for NAME_runtime, in user/runtime/NAME/, or in the folder of the runtime before it
 * if it is that one's guest or its JIT. A file goes to the first that knows it.
 */
#define RUNTIMES(X) \
	X(cpython)  \
	X(php)      \
	X(php_jit)  \
	X(ruby)     \
	X(yjit)     \
	X(perl)     \
	X(v8)       \
	X(wasm)     \
	X(hotspot)  \
	X(jit)      \
	TEST_RUNTIMES(X)

#define DECLARE(name) extern const struct runtime name##_runtime;
#define LIST(name)    &name##_runtime,

RUNTIMES(DECLARE)

const struct runtime *const registry[MAX_RUNTIMES + 2] = { NULL, RUNTIMES(LIST) NULL };

const char *language_name(uint32_t number)
{
	if (number == LANGUAGE_NATIVE)
		return "native";
	return registry[number] ? registry[number]->language : NULL;
}
