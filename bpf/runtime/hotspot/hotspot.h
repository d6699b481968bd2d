/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* What the probe finds out about one JVM, and what the frames that are stepped in it hold. */
#pragma once

#include "bpf/shared/runtime_records.h"

/* The fields that are read. hotspot_probe.c has the names that each JDK gives them. */
enum hotspot_field_id {
	/* The header of an allocation in the code cache, and the CodeBlob that follows it. */
	BLOCK_IS_USED,
	BLOB_NAME,
	BLOB_HEADER_SIZE,
	BLOB_FRAME_WORDS,
	BLOB_FRAME_COMPLETE,
	BLOB_CODE,
	BLOB_OOP_MAPS,
	OOP_MAP_COUNT,

	/* An nmethod is the blob of a compiled method. */
	NMETHOD_METHOD,
	NMETHOD_COMPILE_ID,
	NMETHOD_STUBS,
	NMETHOD_ORIGINAL_PC,
	NMETHOD_MUTABLE_DATA,	/* if there is this, the metadata counts from it */
	NMETHOD_IMMUTABLE_DATA, /* and likewise the scopes and the PcDescs */
	NMETHOD_METADATA,
	NMETHOD_SCOPES,
	NMETHOD_PC_DESCS,
	NMETHOD_PC_DESCS_END,

	METHOD_CONST_METHOD,
	CONST_METHOD_POOL,
	CONST_METHOD_FLAGS,
	CONST_METHOD_CODE_SIZE,
	CONST_METHOD_NAME_INDEX,
	POOL_CLASS,
	POOL_FILE_INDEX, /* a JDK has this or the next */
	CLASS_FILE_INDEX,
	CLASS_NAME,
	SYMBOL_HASH,
	SYMBOL_LENGTH,
	SYMBOL_TEXT,
	HOTSPOT_FIELDS,
};

/* In bytes. A field that the JVM lacks has size 0. */
struct hotspot_field {
	uint16_t offset : 12, size : 4;
};

#define HOTSPOT_MAX_HEAPS 3

/* A part of the code cache. Its map has a byte for each segment, and leads to that one's block. */
struct hotspot_heap {
	uint64_t start, segment_map;
};

/* This is what a JVM's struct runtime_facts holds. */
struct hotspot {
	struct hotspot_heap heaps[HOTSPOT_MAX_HEAPS]; /* by address; the last may be repeated */
	uint64_t code_end;
	uint64_t interpreter_start, interpreter_size;
	uint64_t call_stub_return; /* where Java code returns to when C++ has called it */
	uint64_t unload_count;	   /* the address of a number that grows before a class is freed */

	/* The sizes of four types. Bytecode follows a ConstMethod, and slots a ConstantPool. */
	uint16_t block_size, nmethod_size, const_method_size, pool_size;
	uint8_t segment_shift;
	uint8_t version;
	uint8_t preserves_frame_pointer, uses_zgc;
	struct hotspot_field fields[HOTSPOT_FIELDS];
} __attribute__((may_alias));

_Static_assert(sizeof(struct hotspot) <= sizeof(struct runtime_facts), "it travels in them");

static inline const struct hotspot *hotspot_of(const struct runtime_facts *facts)
{
	return (const struct hotspot *)facts;
}

/*
 * The JVM frees methods and code, and reuses their addresses. So a frame's position holds a stamp
 * besides the offset, which tells its owner from any other that has had or will have that address.
 *
 *	kind		id			offset			stamp
 *	interpreted	the Method		in the bytecode		hotspot_method_stamp()
 *	compiled	the nmethod		from the nmethod	its compile id
 *	blob		the blob's name
 *	other		an enum hotspot_other
 */
enum hotspot_kind {
	HOTSPOT_OTHER,
	HOTSPOT_INTERPRETED,
	HOTSPOT_COMPILED,
	HOTSPOT_BLOB,
};

enum hotspot_other {
	HOTSPOT_UNKNOWN,
	HOTSPOT_BETWEEN_FRAMES, /* the interpreter, as it enters or leaves a method */
	HOTSPOT_CALL_STUB,
	HOTSPOT_RETURN_BARRIER, /* what is left on the stack of a virtual thread's older frames */
};

/* The compilers give up on a method long before its code has this size. */
#define HOTSPOT_OFFSET_BITS 22
#define HOTSPOT_MAX_OFFSET  ((UINT64_C(1) << HOTSPOT_OFFSET_BITS) - 1)
#define HOTSPOT_KIND_SHIFT  (HOTSPOT_OFFSET_BITS + 32)

static inline struct runtime_frame hotspot_frame(enum hotspot_kind kind, uint64_t id,
						 uint64_t offset, uint32_t stamp)
{
	return (struct runtime_frame){ id, (uint64_t)kind << HOTSPOT_KIND_SHIFT |
						   (uint64_t)stamp << HOTSPOT_OFFSET_BITS |
						   (offset & HOTSPOT_MAX_OFFSET) };
}

static inline struct runtime_frame hotspot_other_frame(enum hotspot_other what)
{
	return hotspot_frame(HOTSPOT_OTHER, what, 0, 0);
}

static inline enum hotspot_kind hotspot_frame_kind(struct runtime_frame frame)
{
	return frame.position >> HOTSPOT_KIND_SHIFT & 3;
}

static inline uint32_t hotspot_frame_stamp(struct runtime_frame frame)
{
	return frame.position >> HOTSPOT_OFFSET_BITS;
}

static inline uint32_t hotspot_frame_offset(struct runtime_frame frame)
{
	return frame.position & HOTSPOT_MAX_OFFSET;
}
