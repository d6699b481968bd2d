/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Ruby's objects, and what user space tells the BPF programs about one build. */
#pragma once

#include "bpf/shared/tls.h"

/* The start of an execution context, which is a thread's or a fiber's. Its frames grow down. */
struct ruby_context {
	uint64_t stack, stack_words, frame;
};

#define RUBY_MAX_STACK_WORDS (UINT64_C(1) << 32)

static inline uint64_t ruby_stack_end(const struct ruby_context *context)
{
	return context->stack + context->stack_words * sizeof(uint64_t);
}

/* Whether @frame is the place of a frame in that context. */
static inline bool ruby_has_frame(const struct ruby_context *context, uint64_t frame)
{
	return context->stack && context->stack_words < RUBY_MAX_STACK_WORDS &&
	       frame > context->stack && frame < ruby_stack_end(context);
}

/* The kind of a code record. */
enum ruby_method_kind {
	RUBY_OF_INSTANCES,
	RUBY_OF_CLASS,
};

/* Offsets of fields, and other numbers. */
struct ruby_layout {
	uint16_t version; /* 304 for 3.4 */
	uint16_t frame_size, thread_context;
	uint16_t body_lines; /* their count is 16 bytes further on, and their index 24 */
	uint16_t body_parent, singleton_flag;
	uint16_t class_name, class_attached; /* since 3.3; before it both are instance variables */
};

/* Addresses count from the interpreter's loop. */
struct ruby_build {
	/* One of these thread-local words points to the thread's context. */
	struct tls_access locals;
	uint32_t local_words;

	uint32_t vm_is_in_table; /* ->vm is an entry of the global offset table */
	int64_t vm, symbols;

	int64_t class_name_id; /* before 3.3, the variable with the id of "__classpath__" */
	uint32_t vm_shapes;    /* an offset, in 3.2 */
	struct ruby_layout layout;
};
