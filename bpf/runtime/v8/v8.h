/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* What the probe finds out about one process's V8, and what the frames that are stepped hold. */
#pragma once

#include "bpf/shared/hash.h"
#include "bpf/shared/runtime_records.h"

/*
 * A word of the heap is a pointer or a small integer, a "Smi". A pointer is the object's address
 * plus 1, and a Smi is in the upper half. Here, an object always goes by its address.
 */
#define V8_TAG 1

static inline uint64_t v8_object(uint64_t word)
{
	return word & V8_TAG ? word & ~UINT64_C(7) : 0;
}

static inline bool v8_is_smi(uint64_t word)
{
	return !(uint32_t)word;
}

static inline int32_t v8_smi(uint64_t word)
{
	return (int32_t)(word >> 32);
}

/* The offsets, in bytes, that are the same in all versions. */
#define V8_MAP_TYPE	     12
#define V8_LENGTH	     8 /* of any array, as a Smi */
#define V8_ELEMENTS	     16
#define V8_STRING_HASH	     8 /* and its length, in one word */
#define V8_SCRIPT_ID	     64
#define V8_DEBUG_INFO_SCRIPT 24
#define V8_FOREIGN_ADDRESS   8
#define V8_MANAGED_POINTER   24

/* The slots of a frame, in bytes below its frame pointer. v8_step.h has the kinds of frame. */
#define V8_SLOT_MARKER	 8
#define V8_SLOT_FUNCTION 16 /* or WebAssembly's instance */
#define V8_SLOT_BYTECODE 32
#define V8_SLOT_OFFSET	 40

/* The offsets that differ between versions. v8_probe.c lists them. */
struct v8_layout {
	uint8_t major, minor;
	uint8_t isolate_builtins; /* the first builtin's address */
	uint8_t page_header;	  /* a page's pointer to the rest of its header, or 0 */
	uint8_t page_heap;
	uint16_t heap_collections; /* its count of the full ones */

	uint8_t function_shared;
	uint8_t shared_scope;
	uint8_t scope_locals;	/* 48 if the function's position comes before them, and not after */
	uint8_t function_scope; /* the number of that type of scope */
	uint8_t script_url;
	uint8_t bytecode_positions, bytecode_data;
	uint8_t bytecode_count; /* of the kinds of bytecode */

	uint8_t code_data; /* deoptimisation data, or bytecode; the table of positions follows */
	uint8_t code_stream, code_size;
	uint8_t deopt_literals, deopt_shared; /* indexes; the inlined calls follow the second */
	uint8_t builtin_size;		      /* of an entry in the table of builtins */

	uint8_t regexp_data; /* 0 if compiled code is given the data, and not the JSRegExp */
	uint8_t regexp_source;

	uint8_t wasm_tables, wasm_index, wasm_call_size;
	uint16_t wasm_path[3]; /* from an instance to its module's Managed; unused steps are 0 */
};

/* The numbers that V8 gives to types of object and of frame, and that it exports. */
enum v8_constant {
	TYPE_BYTECODE,
	TYPE_BYTES,
	TYPE_TRUSTED_BYTES,
	TYPE_CODE,
	TYPE_STREAM, /* what instructions follow; in V8 10, the Code itself */
	TYPE_SCOPE,
	TYPE_SCRIPT,
	TYPE_SHARED,
	TYPE_REGEXP,
	MARKER_STUB,
	MARKER_WASM,
	MARKER_REGEXP,
	MARKER_TO_WASM,
	MARKER_FROM_WASM,
	STREAM_HEADER_SIZE,
	V8_CONSTANTS,
};

/* This is what a Node.js process's struct runtime_facts holds. */
struct v8 {
	uint64_t text, text_size; /* all the code in V8's file */

	/* The builtins in that file. The last ones are the interpreter's handlers. */
	uint64_t builtins;
	uint32_t builtins_size, first_handler;
	uint64_t builtin_table, builtin_names, bytecode_sizes;
	uint16_t builtin_count;

	uint16_t constants[V8_CONSTANTS];
	struct v8_layout layout;
} __attribute__((may_alias));

_Static_assert(sizeof(struct v8) <= sizeof(struct runtime_facts), "it travels in them");

static inline const struct v8 *v8_of(const struct runtime_facts *facts)
{
	return (const struct v8 *)facts;
}

/*
 * Two offsets in a SharedFunctionInfo, which all closures of one function share. The upper half of
 * the second word is the function's number in its script, or -1 for a builtin.
 */
#define V8_SHARED_SCRIPT(v8)  ((v8)->layout.shared_scope + 16)
#define V8_SHARED_LITERAL(v8) ((v8)->layout.shared_scope + 32)

/*
 * The collector frees functions, and reuses their addresses. So a frame also holds a stamp, which
 * tells its function from any other that has had or will have that address.
 */
static inline uint32_t v8_stamp(uint32_t script_id, uint32_t literal)
{
	return script_id + literal * 0x9e3779b1;
}

/*
 * A frame's id and its position each have an address or an offset in their lower 48 bits. A pc is
 * always one byte past the place that is meant, as a return address is.
 *
 *	kind		id			position	above those bits
 *	interpreted	SharedFunctionInfo	in the bytecode	the stamp
 *	compiled	SharedFunctionInfo	the pc		19 bits of it, and 5 for the code
 *	builtin		the pc			see below	whether it may be a wrapper
 *	wasm		NativeModule		the pc		whether that follows a call
 *	regexp		its source		the string's hash and length
 *
 * A builtin that is the leaf may have no frame. Its position is then where it would return to.
 * A wrapper between JavaScript and WebAssembly may be a builtin, or code that was made for it.
 */
enum v8_kind {
	V8_UNKNOWN,
	V8_INTERPRETED,
	V8_COMPILED,
	V8_BUILTIN,
	V8_WASM,
	V8_REGEXP,
};

#define V8_ADDRESS_BITS 48
#define V8_KIND_SHIFT	53
#define V8_LOW(bits)	((UINT64_C(1) << (bits)) - 1)

#define V8_SHARED_BITS 45 /* an object's address is a multiple of 8 */
#define V8_OFFSET_BITS 21

/* The offset of a frame that is known only by its function. */
#define V8_NO_OFFSET V8_LOW(V8_OFFSET_BITS)

static inline struct runtime_frame v8_frame(enum v8_kind kind, uint64_t id, uint64_t position)
{
	return (struct runtime_frame){ id, (uint64_t)kind << V8_KIND_SHIFT |
						   (position & V8_LOW(V8_KIND_SHIFT)) };
}

static inline uint64_t v8_function_id(uint64_t shared, uint32_t stamp)
{
	return (uint64_t)stamp << V8_SHARED_BITS | (shared >> 3 & V8_LOW(V8_SHARED_BITS));
}

static inline struct runtime_frame v8_interpreted_frame(uint64_t shared, uint32_t stamp,
							uint64_t offset)
{
	return v8_frame(V8_INTERPRETED, v8_function_id(shared, stamp),
			(uint64_t)stamp << V8_OFFSET_BITS |
				(offset < V8_NO_OFFSET ? offset : V8_NO_OFFSET));
}

/* @code is the word at @pc. It tells one compilation of the function from another. */
static inline struct runtime_frame v8_compiled_frame(uint64_t shared, uint32_t stamp, uint64_t pc,
						     uint64_t code)
{
	return v8_frame(V8_COMPILED, v8_function_id(shared, stamp),
			hash_word(0, code) >> 32 << V8_ADDRESS_BITS |
				(pc & V8_LOW(V8_ADDRESS_BITS)));
}

static inline enum v8_kind v8_frame_kind(struct runtime_frame frame)
{
	return frame.position >> V8_KIND_SHIFT & 7;
}

static inline uint64_t v8_frame_shared(struct runtime_frame frame)
{
	return (frame.id & V8_LOW(V8_SHARED_BITS)) << 3;
}

/* The bit above the pc, in the frames that have one there. */
#define V8_FLAG (UINT64_C(1) << V8_ADDRESS_BITS)

static inline uint64_t v8_frame_pc(struct runtime_frame frame)
{
	return frame.position & V8_LOW(V8_ADDRESS_BITS);
}
