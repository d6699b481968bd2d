/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * The step from a frame of V8's code to its caller.
 *
 * That code is what V8's compilers generate, and the builtins, which lie in V8's file without
 * unwind data. An isolate, which is one thread's heap, usually maps or copies the builtins to a
 * place of its own. All of this code keeps a frame pointer, and the slot below it gives the kind:
 *
 * - A pointer there means a JavaScript frame, whose next slot has the function. The instructions
 *   that are returned to say whether the interpreter runs it, and then it has the bytecode too.
 * - A small number is a marker. One stands for WebAssembly, and one for a regular expression. The
 *   others are those of builtins, and of the wrappers between JavaScript and WebAssembly.
 *
 * Only the leaf is hard, since the frame pointer may still be its caller's. A function is without a
 * frame in its prologue and epilogue, and many builtins never build one.
 */
#pragma once

#include "bpf/runtime/v8/v8_arch.h"

/* A marker is twice the number of a type of frame. */
#define MAX_MARKER 128

/* A builtin without a frame may have pushed this many words. */
#define MAX_PUSHED_WORDS 3

/* Optimised code has no more than this before it has built its frame. */
#define MAX_PROLOGUE 256

static __always_inline uint16_t type_of(const struct v8_walk *walk, uint64_t object)
{
	return v8_field(walk, v8_object(v8_field(walk, object, 0)), V8_MAP_TYPE);
}

static __always_inline bool is_marker(const struct v8_walk *walk, uint64_t slot,
				      enum v8_constant marker)
{
	return slot && slot == UINT64_C(2) * walk->v8->constants[marker];
}

struct v8_function {
	uint64_t shared; /* 0 if it is in no script */
	uint32_t stamp;
	bool is_builtin;
	bool is_lost; /* the frame is V8's, but its function is not known */
};

/*
 * The includer defines this. It gets what the closure of the frame at @walk->fp leads to, and may
 * know better. That closure is right only at the moment of the sample.
 */
static inline struct v8_function confirm_function(const struct v8_walk *walk,
						  struct v8_function seen, bool is_interpreted);

/*
 * This checks no type. The collector may be moving these objects, and then it has overwritten the
 * first word of each, but nothing else.
 */
static __always_inline struct v8_function read_function(const struct v8_walk *walk, uint64_t word)
{
	uint64_t shared =
		v8_object(v8_field(walk, v8_object(word), walk->v8->layout.function_shared));
	int32_t literal = v8_smi(v8_field(walk, shared, V8_SHARED_LITERAL(walk->v8)));

	if (!shared || literal < 0)
		return (struct v8_function){ .is_builtin = literal == -1 };

	uint64_t script = v8_object(v8_field(walk, shared, V8_SHARED_SCRIPT(walk->v8)));
	uint64_t id = v8_field(walk, script, V8_SCRIPT_ID);

	/* Under a debugger, an older V8 puts a DebugInfo in between. */
	if (!v8_is_smi(id))
		id = v8_field(walk, v8_object(v8_field(walk, script, V8_DEBUG_INFO_SCRIPT)),
			      V8_SCRIPT_ID);
	if (!id || !v8_is_smi(id))
		return (struct v8_function){};
	return (struct v8_function){ shared, .stamp = v8_stamp(v8_smi(id), literal) };
}

/* The NativeModule is a C++ object, and so does not move. */
static __always_inline struct runtime_frame read_wasm(const struct v8_walk *walk, uint64_t instance,
						      uint64_t pc, bool is_call)
{
	uint64_t object = v8_object(instance);

	for (int i = 0; i < 3 && walk->v8->layout.wasm_path[i]; i++)
		object = v8_object(v8_field(walk, object, walk->v8->layout.wasm_path[i]));
	object = v8_field(walk, v8_field(walk, object, V8_FOREIGN_ADDRESS), V8_MANAGED_POINTER);
	object = v8_field(walk, object, 0);
	if (!object)
		return (struct runtime_frame){};
	return v8_frame(V8_WASM, object, V8_FLAG * is_call | pc);
}

static __always_inline struct runtime_frame read_regexp(const struct v8_walk *walk)
{
	const struct v8_layout *layout = &walk->v8->layout;
	uint64_t data = v8_object(v8_stack(walk, walk->fp + V8_SLOT_REGEXP));

	if (type_of(walk, data) != walk->v8->constants[TYPE_REGEXP])
		return (struct runtime_frame){};
	if (layout->regexp_data)
		data = v8_object(v8_field(walk, data, layout->regexp_data));

	uint64_t source = v8_object(v8_field(walk, data, layout->regexp_source));

	return v8_frame(V8_REGEXP, source, v8_field(walk, source, V8_STRING_HASH));
}

/* A register or a slot holds the distance from the tagged pointer to the array. */
static __always_inline uint64_t bytecode_offset(const struct v8_walk *walk, uint64_t distance)
{
	return distance + V8_TAG - walk->v8->layout.bytecode_data;
}

/* The frame gets the register's value only at a call. A handler may have reused the register. */
static __always_inline uint64_t read_offset(const struct v8_walk *walk, bool is_in_handler)
{
	if (is_in_handler) {
		uint64_t bytecode = v8_object(v8_stack(walk, walk->fp - V8_SLOT_BYTECODE));
		uint64_t offset = bytecode_offset(walk, v8_register(walk, V8_OFFSET));

		if (offset < (uint32_t)v8_smi(v8_field(walk, bytecode, V8_LENGTH)))
			return offset;
	}
	return bytecode_offset(walk, v8_smi(v8_stack(walk, walk->fp - V8_SLOT_OFFSET)));
}

/* Where the step stands, apart from the registers. */
enum v8_place {
	AT_RETURN,
	AT_LEAF,
	IN_HANDLER,
};

/* The frame at the frame pointer. Returns false if it is none of V8's. */
static __always_inline bool read_frame(const struct v8_walk *walk, enum v8_place place,
				       struct runtime_frame *frame)
{
	uint64_t marker = v8_stack(walk, walk->fp - V8_SLOT_MARKER);
	uint64_t word = v8_stack(walk, walk->fp - V8_SLOT_FUNCTION);
	uint64_t pc = walk->pc + (place != AT_RETURN);
	uint64_t code = marker & V8_TAG ? runtime_read_word(walk->memory, pc) : 0;
	bool is_interpreted = place == IN_HANDLER || returns_to_interpreter(walk, pc, code);
	struct v8_function function = {};

	if (marker & V8_TAG)
		function = confirm_function(walk, read_function(walk, word), is_interpreted);
	if (function.shared && is_interpreted) {
		*frame = v8_interpreted_frame(function.shared, function.stamp,
					      read_offset(walk, place == IN_HANDLER));
	} else if (function.shared) {
		*frame = v8_compiled_frame(function.shared, function.stamp, pc, code);
	} else if (is_marker(walk, marker, MARKER_WASM)) {
		*frame = read_wasm(walk, word, pc, place == AT_RETURN);
	} else if (function.is_builtin || (marker && marker < MAX_MARKER && !(marker & V8_TAG) &&
					   !is_marker(walk, marker, MARKER_REGEXP))) {
		*frame = v8_frame(V8_BUILTIN, pc,
				  V8_FLAG * (function.is_builtin ||
					     is_marker(walk, marker, MARKER_TO_WASM) ||
					     is_marker(walk, marker, MARKER_FROM_WASM)));
	} else {
		/* In V8 10, these frames have no marker. */
		*frame = read_regexp(walk);
		return frame->id || function.is_lost;
	}
	return true;
}

/* The interpreter's handlers count as the function that they run, also if they have a frame. */
static __always_inline void skip_handler(struct v8_walk *walk)
{
	if (!is_marker(walk, v8_stack(walk, walk->fp - V8_SLOT_MARKER), MARKER_STUB))
		return;

	uint64_t pc = abi_code_address(v8_stack(walk, walk->fp + 8), walk->state->stack_top);

	if (returns_to_interpreter(walk, pc, runtime_read_word(walk->memory, pc))) {
		walk->pc = pc;
		walk->sp = walk->fp + 16;
		walk->fp = v8_stack(walk, walk->fp);
	}
}

/* A function that has no slots yet is still in a register. Otherwise, this gives a zeroed frame. */
static __always_inline struct runtime_frame read_unbuilt(const struct v8_walk *walk)
{
	uint64_t fp = popped_frame(walk), pc = walk->pc + 1, word;
	bool is_wasm;

	if (fp) {
		is_wasm = is_marker(walk, v8_stack(walk, fp - V8_SLOT_MARKER), MARKER_WASM);
		word = v8_stack(walk, fp - V8_SLOT_FUNCTION);
	} else {
		is_wasm = walk->pc - v8_register(walk, V8_CODE_START) >= MAX_PROLOGUE;
		word = v8_register(walk, is_wasm ? V8_INSTANCE : V8_FUNCTION);
	}
	if (is_wasm)
		return read_wasm(walk, word, pc, false);

	struct v8_function function = confirm_function(walk, read_function(walk, word), false);

	if (!function.shared)
		return (struct runtime_frame){};
	return v8_compiled_frame(function.shared, function.stamp, pc,
				 runtime_read_word(walk->memory, pc));
}

/* What is left to do after a look at the leaf. */
enum leaf_result {
	LEAF_STEPPED,	  /* the walk's registers are those of its caller */
	LEAF_GUESSED,	  /* likewise, but the caller's inlined functions are not known */
	LEAF_HAS_FRAME,	  /* its frame is set, and the frame pointer leads to the caller */
	LEAF_IS_NO_FRAME, /* it has no frame of its own to report, so it counts as its caller */
	LEAF_IS_AS_USUAL,
};

/*
 * A builtin owns no frame of a script's function or of WebAssembly, so then it has none. Any other
 * frame may be its own or its caller's. That is left to user space, which can decode the builtin.
 */
static __always_inline enum leaf_result step_builtin(struct v8_walk *walk,
						     struct runtime_frame *frame)
{
	uint64_t marker = v8_stack(walk, walk->fp - V8_SLOT_MARKER);
	bool is_script =
		marker & V8_TAG &&
		!read_function(walk, v8_stack(walk, walk->fp - V8_SLOT_FUNCTION)).is_builtin;
	bool is_frameless = is_script || is_marker(walk, marker, MARKER_WASM);
	uint64_t pc = builtin_return(walk, is_frameless ? MAX_PUSHED_WORDS : 0);

	*frame = v8_frame(V8_BUILTIN, walk->pc + 1, is_frameless ? 0 : pc);

	/* The builtin that builds WebAssembly's frames has its return address in a register. */
	if (!is_frameless || (!is_script && !pc))
		return LEAF_HAS_FRAME;

	/* Without a return address, the pc stays in the builtin, and gives only the function. */
	walk->pc = pc ?: walk->pc;
	if (pc || walk->fp - walk->sp < V8_SLOT_BYTECODE)
		return LEAF_STEPPED;

	/* Only optimised code inlines, and its frames have no bytecode. */
	uint64_t bytecode = v8_object(v8_stack(walk, walk->fp - V8_SLOT_BYTECODE));

	return type_of(walk, bytecode) == walk->v8->constants[TYPE_BYTECODE] ? LEAF_STEPPED :
									       LEAF_GUESSED;
}

static __always_inline enum leaf_result step_leaf(struct v8_walk *walk, struct runtime_frame *frame)
{
	bool is_builtin = v8_is_builtin(walk, walk->pc);
	uint64_t sp, pc = frameless_return(walk, &sp);

	if (!pc && walk->fp - walk->sp >= V8_SLOT_FUNCTION)
		return is_builtin ? step_builtin(walk, frame) : LEAF_IS_AS_USUAL;
	*frame = is_builtin ? v8_frame(V8_BUILTIN, walk->pc + 1, 0) : read_unbuilt(walk);
	if (!pc) {
		pc = v8_stack(walk, walk->fp + 8);
		sp = walk->fp + 16;
		walk->fp = v8_stack(walk, walk->fp);
	}
	walk->pc = abi_code_address(pc, walk->state->stack_top);
	walk->sp = sp;
	return frame->id ? LEAF_STEPPED : LEAF_IS_NO_FRAME;
}

/* A register points into the isolate, which has the address of its first builtin. */
static __always_inline uint64_t find_builtins(const struct v8_walk *walk)
{
	if (walk->pc - walk->v8->builtins < walk->v8->builtins_size)
		return walk->v8->builtins;
	return v8_field(walk, v8_register(walk, V8_ROOT) - V8_ROOT_BIAS,
			walk->v8->layout.isolate_builtins);
}

static __always_inline bool is_native(const struct v8 *v8, uint64_t address)
{
	return address - v8->text < v8->text_size && address - v8->builtins >= v8->builtins_size;
}

static __always_inline bool runtime_step(const struct runtime_facts *facts,
					 struct unwind_state *state, const void *memory,
					 struct runtime_step *step)
{
	struct v8_walk walk = { v8_of(facts), state, memory, state->pc, .sp = state->regs[ABI_SP] };
	enum v8_place place = state->pc_is_exact ? AT_LEAF : AT_RETURN;
	enum leaf_result result = LEAF_IS_AS_USUAL;

	if (!state->is_generated || is_native(walk.v8, unwind_address(state)))
		return false;
	walk.fp = v8_register(&walk, ABI_FP);
	if (place == AT_LEAF) {
		walk.builtins = find_builtins(&walk);
		if (v8_is_builtin(&walk, walk.pc) &&
		    walk.pc - walk.builtins >= walk.v8->first_handler)
			place = IN_HANDLER;
		else
			result = step_leaf(&walk, &step->frame);
	}
	if (result == LEAF_IS_NO_FRAME)
		place = AT_RETURN;
	if (place == IN_HANDLER && walk.fp == walk.sp) {
		walk.fp = v8_stack(&walk, walk.fp);
	} else if (place != AT_LEAF) {
		skip_handler(&walk);
	}
	if (result >= LEAF_IS_NO_FRAME &&
	    (is_native(walk.v8, walk.pc) || !read_frame(&walk, place, &step->frame)))
		return false;

	state->regs[ABI_FP] = walk.fp;
	state->regs[ABI_SP] = walk.sp;
	state->known = 1U << ABI_FP | (uint32_t)ABI_FRAME_RECORD_IS_TOP << ABI_SP;
	state->spilled = 0;
	state->is_guess = result == LEAF_GUESSED;
	step->status = result <= LEAF_GUESSED ? unwind_return(state, walk.pc, walk.sp) :
						unwind_step_frame_pointer(state, memory);
	return true;
}
