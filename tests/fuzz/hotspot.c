// SPDX-License-Identifier: BSD-2-Clause
/* All that reads a JVM's memory. That memory is the rest of the input, at address 0. */
#include "tests/fuzz/fuzz.h"
#include "user/runtime/hotspot/hotspot_probe.h"

#define MAX_STEPS 16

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

/* Each address has two bytes, so that mutations often hit something. */
static struct unwind_state take_state(struct cursor *input)
{
	struct unwind_state state = { .pc = cursor_unsigned(input, 2),
				      .known = UINT32_MAX,
				      .stack_top = UINT32_MAX };
	uint64_t sp = cursor_unsigned(input, 2), fp = cursor_unsigned(input, 2);
	uint64_t other = cursor_unsigned(input, 2);

	for (size_t i = 0; i < ABI_REGS; i++)
		state.regs[i] = i == ABI_SP ? sp : i == ABI_FP ? fp : other;
	state.pc_is_exact = cursor_u8(input) & 1;
	return state;
}

static void name(const struct runtime_facts *facts, const struct process_memory *memory,
		 struct runtime_frame frame)
{
	static struct language_frame functions[MAX_INLINED_FUNCTIONS];
	size_t count = hotspot_runtime.stepper->name(facts, memory, frame, functions);

	check(frame.position <= FRAME_MAX_POSITION && count <= ARRAY_SIZE(functions));
	for (size_t i = 0; i < count; i++)
		check(*functions[i].name && memchr(functions[i].name, 0, MAX_SOURCE_TEXT) &&
		      memchr(functions[i].file, 0, MAX_SOURCE_TEXT));
}

/* The stack is in the same memory. A process can change after its probe, so any verdict will do. */
FUZZ_IN_PLACE(hotspot_frames)
{
	struct process_memory memory = { .cache = &(struct memory_cache){} };
	struct hotspot_tables tables = { .memory = &memory };
	struct runtime_facts facts = {};

	take_variables(&input, &tables);

	struct unwind_state state = take_state(&input);
	size_t size = MIN(input.left, SNAPSHOT_MAX_BLOCKS * SNAPSHOT_BLOCK_SIZE);
	AUTO_FREE struct snapshot_record *snapshot = calloc(1, sizeof(*snapshot) + size);
	struct runtime_step step = { .status = STACK_UNFINISHED };

	check(snapshot);
	if (size)
		memcpy(snapshot->stack, input.at, snapshot->size = size);
	memory.snapshot = snapshot;
	memory.fd = input_fd(input);
	hotspot_runtime.prepare();
	probe(&tables, &facts);
	for (int i = 0; i < MAX_STEPS && step.status == STACK_UNFINISHED; i++) {
		uint64_t sp = state.regs[ABI_SP];

		if (!hotspot_runtime.stepper->step(&facts, &state, &memory, &step))
			break;
		check(step.status != STACK_WHOLE && state.regs[ABI_SP] >= sp);
		name(&facts, &memory, step.frame);
	}
}
