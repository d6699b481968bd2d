/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* What hotspot_step.h shares with the code for each architecture. */
#pragma once

#include "bpf/runtime/hotspot/hotspot_objects.h"
#include "bpf/shared/unwind_step.h"

/* The registers that a step starts from, and that it has to find for the caller. */
struct frame_registers {
	uint64_t pc, sp, fp;
};

struct hotspot_walk {
	struct hotspot_reader reader;
	struct unwind_state *state;
	struct frame_registers now;
};

/*
 * How much of a function's frame is on the stack. A whole frame ends with a frame record: the
 * caller's frame pointer, and then the return address.
 */
struct frame_extent {
	uint64_t size; /* from sp up to the caller's sp */
	bool has_record;
};

#define FRAME_RECORD_SIZE 16

/* The slots of an interpreted frame, in bytes below its frame pointer. */
#define SLOT_SENDER_SP 8  /* the caller's sp, from before it made room for the locals */
#define SLOT_LAST_SP   16 /* 0 unless the method is calling another */
#define SLOT_METHOD    24

/* These give 0 for what cannot be read or is not known. */
static __always_inline uint64_t stack_word(const struct hotspot_walk *walk, uint64_t address)
{
	return unwind_word(walk->state, walk->reader.memory, address);
}

static __always_inline uint64_t register_value(const struct hotspot_walk *walk, uint32_t reg)
{
	return unwind_value(walk->state, walk->reader.memory, reg);
}

/* The instruction bytes that begin @distance bytes after the pc. */
static __always_inline uint64_t code_at(const struct hotspot_walk *walk, int64_t distance)
{
	return runtime_read_word(walk->reader.memory, walk->now.pc + distance);
}

static __always_inline uint64_t code_address(const struct hotspot_walk *walk, uint64_t word)
{
	return abi_code_address(word, walk->state->stack_top);
}

static __always_inline bool is_code(const struct hotspot_walk *walk, uint64_t word)
{
	return hotspot_is_code(walk->reader.jvm, code_address(walk, word));
}

/* Whether @address can be the sp of a caller whose callee has no more than arguments and locals. */
static __always_inline bool is_near_sp(const struct hotspot_walk *walk, uint64_t address)
{
	return address - walk->now.sp < 8192;
}

static __always_inline uint64_t frameless_return(const struct hotspot_walk *walk,
						 uint64_t caller_sp);

static __always_inline struct frame_registers caller_by_extent(const struct hotspot_walk *walk,
							       struct frame_extent extent)
{
	uint64_t sp = walk->now.sp + extent.size;

	if (!extent.has_record)
		return (struct frame_registers){ frameless_return(walk, sp), sp, walk->now.fp };

	uint64_t fp = stack_word(walk, sp - FRAME_RECORD_SIZE);

	return (struct frame_registers){ stack_word(walk, sp - sizeof(uint64_t)), sp, fp };
}

static __always_inline struct frame_registers
caller_by_frame_pointer(const struct hotspot_walk *walk)
{
	uint64_t size = walk->now.fp - walk->now.sp + FRAME_RECORD_SIZE;

	if (walk->now.fp < walk->now.sp)
		return (struct frame_registers){ .sp = walk->now.sp };
	return caller_by_extent(walk, (struct frame_extent){ size, true });
}
