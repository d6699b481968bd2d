// SPDX-License-Identifier: BSD-2-Clause
/*
 * A frame's method was alive at the sample. If it still has the frame's stamp after its name has
 * been read, it was alive all along, and so were the methods that are inlined in it.
 */
#include "user/runtime/hotspot/hotspot_names.h"

#include "base/util.h"
#include "user/runtime/hotspot/hotspot_loops.h"
#include "user/runtime/hotspot/hotspot_methods.h"

#define MAX_BLOB_NAME 64

static const char *const other_names[] = {
	[HOTSPOT_UNKNOWN] = "",
	[HOTSPOT_BETWEEN_FRAMES] = "Interpreter",
	[HOTSPOT_CALL_STUB] = "call_stub",
	[HOTSPOT_RETURN_BARRIER] = "continuation",
};

/* The JVM's own code is named in brackets. */
static size_t name_stub(const char *name, struct language_frame *function)
{
	function->line = function->first_line = 0;
	*function->file = '\0';
	snprintf(function->name, sizeof(function->name), "[%s]", name);
	return *name != '\0';
}

static size_t name_blob(struct hotspot_reader reader, struct runtime_frame frame,
			struct language_frame *function)
{
	char name[MAX_BLOB_NAME];

	process_memory_string(reader.memory, name, sizeof(name), frame.id);
	return name_stub(name, function);
}

static bool is_same_method(struct hotspot_reader reader, struct runtime_frame frame)
{
	return hotspot_method_stamp(reader, hotspot_read(reader, frame.id, METHOD_CONST_METHOD)) ==
	       hotspot_frame_stamp(frame);
}

/* A freed nmethod keeps its header until that is overwritten. An unloaded one loses its method. */
static bool is_same_nmethod(struct hotspot_reader reader, struct runtime_frame frame)
{
	uint64_t blob = frame.id;

	return hotspot_find_blob(reader, blob) == blob &&
	       hotspot_read(reader, blob - reader.jvm->block_size, BLOCK_IS_USED) &&
	       hotspot_read(reader, blob, NMETHOD_METHOD) &&
	       hotspot_read(reader, blob, NMETHOD_COMPILE_ID) == hotspot_frame_stamp(frame);
}

/* Where the JVM has no record of the inlined methods at @pc, it is the compiled method's. */
static bool find_scopes(const struct nmethod *nmethod, uint64_t pc, struct scope_chain *chain)
{
	struct pc_desc next = nmethod_pc_desc(nmethod, nmethod_find_pc_desc(nmethod, pc));

	if (next.scope && (next.pc == pc || nmethod->is_fully_described))
		return nmethod_read_scopes(nmethod, next.scope, chain);
	if (nmethod->is_fully_described || !nmethod_find_loop(nmethod, pc, chain)) {
		chain->depth = 1;
		chain->scopes[0] = (struct scope){ nmethod->method, -1 };
	}
	return true;
}

static size_t name_compiled(struct hotspot_reader reader, struct runtime_frame frame,
			    struct language_frame *functions)
{
	struct nmethod nmethod = nmethod_at(reader, frame.id);
	struct scope_chain chain;

	if (!find_scopes(&nmethod, frame.id + hotspot_frame_offset(frame), &chain))
		return 0;
	for (size_t i = 0; i < chain.depth; i++)
		if (!hotspot_describe(reader, chain.scopes[i].method, chain.scopes[i].index,
				      &functions[chain.depth - 1 - i]))
			return 0;
	return chain.depth;
}

size_t hotspot_name(const struct runtime_facts *facts, const struct process_memory *memory,
		    struct runtime_frame frame,
		    struct language_frame functions[MAX_INLINED_FUNCTIONS])
{
	struct hotspot_reader reader = { hotspot_of(facts), memory };
	struct hotspot_reader uncached = { reader.jvm, UNCACHED(memory) };
	size_t count;

	if (frame.position == POSITION_OF_TYPE)
		return hotspot_describe_class(reader, frame.id, functions);
	switch (hotspot_frame_kind(frame)) {
	case HOTSPOT_INTERPRETED:
		return hotspot_describe(reader, frame.id, (int32_t)hotspot_frame_offset(frame),
					functions) &&
		       is_same_method(uncached, frame);
	case HOTSPOT_COMPILED:
		count = name_compiled(reader, frame, functions);
		return is_same_nmethod(uncached, frame) ? count : 0;
	case HOTSPOT_BLOB:
		return name_blob(reader, frame, functions);
	default:
		return name_stub(frame.id < ARRAY_SIZE(other_names) ? other_names[frame.id] : "",
				 functions);
	}
}
