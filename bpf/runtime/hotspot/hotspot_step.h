/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * The step from a frame of HotSpot's generated code to its caller.
 *
 * All of that code lies in the code cache, in blobs. There are three ways to step it:
 *
 * - The interpreter keeps a frame pointer. Its frame holds the method, the place in the bytecode
 *   and the caller's sp.
 * - Compiled code uses the frame pointer's register for other things. Its frames have a fixed
 *   size, which the blob gives.
 * - Stubs, which the JVM writes in assembly, have a fixed size, a frame pointer, or no frame.
 *
 * A sample can also land where a frame is half built, and no table describes those places. The
 * header for each architecture recognises them, with these:
 *
 *	prologue_extent()	how much of a compiled frame is there, before it is complete
 *	body_extent()		the same after that, which includes the epilogues
 *	has_left_frame()	whether that frame is gone, in code that does not end with a return
 *	pops_arguments()	whether a frameless stub's caller has pushed two words for it
 *	frameless_return()	the return address of a function that has no frame record
 *	prefers_frame_pointer()	which to believe, if a stub has both that and a frame record
 *	leave_barrier()		takes back what a collector's barrier has pushed for a moment
 *	spilled_by_barrier()	the bytes that ZGC's barrier has put below a compiled frame
 *	is_frame_unfinished()	whether the interpreter has set fp before it has filled the frame
 *	seeks_handler()		whether it has popped a frame for an exception, and called the JVM
 *	caller_between_frames()	the caller, while the interpreter enters or leaves a method
 *	sp_above_adapter()	the caller's sp, which an adapter saves part of the way through
 *	caller_of_thrower()	the caller of a stub that passes an exception on, or a pc of 0
 *
 * Every caller must be in the code cache too, except that of a stub that C++ calls. If it is not,
 * the step takes the next return address on the stack, which is usually marked as a guess.
 */
#pragma once

#include "bpf/shared/abi.h"

#if ABI_FRAME_RECORD_IS_TOP /* which only x86-64 has */
#include "bpf/runtime/hotspot/hotspot_x86_64.h"
#else
#include "bpf/runtime/hotspot/hotspot_arm64.h"
#endif

/* A collector's barrier can save this many registers' worth below a compiled frame. */
#define MAX_SEARCHED_WORDS 48

/* A stub without a frame pushes no more than this, and leaves no unused slots among them. */
#define MAX_PUSHED_WORDS 8

/* The call stub's frame has at least this many bytes. */
#define MIN_CALL_STUB_FRAME 96

/* The largest frame of a stub is one that saves all vector registers. */
#define MAX_STUB_FRAME 8192

/* The offset at which a blob's frame is complete is -1 if there is none, in 16 or 32 bits. */
#define NEVER_COMPLETE 0xffff

/* The first letters of a blob's name. */
#define NAME_TAG(a, b, c, d) ((a) | (b) << 8 | (c) << 16 | (d) << 24)

struct found_caller {
	struct frame_registers registers;
	bool may_be_native;
	bool is_guess;

	/* These are for a return address that is not where it should be. */
	uint8_t max_pushed; /* words that the callee may have pushed; past them, it is a guess */
	bool keeps_fp;	    /* the callee has no frame record */
};

/* Whether the frame pointer is far enough above sp for all the slots of an interpreted frame. */
static __always_inline bool has_room_for_slots(const struct hotspot_walk *walk)
{
	return walk->now.fp > walk->now.sp + slot_bytecode(walk->reader.jvm);
}

/* The interpreted frame at the frame pointer, or an unknown one if there is none. */
static __always_inline struct runtime_frame read_interpreted(const struct hotspot_walk *walk,
							     uint64_t leaf)
{
	struct hotspot_reader reader = walk->reader;
	uint64_t saved = stack_word(walk, walk->now.fp - slot_bytecode(reader.jvm));
	uint64_t method = stack_word(walk, walk->now.fp - SLOT_METHOD);
	uint64_t const_method = hotspot_read(reader, method, METHOD_CONST_METHOD);
	uint64_t size = hotspot_read(reader, const_method, CONST_METHOD_CODE_SIZE);
	uint64_t start = const_method + reader.jvm->const_method_size;

	/* The frame gets the register's value only at a call. A native method has no bytecode. */
	uint64_t index = leaf - start < size ? leaf - start : saved ? saved - start : 0;

	if (!const_method || !has_room_for_slots(walk) || (index && index >= size))
		return hotspot_other_frame(HOTSPOT_UNKNOWN);
	return hotspot_frame(HOTSPOT_INTERPRETED, method, index,
			     hotspot_method_stamp(reader, const_method));
}

static __always_inline struct runtime_frame step_interpreter(const struct hotspot_walk *walk,
							     struct found_caller *caller)
{
	bool is_leaf = walk->state->pc_is_exact;
	struct runtime_frame frame =
		read_interpreted(walk, is_leaf ? register_value(walk, HOTSPOT_BYTECODE) : 0);
	bool is_valid = hotspot_frame_kind(frame) == HOTSPOT_INTERPRETED;

	/* A frame that is calling another method is an outer one, and compiled ones may follow. */
	if (is_leaf ? !is_valid || stack_word(walk, walk->now.fp - SLOT_LAST_SP) ||
			      is_frame_unfinished(walk) :
		      seeks_handler(walk)) {
		caller->registers = caller_between_frames(walk);
		if (is_code(walk, caller->registers.pc))
			return hotspot_other_frame(HOTSPOT_BETWEEN_FRAMES);
	}
	caller->registers = caller_by_frame_pointer(walk);
	caller->is_guess = !is_valid;
	if (is_valid)
		caller->registers.sp = stack_word(walk, walk->now.fp - SLOT_SENDER_SP);
	return frame;
}

/* For a blob whose frames have @size bytes once they are built. */
static __always_inline struct frame_extent extent_in_blob(const struct hotspot_walk *walk,
							  uint64_t blob, uint64_t size)
{
	if (!size)
		return no_frame;
	if (!walk->state->pc_is_exact)
		return (struct frame_extent){ size, true };

	uint64_t complete = hotspot_part(walk->reader, blob, BLOB_CODE, blob) +
			    hotspot_read(walk->reader, blob, BLOB_FRAME_COMPLETE);

	if (walk->now.pc < complete)
		return prologue_extent(walk, size);
	if (hotspot_is_nmethod(walk->reader, blob) &&
	    has_left_frame(walk, size, blob, hotspot_part(walk->reader, blob, NMETHOD_STUBS, blob)))
		return no_frame;
	return body_extent(walk, size);
}

/* An nmethod's code is followed by stubs for its calls, for exceptions and for deoptimisation. */
static __always_inline struct runtime_frame read_compiled(struct hotspot_walk *walk, uint64_t blob)
{
	struct hotspot_reader reader = walk->reader;
	uint64_t stubs = hotspot_part(reader, blob, NMETHOD_STUBS, blob), pc = walk->now.pc;

	if (pc >= stubs) {
		/*
		 * A leaf here has just made a call. A frame that returns here is to be
		 * deoptimised, and the JVM has moved its true return address into the frame.
		 */
		bool is_leaf = walk->state->pc_is_exact;
		uint64_t slot = walk->now.sp + hotspot_read(reader, blob, NMETHOD_ORIGINAL_PC);
		uint64_t origin = code_address(
			walk, is_leaf ? frameless_return(walk, walk->now.sp + no_frame.size) :
					stack_word(walk, slot));

		if (origin > blob && origin <= stubs) {
			pc = origin;
			walk->now.sp += is_leaf ? no_frame.size : 0;
		}
	}
	if (pc - blob > HOTSPOT_MAX_OFFSET)
		pc = blob;
	return hotspot_frame(HOTSPOT_COMPILED, blob, pc - blob,
			     hotspot_read(reader, blob, NMETHOD_COMPILE_ID));
}

/* Compiled code may leave an outer frame's pointer in the register. That is no stub's frame. */
static __always_inline bool stub_may_own_frame_pointer(const struct hotspot_walk *walk)
{
	struct hotspot_reader reader = walk->reader;

	if (walk->now.fp - walk->now.sp >= MAX_STUB_FRAME)
		return false;
	if (!has_room_for_slots(walk))
		return true;

	uint64_t bytecode = stack_word(walk, walk->now.fp - slot_bytecode(reader.jvm));
	uint64_t const_method = hotspot_read(reader, stack_word(walk, walk->now.fp - SLOT_METHOD),
					     METHOD_CONST_METHOD);

	return !const_method || bytecode - const_method > UINT16_MAX;
}

/* For a stub that has a frame pointer or no frame, where nothing says which. */
static __always_inline void step_unsized_stub(const struct hotspot_walk *walk,
					      struct found_caller *caller)
{
	struct frame_registers framed = {};

	if (stub_may_own_frame_pointer(walk))
		framed = caller_by_frame_pointer(walk);

	/* The stub of the collectors' check in a prologue pushes a -1 before its frame pointer. */
	if (framed.pc == UINT64_MAX)
		framed = (struct frame_registers){ stack_word(walk, framed.sp), framed.sp + 8,
						   framed.fp };
	*caller = (struct found_caller){ .max_pushed = MAX_PUSHED_WORDS, .keeps_fp = true };
	if (walk->state->pc_is_exact)
		caller->registers = caller_by_extent(
			walk, is_setting_frame_pointer(walk) ?
				      (struct frame_extent){ FRAME_RECORD_SIZE, true } :
				      no_frame);

	/* C++ calls some stubs too. A frame further up with such a caller is the call stub's. */
	if (!is_code(walk, framed.pc) && walk->now.fp - walk->now.sp >= MIN_CALL_STUB_FRAME)
		return;
	if (!is_code(walk, caller->registers.pc) || prefers_frame_pointer(walk, framed.pc))
		*caller = (struct found_caller){ framed, .may_be_native = true };
}

static __always_inline struct frame_registers caller_of_adapter(const struct hotspot_walk *walk)
{
	struct frame_registers caller = caller_between_frames(walk);

	if (caller.pc == frameless_return(walk, walk->now.sp + no_frame.size))
		caller.sp = sp_above_adapter(walk, caller.sp);
	return caller;
}

/* From JDK 24, "C1 Runtime " or "C2 Runtime " comes before the name of a compiler's stub. */
static __always_inline uint32_t name_tag(const struct hotspot_walk *walk, uint64_t name)
{
	uint64_t text = runtime_read_word(walk->reader.memory, name);

	if ((uint32_t)(text >> 24) == NAME_TAG('R', 'u', 'n', 't'))
		return runtime_read_word(walk->reader.memory, name + sizeof("C1 Runtime"));
	return text;
}

static __always_inline struct runtime_frame step_stub(struct hotspot_walk *walk, uint64_t blob,
						      uint64_t size, struct found_caller *caller)
{
	uint64_t name = hotspot_read(walk->reader, blob, BLOB_NAME);

	switch (name_tag(walk, name)) {
	case NAME_TAG('I', '2', 'C', '/'): /* adapters between the interpreter and compiled code */
	case NAME_TAG('M', 'e', 't', 'h'): /* those of method handles */
		leave_barrier(walk, false);
		caller->registers = caller_of_adapter(walk);
		break;
	case NAME_TAG('v', 't', 'a', 'b'): /* vtable and itable stubs */
	case NAME_TAG('f', 'l', 'u', 's'): /* flush_icache_stub, which C++ calls */
	case NAME_TAG('j', 'n', 'i', '_'): /* jni_fast_GetIntField and the like */
		caller->registers = caller_by_extent(walk, no_frame);
		caller->may_be_native = true;
		break;
	case NAME_TAG('u', 'p', 'c', 'a'): /* upcall_stub, by which C calls Java without JNI */
		caller->registers = caller_by_frame_pointer(walk);
		caller->may_be_native = true;
		caller->is_guess = walk->state->pc_is_exact;
		break;
	case NAME_TAG('E', 'x', 'c', 'e'): /* ExceptionBlob */
	case NAME_TAG('u', 'n', 'w', 'i'): /* unwind_exception */
	case NAME_TAG('h', 'a', 'n', 'd'): /* handle_exception and the like */
	case NAME_TAG('_', 'r', 'e', 't'): /* _rethrow_Java */
	case NAME_TAG('r', 'e', 't', 'h'): /* the same, from JDK 24 */
		caller->registers = caller_of_thrower(
			walk, hotspot_part(walk->reader, blob, BLOB_CODE, blob), size);
		if (!is_code(walk, caller->registers.pc))
			step_unsized_stub(walk, caller);
		break;
	default:
		/* Only the JVM can have put such a return address there. */
		if (!walk->state->pc_is_exact && !follows_call(walk))
			return hotspot_other_frame(HOTSPOT_RETURN_BARRIER);
		step_unsized_stub(walk, caller);
	}
	return hotspot_frame(HOTSPOT_BLOB, name, 0, 0);
}

static __always_inline struct runtime_frame step_blob(struct hotspot_walk *walk,
						      struct found_caller *caller)
{
	struct hotspot_reader reader = walk->reader;
	uint64_t blob = hotspot_find_blob(reader, unwind_address(walk->state));
	struct runtime_frame frame = hotspot_other_frame(HOTSPOT_UNKNOWN);

	if (!blob)
		return frame;

	int32_t words = (int32_t)hotspot_read(reader, blob, BLOB_FRAME_WORDS);
	uint64_t size = words * sizeof(uint64_t);

	if (hotspot_is_nmethod(reader, blob))
		frame = read_compiled(walk, blob);
	else if (words > 0 && (!walk->state->pc_is_exact ||
			       hotspot_read(reader, blob, BLOB_FRAME_COMPLETE) < NEVER_COMPLETE))
		frame = hotspot_frame(HOTSPOT_BLOB, hotspot_read(reader, blob, BLOB_NAME), 0, 0);
	else
		return step_stub(walk, blob, size, caller);
	if (!words)
		leave_barrier(walk, true);
	else if (reader.jvm->uses_zgc)
		walk->now.sp += spilled_by_barrier(runtime_reader(reader.memory), walk->now.pc);
	caller->registers = caller_by_extent(walk, extent_in_blob(walk, blob, size));

	/* Some of the compiler's code for strings pushes a register. */
	caller->max_pushed = walk->state->pc_is_exact;
	return frame;
}

/* Takes the first return address at or above the place where one should have been. */
static __always_inline bool search_for_caller(const struct hotspot_walk *walk,
					      struct found_caller *caller)
{
	uint64_t slot = caller->registers.sp > walk->now.sp ? caller->registers.sp : walk->now.sp;

	for (int i = 0; i < MAX_SEARCHED_WORDS; i++, slot += sizeof(uint64_t)) {
		uint64_t pc = stack_word(walk, slot);

		if (!is_code(walk, pc))
			continue;
		caller->is_guess = i >= caller->max_pushed;
		caller->registers = (struct frame_registers){
			pc, slot + sizeof(uint64_t),
			caller->keeps_fp ? walk->now.fp : stack_word(walk, slot - sizeof(uint64_t))
		};
		return true;
	}
	return false;
}

static __always_inline bool runtime_step(const struct runtime_facts *facts,
					 struct unwind_state *state, const void *memory,
					 struct runtime_step *step)
{
	const struct hotspot *jvm = hotspot_of(facts);
	struct hotspot_walk walk = { { jvm, memory },
				     state,
				     { state->pc, state->regs[ABI_SP], 0 } };
	struct found_caller caller = {};

	if (!hotspot_is_code(jvm, unwind_address(state)))
		return false;
	walk.now.fp = register_value(&walk, ABI_FP);
	if (state->pc == jvm->call_stub_return) {
		step->frame = hotspot_other_frame(HOTSPOT_CALL_STUB);
		caller = (struct found_caller){ caller_by_frame_pointer(&walk),
						.may_be_native = true };
	} else if (hotspot_is_interpreter(jvm, unwind_address(state))) {
		leave_barrier(&walk, false);
		step->frame = step_interpreter(&walk, &caller);
	} else {
		step->frame = step_blob(&walk, &caller);
	}

	bool is_found = caller.may_be_native || is_code(&walk, caller.registers.pc);

	step->status = STACK_INCOMPLETE;
	if ((!is_found && !search_for_caller(&walk, &caller)) || caller.registers.sp < walk.now.sp)
		return true;
	if (caller.keeps_fp && pops_arguments(&walk, code_address(&walk, caller.registers.pc)))
		caller.registers.sp += 2 * sizeof(uint64_t);
	state->is_guess = caller.is_guess;
	state->regs[ABI_FP] = caller.registers.fp;
	state->known = 1U << ABI_FP | 1U << ABI_SP;
	state->spilled = 0;
	step->status = unwind_return(state, caller.registers.pc, caller.registers.sp);
	return true;
}
