// SPDX-License-Identifier: BSD-2-Clause
#include "user/runtime/registry.h"

#include <fnmatch.h>

#include "base/text.h"

/* The tests build a stacktap with one more. */
#ifndef TEST_RUNTIMES
#define TEST_RUNTIMES(X)
#endif

/*
 * X(NAME) stands for NAME_runtime, in user/runtime/NAME/, or in the folder of the runtime whose
 * guest or JIT it is. A file or a process goes to the first that knows it.
 */
#define RUNTIMES(X)    \
	X(cpython)     \
	X(v8)          \
	X(wasm)        \
	X(hotspot)     \
	X(php)         \
	X(ruby)        \
	X(perl)        \
	X(dotnet)      \
	X(beam)        \
	X(cpython_jit) \
	X(php_jit)     \
	X(yjit)        \
	X(jit)         \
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

uint32_t runtimes_of_program(const char *path)
{
	const char *name = base_name(path);
	uint32_t runtimes = 0;

	name += starts_with(name, "lib") ? strlen("lib") : 0;
	for_each_runtime(number) {
		const char *pattern = registry[number]->programs;

		if (pattern && !fnmatch(pattern, name, FNM_EXTMATCH))
			runtimes |= 1U << number;
	}
	return runtimes;
}

bool has_interpreter(uint32_t runtimes)
{
	for_each_runtime(number)
		if (runtimes >> number & 1 && registry[number]->interpreter)
			return true;
	return false;
}
