/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * What a runtime's steps are written against. Steps are compiled twice: into the runtime's BPF
 * program, where they read the current task, and natively, where a worker or a test gives them a
 * copy of a stack and a process's memory. They must therefore have no loops that the verifier
 * cannot bound, and use only what is declared here and in unwind_step.h.
 *
 * The process can change or forge anything that a step reads. A step checks what it can, and gives
 * up on what looks wrong.
 */
#pragma once

#include "bpf/shared/bounds.h"
#include "bpf/shared/runtime_records.h"
#include "bpf/shared/tls.h"

/*
 * Begins a function that the verifier is to check once, however often a loop calls it. It must test
 * its one pointer for NULL, and takes the memory as a number, which the other two convert.
 */
#ifdef __bpf__
#define RUNTIME_FUNCTION       __attribute__((noinline))
#define runtime_reader(memory) ((void)(memory), UINT64_C(0))
#define runtime_memory(reader) ((void)(reader), (const void *)0)
#else
#define RUNTIME_FUNCTION       static inline
#define runtime_reader(memory) ((uint64_t)(memory))
#define runtime_memory(reader) ((const void *)(reader))
#endif

/*
 * Reads the process's memory outside its stack, for which there is unwind_read(). A failure leaves
 * zeros. Each place that a step is compiled for defines it, and may answer from a cache.
 */
static inline bool runtime_read(const void *memory, void *to, uint64_t size, uint64_t address);

/* Returns 0 if the word cannot be read. */
static inline uint64_t runtime_read_word(const void *memory, uint64_t address)
{
	uint64_t word;

	runtime_read(memory, &word, sizeof(word), address);
	return word;
}

/* The address of a thread-local variable, or 0. @access counts from the interpreter's loop. */
static inline uint64_t runtime_locate_tls(const void *memory, const struct interpreter_place *place,
					  struct tls_access access)
{
	if (access.model > TLS_LOCAL_EXEC)
		access.value = (int64_t)(place->loop + access.value);
	return tls_locate(runtime_read_word, memory, place->thread_pointer, access);
}

/*
 * The steps of an interpreter that keeps a stack of its own are these functions:
 *
 *	interpreter_start()		sets up struct interpreter, the state of a walk
 *	interpreter_try_thread()	says whether a thread's state from an earlier walk fits
 *	interpreter_search()		looks at one more state; false if that fits, or if done
 *	interpreter_step()		reads one frame, and moves on to its caller
 *	interpreter_read_code()		finds the objects that describe a function
 *	interpreter_read_span()		finds the content of one such object
 *
 * A state that fits sets ->thread, ->frame, and ->next_thread to its neighbour. When ->frame has
 * become 0, the search is called again, since a thread can have several states. ->is_fiber is as
 * in struct interpreted_stack.
 *
 * A step leaves a key in its frame's ->code, such as the function's address. Within one walk, equal
 * keys must mean the same function. For a new key, interpreter_read_code() is called at once.
 */

/* The start of an object whose offsets depend on the build. */
union object_fields {
	uint8_t bytes[MAX_OBJECT_SIZE];
	uint32_t ints[MAX_OBJECT_SIZE / 4];
	uint64_t words[MAX_OBJECT_SIZE / 8];
};

#define object_field(object, kind, offset)                           \
	(object)->kind[BOUNDED((offset) / sizeof((object)->kind[0]), \
			       MAX_OBJECT_SIZE / sizeof((object)->kind[0]) - 1)]

static inline bool runtime_read_object(const void *memory, union object_fields *to, uint32_t size,
				       uint64_t address)
{
	return runtime_read(memory, to, BOUNDED(size, MAX_OBJECT_SIZE), address);
}

/* Searches and steps in one walk. A thread far down a list of more than 8,192 is not found. */
#define MAX_INTERPRETER_VISITS (8192 + MAX_INTERPRETED_FRAMES)
