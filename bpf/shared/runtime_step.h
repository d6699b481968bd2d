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

/* The objects that describe one function of an interpreter. */
struct code_objects {
	uint64_t name, file, table;
	int32_t first_line;
};

/* The content of a string, or of a table of lines. */
struct code_span {
	uint64_t data;
	uint32_t size, character_size; /* both in bytes, and 0 if the object cannot be read */
	uint64_t own_hash;	       /* what the interpreter has computed, if has_own_hash */
	bool has_own_hash;
};
