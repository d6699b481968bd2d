// SPDX-License-Identifier: BSD-2-Clause
/*
 * HotSpot, the JVM of OpenJDK. Its frames lie on the native stack, and bpf/runtime/hotspot/ steps
 * them. This folder finds the JVM's layout in its own tables, and names the frames.
 */
#include "base/elf/elf_symbols.h"
#include "base/text.h"
#include "base/util.h"
#include "user/runtime/hotspot/hotspot_names.h"
#include "user/runtime/hotspot/hotspot_probe.h"
#include "user/runtime/native_step.h"

#include "bpf/runtime/hotspot/hotspot.skel.h"
#include "bpf/runtime/hotspot/hotspot_step.h"

#define LIBRARY "libjvm.so"

static bool matches(const char *path)
{
	return starts_with(base_name(path), LIBRARY);
}

static enum probe_verdict probe_process(const struct elf_file *elf, uint64_t bias,
					const struct process_memory *memory,
					struct runtime_facts *facts)
{
	CLEANUP(hotspot_tables_deinit) struct hotspot_tables tables = { .memory = memory };
	struct elf_symbol symbols[HOTSPOT_VARIABLES];

	for (size_t i = 0; i < HOTSPOT_VARIABLES; i++)
		symbols[i] = (struct elf_symbol){ .name = hotspot_variable_names[i] };
	elf_symbols_find(elf, SHT_DYNSYM, symbols, HOTSPOT_VARIABLES);
	for (size_t i = 0; i < HOTSPOT_VARIABLES; i++) {
		if (!symbols[i].is_found)
			return PROBE_OTHER_VERSION;
		tables.variables[i] = process_memory_word(memory, bias + symbols[i].address);
	}
	if (hotspot_tables_load(&tables))
		return PROBE_UNRELATED;
	return hotspot_probe(&tables, (struct hotspot *)facts);
}

static uint64_t count_frees(const struct runtime_facts *facts, const struct process_memory *memory)
{
	return (uint32_t)process_memory_word(memory, hotspot_of(facts)->unload_count);
}

/* This matters only under --unwind fp, where a perf map has to name the frames. */
static bool keeps_frame_pointers(const struct runtime_facts *facts)
{
	return hotspot_of(facts)->preserves_frame_pointer;
}

/*
 * A thread allocates from a buffer of its own, its TLAB. The JVM tells its flight recorder of each
 * object that needs a new buffer, or that goes outside one, whether or not the recorder is on. JDK
 * 8 has longer names for those functions, and its early builds do not pass the object.
 */
static size_t find_allocation_hooks(const struct elf_file *elf,
				    struct allocation_hook hooks[MAX_ALLOCATION_HOOKS])
{
	struct elf_symbols symbols;
	GElf_Sym symbol;
	size_t count = 0;

	elf_symbols_start(&symbols, elf, SHT_SYMTAB);
	while (count < MAX_ALLOCATION_HOOKS && elf_symbols_next(&symbols, &symbol)) {
		const char *name = GELF_ST_TYPE(symbol.st_info) == STT_FUNC ?
					   elf_symbols_name(&symbols, &symbol) :
					   "";

		if (!starts_with(name, "_ZN11AllocTracer") || strchr(name, '.'))
			continue;

		uint8_t size = strstr(name, "HeapWord") ? 2 : 1;

		if (strstr(name, "send_allocation_in_new_tlab"))
			hooks[count++] =
				(struct allocation_hook){ symbol.st_value, 0, size + 1, size };
		else if (strstr(name, "send_allocation_outside_tlab"))
			hooks[count++] = (struct allocation_hook){ symbol.st_value, 0, size, size };
	}
	return count == MAX_ALLOCATION_HOOKS ? count : 0;
}

const struct runtime hotspot_runtime = {
	.title = "Java",
	.language = "java",
	.known_versions = "a HotSpot JVM with the structures of JDK 8 to 25",
	.other_builds = "a JVM whose code cache is not as its own tables say",
	.hint =
		&(const struct unnamed_hint){
			"java", LIBRARY, "Java code",
			"To read it, stacktap needs CAP_SYS_PTRACE, a HotSpot JVM, and any --unwind but fp." },
	.bpf_object = hotspot_bpf__elf_bytes,
	.programs = "java*",
	.matches = matches,
	.probe_process = probe_process,
	.find_allocation_hooks = find_allocation_hooks,
	.keeps_frame_pointers = keeps_frame_pointers,
	.stepper = &(const struct stepper_ops){ runtime_step, hotspot_name,
						.count_frees = count_frees },
};
