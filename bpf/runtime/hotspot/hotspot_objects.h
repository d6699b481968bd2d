/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Reads the JVM's own objects, for the steps and for the names. What cannot be read is 0. */
#pragma once

#include "bpf/runtime/hotspot/hotspot.h"
#include "bpf/shared/hash.h"
#include "bpf/shared/runtime_step.h"

struct hotspot_reader {
	const struct hotspot *jvm;
	const void *memory;
};

static __always_inline uint64_t hotspot_read(struct hotspot_reader reader, uint64_t object,
					     enum hotspot_field_id id)
{
	struct hotspot_field field = reader.jvm->fields[id];
	uint64_t value = 0;

	runtime_read(reader.memory, &value, BOUNDED(field.size, sizeof(value)),
		     object + field.offset);
	return value;
}

/* Some JDKs give a part of a blob by its address, and others by its distance from @base. */
static __always_inline uint64_t hotspot_part(struct hotspot_reader reader, uint64_t blob,
					     enum hotspot_field_id id, uint64_t base)
{
	return hotspot_read(reader, blob, id) +
	       (reader.jvm->fields[id].size == sizeof(uint64_t) ? 0 : base);
}

static __always_inline bool hotspot_is_code(const struct hotspot *jvm, uint64_t address)
{
	return address - jvm->heaps[0].start < jvm->code_end - jvm->heaps[0].start;
}

static __always_inline bool hotspot_is_interpreter(const struct hotspot *jvm, uint64_t address)
{
	return address - jvm->interpreter_start < jvm->interpreter_size;
}

/* A byte of a segment map says how far to go back, at most 254 segments of 64 bytes or more. */
#define HOTSPOT_FREE_SEGMENT 0xff
#define HOTSPOT_MAX_HOPS     64

/* The blob that holds the code at @address. */
static __always_inline uint64_t hotspot_find_blob(struct hotspot_reader reader, uint64_t address)
{
	const struct hotspot *jvm = reader.jvm;
	struct hotspot_heap heap = jvm->heaps[0];
	const unsigned int shift = jvm->segment_shift % 64;

	for (int i = 1; i < HOTSPOT_MAX_HEAPS; i++)
		if (address >= jvm->heaps[i].start)
			heap = jvm->heaps[i];

	uint64_t segment = (address - heap.start) >> shift;

	for (int hops = 0; hops < HOTSPOT_MAX_HOPS; hops++) {
		uint8_t back;

		if (!runtime_read(reader.memory, &back, sizeof(back), heap.segment_map + segment) ||
		    back == HOTSPOT_FREE_SEGMENT)
			break;
		if (!back)
			return heap.start + (segment << shift) + jvm->block_size;
		segment -= back;
	}
	return 0;
}

static __always_inline bool hotspot_is_nmethod(struct hotspot_reader reader, uint64_t blob)
{
	return hotspot_read(reader, blob, BLOB_HEADER_SIZE) == reader.jvm->nmethod_size;
}

/* The Symbol in a slot of a ConstantPool. Before JDK 15, the JVM can set a slot's lowest bit. */
static __always_inline uint64_t hotspot_pool_symbol(struct hotspot_reader reader, uint64_t pool,
						    uint64_t index)
{
	return runtime_read_word(reader.memory,
				 pool + reader.jvm->pool_size + index * sizeof(uint64_t)) &
	       ~UINT64_C(1);
}

/* The addresses that lead from a ConstMethod to its name. The last two are Symbols. */
struct hotspot_method {
	uint64_t pool, class;
	uint64_t class_name, name;
};

static __always_inline struct hotspot_method hotspot_read_method(struct hotspot_reader reader,
								 uint64_t const_method)
{
	uint64_t pool = hotspot_read(reader, const_method, CONST_METHOD_POOL);
	uint64_t class = hotspot_read(reader, pool, POOL_CLASS);

	return (struct hotspot_method){
		pool, class, hotspot_read(reader, class, CLASS_NAME),
		hotspot_pool_symbol(reader, pool,
				    hotspot_read(reader, const_method, CONST_METHOD_NAME_INDEX))
	};
}

/*
 * Two methods with the same stamp have the same name. The addresses of its Symbols would not be
 * enough, since those are reused too. But the JVM gives each new Symbol a random number.
 */
static __always_inline uint32_t hotspot_method_stamp(struct hotspot_reader reader,
						     uint64_t const_method)
{
	struct hotspot_method method = hotspot_read_method(reader, const_method);
	uint64_t class = method.class_name ^ hotspot_read(reader, method.class_name, SYMBOL_HASH)
						     << 48;
	uint64_t name = method.name ^ hotspot_read(reader, method.name, SYMBOL_HASH) << 48;

	return hash_word(hash_word(0, class), name);
}
