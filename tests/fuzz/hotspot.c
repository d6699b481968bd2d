// SPDX-License-Identifier: BSD-2-Clause
/* All that reads a JVM's memory. That memory is the rest of the input, at address 0. */
#include "tests/fuzz/steppers.h"
#include "user/runtime/hotspot/hotspot_probe.h"

extern const struct runtime hotspot_runtime;

static void take_variables(struct cursor *input, struct hotspot_tables *tables)
{
	for (size_t i = 0; i < HOTSPOT_VARIABLES; i++)
		tables->variables[i] = cursor_u64(input);
}

static bool probe(struct hotspot_tables *tables, struct runtime_facts *facts)
{
	const struct hotspot *jvm = hotspot_of(facts);

	check(!hotspot_tables_load(tables));

	bool is_readable = hotspot_probe(tables, (struct hotspot *)facts) == PROBE_READABLE;

	hotspot_tables_deinit(tables);
	for (size_t i = 0; i < HOTSPOT_FIELDS; i++)
		check(jvm->fields[i].size <= sizeof(uint64_t));
	check(!is_readable ||
	      (jvm->interpreter_size && jvm->heaps[0].start <= jvm->heaps[2].start));
	return is_readable;
}

FUZZ_IN_PLACE(hotspot_probe)
{
	struct process_memory memory = { .cache = &(struct memory_cache){} };
	struct hotspot_tables tables = { .memory = &memory };

	take_variables(&input, &tables);
	memory.fd = input_fd(input);
	probe(&tables, &(struct runtime_facts){});
}

/* The stack is in the same memory. A process can change after its probe, so any verdict will do. */
FUZZ_IN_PLACE(hotspot_frames)
{
	struct process_memory memory = { .cache = &(struct memory_cache){} };
	struct hotspot_tables tables = { .memory = &memory };
	struct runtime_facts facts = {};

	take_variables(&input, &tables);

	struct unwind_state state = take_state(&input, 0);

	memory.fd = input_fd(input);
	probe(&tables, &facts);
	step_and_name(&hotspot_runtime, &facts, state, memory, input, 0);
}
