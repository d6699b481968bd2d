/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* PHP's objects, and what user space tells the BPF programs about one build. */
#pragma once

#include <stdint.h>

/* Apache may have PHP as a module. */
#define PHP_PROGRAMS "@(php|apache2|httpd)*"

/* A zend_execute_data. */
struct php_frame {
	uint64_t opline, call, return_value, function, object;
	uint32_t flags, argument_count;
	uint64_t caller;
};

/* The first byte of a function. */
enum php_function_type {
	PHP_INTERNAL = 1,
	PHP_USER = 2,
	PHP_EVAL = 4,
};

/* The kind of a code record with no name: how the code was started, by PHP's own numbers. */
enum php_start {
	PHP_BY_EVAL = 1,
	PHP_BY_INCLUDE = 2,
	PHP_BY_INCLUDE_ONCE = 4,
	PHP_BY_REQUIRE = 8,
	PHP_BY_REQUIRE_ONCE = 16,
	PHP_BY_ENGINE, /* which has no number there */
};

/* Offsets of fields. A function's first line follows its file. */
struct php_layout {
	uint16_t globals_frame;
	uint16_t function_opline_count, function_oplines, function_file;
};

struct php_build {
	int64_t globals; /* the distance in memory from the interpreter's loop */
	struct php_layout layout;
};

/* zend_execute(), zend_call_function() and zend_generator_resume(). */
#define PHP_LOOP_CALLERS 3

/* For one process, so these are addresses. */
struct php_jit {
	uint64_t in_loop; /* of an instruction at which the loop has its whole frame */

	/* There, the loop's return address is this far above that register. */
	uint64_t base_register;
	int64_t return_offset;

	struct {
		uint64_t start, size;
	} callers[PHP_LOOP_CALLERS];
};
