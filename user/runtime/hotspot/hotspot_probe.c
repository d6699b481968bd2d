// SPDX-License-Identifier: BSD-2-Clause
#include "user/runtime/hotspot/hotspot_probe.h"

#include "base/util.h"
#include "user/runtime/native_step.h"

#include "bpf/runtime/hotspot/hotspot_objects.h"

/* A JVM has a few hundred. */
#define MAX_COUNTERS 1024

/* The first of these names that the JVM has is taken. */
static const char *const field_names[HOTSPOT_FIELDS][2] = {
	[BLOCK_IS_USED] = { "HeapBlock::Header::_used" },
	[BLOB_NAME] = { "CodeBlob::_name" },
	[BLOB_HEADER_SIZE] = { "CodeBlob::_header_size" },
	[BLOB_FRAME_WORDS] = { "CodeBlob::_frame_size" },
	[BLOB_FRAME_COMPLETE] = { "CodeBlob::_frame_complete_offset" },
	[BLOB_CODE] = { "CodeBlob::_code_offset", "CodeBlob::_code_begin" },
	[BLOB_OOP_MAPS] = { "CodeBlob::_oop_maps" },
	[OOP_MAP_COUNT] = { "ImmutableOopMapSet::_count", "OopMapSet::_om_count" },
	[NMETHOD_METHOD] = { "nmethod::_method", "CompiledMethod::_method" },
	[NMETHOD_COMPILE_ID] = { "nmethod::_compile_id" },
	[NMETHOD_STUBS] = { "nmethod::_stub_offset" },
	[NMETHOD_ORIGINAL_PC] = { "nmethod::_orig_pc_offset" },
	[NMETHOD_MUTABLE_DATA] = { "CodeBlob::_mutable_data" },
	[NMETHOD_IMMUTABLE_DATA] = { "nmethod::_immutable_data" },

	/* In the mutable data, the metadata follows the relocations. */
	[NMETHOD_METADATA] = { "nmethod::_metadata_offset", "CodeBlob::_relocation_size" },
	[NMETHOD_SCOPES] = { "nmethod::_scopes_data_offset", "CompiledMethod::_scopes_data_begin" },
	[NMETHOD_PC_DESCS] = { "nmethod::_scopes_pcs_offset" },
	[NMETHOD_PC_DESCS_END] = { "nmethod::_dependencies_offset",
				   "nmethod::_scopes_data_offset" },
	[METHOD_CONST_METHOD] = { "Method::_constMethod" },
	[CONST_METHOD_POOL] = { "ConstMethod::_constants" },
	[CONST_METHOD_FLAGS] = { "ConstMethod::_flags._flags", "ConstMethod::_flags" },
	[CONST_METHOD_CODE_SIZE] = { "ConstMethod::_code_size" },
	[CONST_METHOD_NAME_INDEX] = { "ConstMethod::_name_index" },
	[POOL_CLASS] = { "ConstantPool::_pool_holder" },
	[POOL_FILE_INDEX] = { "ConstantPool::_source_file_name_index" },
	[CLASS_FILE_INDEX] = { "InstanceKlass::_source_file_name_index" },
	[CLASS_NAME] = { "Klass::_name" },
	[SYMBOL_HASH] = { "Symbol::_identity_hash", "Symbol::_hash_and_refcount" },
	[SYMBOL_LENGTH] = { "Symbol::_length" },
	[SYMBOL_TEXT] = { "Symbol::_body" },
};

static const uint64_t optional_fields = 1U << NMETHOD_MUTABLE_DATA | 1U << NMETHOD_IMMUTABLE_DATA |
					1U << POOL_FILE_INDEX | 1U << CLASS_FILE_INDEX;

static bool find_layout(const struct hotspot_tables *tables, struct hotspot *jvm)
{
	for (size_t i = 0; i < HOTSPOT_FIELDS; i++) {
		jvm->fields[i] = hotspot_find_field(tables, field_names[i][0]);
		if (!jvm->fields[i].size && field_names[i][1])
			jvm->fields[i] = hotspot_find_field(tables, field_names[i][1]);
		if (!jvm->fields[i].size && !(optional_fields >> i & 1))
			return false;
	}

	/* JDK 23 and 24 keep the mutable data in the blob. */
	if (jvm->fields[NMETHOD_IMMUTABLE_DATA].size && !jvm->fields[NMETHOD_MUTABLE_DATA].size)
		jvm->fields[NMETHOD_MUTABLE_DATA] =
			hotspot_find_field(tables, "CodeBlob::_data_offset");

	/* Where the hash shares a word with a count that changes, it is the upper half. */
	jvm->fields[SYMBOL_HASH].offset += jvm->fields[SYMBOL_HASH].size - sizeof(uint16_t);
	jvm->fields[SYMBOL_HASH].size = sizeof(uint16_t);
	jvm->block_size = hotspot_type_size(tables, "HeapBlock");
	jvm->nmethod_size = hotspot_type_size(tables, "nmethod");
	jvm->const_method_size = hotspot_type_size(tables, "ConstMethod");
	jvm->pool_size = hotspot_type_size(tables, "ConstantPool");
	return jvm->block_size && jvm->nmethod_size && jvm->const_method_size && jvm->pool_size;
}

static int compare_heaps(const void *a, const void *b)
{
	return COMPARE(((const struct hotspot_heap *)a)->start,
		       ((const struct hotspot_heap *)b)->start);
}

static struct hotspot_heap read_heap(const struct hotspot_tables *tables, uint64_t heap,
				     struct hotspot *jvm)
{
	uint64_t code = heap + hotspot_find_field(tables, "CodeHeap::_memory").offset;
	uint64_t map = heap + hotspot_find_field(tables, "CodeHeap::_segmap").offset;

	jvm->code_end =
		MAX(jvm->code_end, hotspot_value(tables, code, "VirtualSpace::_high_boundary"));
	jvm->segment_shift = hotspot_value(tables, heap, "CodeHeap::_log2_segment_size");
	return (struct hotspot_heap){ hotspot_value(tables, code, "VirtualSpace::_low"),
				      hotspot_value(tables, map, "VirtualSpace::_low") };
}

/* JDK 8 has one heap. Later ones have an array of heaps. */
static bool find_code_cache(const struct hotspot_tables *tables, struct hotspot *jvm)
{
	uint64_t only = hotspot_value(tables, 0, "CodeCache::_heap");
	uint64_t array = hotspot_value(tables, 0, "CodeCache::_heaps");
	uint64_t items = hotspot_value(tables, array, "GrowableArray<int>::_data");
	uint64_t count = hotspot_value(tables, array, "GrowableArrayBase::_len") ?:
				 hotspot_value(tables, array, "GenericGrowableArray::_len");

	if (!only && (!count || count > HOTSPOT_MAX_HEAPS))
		return false;
	for (size_t i = 0; i < HOTSPOT_MAX_HEAPS; i++) {
		uint64_t slot = items + MIN(i, count - 1) * sizeof(uint64_t);

		jvm->heaps[i] =
			read_heap(tables, only ?: process_memory_word(tables->memory, slot), jvm);
	}
	qsort(jvm->heaps, HOTSPOT_MAX_HEAPS, sizeof(*jvm->heaps), compare_heaps);
	return true;
}

/*
 * Returns false until the interpreter's size is final. From JDK 9, the JVM gives back the room that
 * it did not need. If a later one should not, then it is final once there is a second thread.
 */
static bool find_interpreter(const struct hotspot_tables *tables, struct hotspot *jvm)
{
	uint64_t queue = hotspot_value(tables, 0, "AbstractInterpreter::_code");

	jvm->interpreter_start = hotspot_value(tables, queue, "StubQueue::_stub_buffer");
	jvm->interpreter_size = hotspot_value(tables, queue, "StubQueue::_buffer_limit");
	jvm->call_stub_return = hotspot_value(tables, 0, "StubRoutines::_call_stub_return_address");
	return jvm->interpreter_size && jvm->call_stub_return &&
	       (jvm->version == 8 ||
		jvm->interpreter_size == hotspot_value(tables, queue, "StubQueue::_queue_end") ||
		hotspot_value(tables, 0, "Threads::_number_of_threads") > 1);
}

static bool finds_interpreter_blob(struct hotspot_reader reader)
{
	uint64_t last = reader.jvm->interpreter_start + reader.jvm->interpreter_size - 1;
	uint64_t blob = hotspot_find_blob(reader, last);
	char name[16];

	process_memory_string(reader.memory, name, sizeof(name),
			      hotspot_read(reader, blob, BLOB_NAME));
	return !strcmp(name, "Interpreter") && !hotspot_is_nmethod(reader, blob) &&
	       hotspot_is_code(reader.jvm, reader.jvm->call_stub_return);
}

/* The address of one of the counters that jstat shows, or 0. */
static uint64_t find_counter(const struct hotspot_tables *tables, const char *wanted)
{
	uint64_t header = hotspot_value(tables, 0, "PerfMemory::_prologue");
	uint64_t entry = header + hotspot_value(tables, header, "PerfDataPrologue::entry_offset");
	uint64_t count = hotspot_value(tables, header, "PerfDataPrologue::num_entries");
	char name[32];

	for (count = MIN(count, MAX_COUNTERS); count--;
	     entry += hotspot_value(tables, entry, "PerfDataEntry::entry_length")) {
		process_memory_string(
			tables->memory, name, sizeof(name),
			entry + hotspot_value(tables, entry, "PerfDataEntry::name_offset"));
		if (!strcmp(name, wanted))
			return entry + hotspot_value(tables, entry, "PerfDataEntry::data_offset");
	}
	return 0;
}

/* -XX:-UsePerfData leaves only the number of collections, any of which may unload classes. */
static uint64_t find_unload_count(const struct hotspot_tables *tables)
{
	return find_counter(tables, "java.cls.unloadedClasses") ?:
		       hotspot_value(tables, 0, "Universe::_collectedHeap") +
			       hotspot_find_field(tables, "CollectedHeap::_total_collections")
				       .offset;
}

enum probe_verdict hotspot_probe(const struct hotspot_tables *tables, struct hotspot *jvm)
{
	if (!find_layout(tables, jvm))
		return PROBE_OTHER_VERSION;

	/* The JVM of JDK 8 calls itself version 25. */
	jvm->version = hotspot_find_field(tables, "CodeCache::_heap").size ?
			       8 :
			       hotspot_value(tables, 0, "Abstract_VM_Version::_vm_major_version");
	if (!find_interpreter(tables, jvm))
		return PROBE_STARTING;
	if (!find_code_cache(tables, jvm) ||
	    !finds_interpreter_blob((struct hotspot_reader){ jvm, tables->memory }))
		return PROBE_OTHER_BUILD;
	jvm->unload_count = find_unload_count(tables);
	jvm->preserves_frame_pointer = hotspot_has_option(tables, "PreserveFramePointer");
	jvm->uses_zgc = hotspot_has_option(tables, "UseZGC");
	return PROBE_READABLE;
}
