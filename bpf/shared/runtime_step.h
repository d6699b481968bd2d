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
 * become 0, the search is called again, since a thread can have several states.
 */

/* Searches and steps in one walk. A thread far down a list of more than 8,192 is not found. */
#define MAX_INTERPRETER_VISITS (8192 + MAX_INTERPRETED_FRAMES)
