/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * What is known about a .NET process, and the parts of its runtime, CoreCLR, that the steps read.
 */
#pragma once

#include "bpf/shared/runtime_step.h"

/*
 * Most offsets follow a lock, whose size depends on the C library, so the probe searches for them.
 */
struct dotnet {
	uint64_t range_map;
	uint16_t version;
	uint16_t module_assembly, module_precompiled, image_layout, precompiled_methods;
};

_Static_assert(sizeof(struct dotnet) <= sizeof(struct runtime_facts), "it travels in them");

static inline const struct dotnet *dotnet_of(const struct runtime_facts *facts)
{
	return (const void *)facts;
}

/* A RangeSection: a heap of code from the JIT, a precompiled image, or stubs. */
struct dotnet_section {
	uint64_t start, end;
	uint32_t flags;
	uint64_t manager, module, heap;
};

#define DOTNET_IS_COLLECTIBLE 1
#define DOTNET_IS_HEAP	      2

/* In the header that the word before a method's code points to. */
#define DOTNET_HEADER_METHOD	24
#define DOTNET_HEADER_COUNT	32
#define DOTNET_HEADER_FUNCTIONS 36

/* A MethodDesc. Those of one type lie in chunks, each of which begins with that type. */
struct dotnet_method {
	uint16_t token;
	uint8_t words_into_chunk, entry_flags;
	uint16_t slot, flags;
};

#define DOTNET_CHUNK_SIZE 24

/* Such a method is in no assembly. The runtime's own stubs are among them. */
static inline bool dotnet_is_dynamic(struct dotnet_method method)
{
	return (method.flags & 7) == 7;
}

/*
 * The word before a dynamic method's name has this flag if the program has made it, and can free
 * it.
 */
#define DOTNET_IS_PROGRAMS (UINT64_C(0x4000) << 32)

/* Where a dynamic method has the address of its name. */
static inline uint64_t dotnet_dynamic_name(const struct dotnet *clr, uint64_t method)
{
	return method + (clr->version == 8 ? 24 : 32);
}

static inline uint64_t dotnet_chunk(uint64_t address, struct dotnet_method method)
{
	return address - method.words_into_chunk * sizeof(address) - DOTNET_CHUNK_SIZE;
}

/* In a MethodTable. In .NET 8 it is the module that has loaded a generic type, not its own. */
#define DOTNET_TYPE_MODULE 24

/* The PEImage of @module. */
static inline uint64_t dotnet_image(const struct dotnet *clr, const void *memory, uint64_t module)
{
	return runtime_read_word(memory,
				 runtime_read_word(memory, module + clr->module_assembly) + 8);
}

/* In a PEImageLayout, which says where an image is in memory. */
#define DOTNET_LAYOUT_BASE 8

/* In a PE file: where the offset of its main header is, and then in that header. */
#define PE_HEADER_OFFSET  0x3c
#define PE_TIMESTAMP	  8
#define PE_DIRECTORIES_64 136

/*
 * A frame's id is the address of its code. Its position is 0 if that code lasts as long as the
 * process, and otherwise a stamp that tells the method from any other at that address. No
 * stamp is DOTNET_DOUBT, which is for a method that may have come after the sample.
 */
#define DOTNET_DOUBT 4
