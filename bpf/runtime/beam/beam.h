/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* What is known about a process of BEAM, Erlang's virtual machine. */
#pragma once

#include "bpf/shared/runtime_step.h"

struct beam {
	/* The JIT's first code is its shared fragments. The scheduler's loop is one of them. */
	uint64_t fragments, fragments_size;
	uint64_t loop, loop_size;

	uint64_t normal_exit; /* what each Erlang process's first function returns to */
	uint64_t after_loop;  /* a few instructions past the call of the loop, in C code */

	uint64_t atoms;	 /* the segments of the table of atoms; the count comes just before */
	uint64_t ranges; /* the lists of modules */
	uint32_t version, header_functions;
};

_Static_assert(sizeof(struct beam) <= sizeof(struct runtime_facts), "it travels in them");

static inline const struct beam *beam_of(const struct runtime_facts *facts)
{
	return (const void *)facts;
}

/*
 * A frame's id is the address of its code. A module can be purged, and another take its place. So
 * the position is a stamp: a hash of the code there and, above that, the number of atoms.
 */
static inline uint32_t beam_code_stamp(const void *memory, uint64_t address)
{
	uint64_t code = runtime_read_word(memory, address & -sizeof(code));

	return code ^ code >> 32;
}

static inline uint64_t beam_stamp(const struct beam *beam, const void *memory, uint64_t address)
{
	uint64_t atoms = runtime_read_word(memory, beam->atoms - sizeof(address)) >> 32;

	return (atoms << 32 | beam_code_stamp(memory, address)) & FRAME_MAX_POSITION;
}
