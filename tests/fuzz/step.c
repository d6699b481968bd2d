// SPDX-License-Identifier: BSD-2-Clause
/* The unwind step and the snapshot unwinder, on any rules, registers and stack. */
#include <sanitizer/asan_interface.h>

#include "tests/fuzz/fuzz.h"
#include "user/unwind/unwinder.h"

#define RULES 8

/* Each rule covers this much code, and then they come round again. */
#define RULE_REACH UINT64_C(16)

/* Every address in an input has two bytes, so that mutations often hit the stack. */
static uint64_t take_address(struct cursor *input)
{
	return cursor_signed(input, 2);
}

static uint64_t locate(void *context, uint64_t address)
{
	(void)context;
	if (address >> 63)
		return 0;
	return address & 0x4000 ? FRAME_ANONYMOUS | address :
				  frame_in_file(1, address % (RULES * RULE_REACH));
}

static int describe(void *context, uint32_t file, uint64_t offset, struct rows *rows)
{
	const struct unwind_rule *rules = context;

	check(file == 1 && !(offset & ~FRAME_CALL_SITES));
	rows->end = CHUNK_SIZE;
	for (size_t i = 0; i < RULES; i++)
		check(!rows_add(rows, i * RULE_REACH, &rules[i]));
	return 0;
}

static bool has_table(void *context, uint64_t frame)
{
	(void)context, (void)frame;
	return true;
}

static void publish(void *context, uint64_t chunk, const struct unwind_table *table)
{
	(void)context, (void)chunk;
	check(table->rows && table->rows <= RULES);
}

static struct unwind_state take_state(struct cursor *input)
{
	struct unwind_state state = { .pc = take_address(input) };
	uint8_t flags = cursor_u8(input);

	state.pc_is_exact = flags & 1;
	state.in_chain = flags & 2;
	state.chain_is_cut = flags & 4;
	state.known = cursor_u32(input);
	state.spilled = cursor_u32(input);
	state.stack_top = take_address(input);
	state.environment_end = take_address(input);
	for (size_t i = 0; i < ABI_REGS; i++)
		state.regs[i] = take_address(input);
	return state;
}

/* The stack is the rest of the input, at address 0. */
static struct snapshot_record *take_snapshot(struct cursor *input)
{
	struct unwind_state state = take_state(input);
	size_t words = MIN(input->left / 2, SNAPSHOT_MAX_BLOCKS * SNAPSHOT_BLOCK_SIZE / 8);
	struct snapshot_record *snapshot = malloc(sizeof(*snapshot) + 8 * words);

	check(snapshot);
	*snapshot = (struct snapshot_record){ .state = state, .size = 8 * words };
	snapshot->unreadable[1] = true;
	for (size_t i = 0; i < words; i++)
		memcpy(snapshot->stack + 8 * i, &(uint64_t){ take_address(input) }, 8);
	return snapshot;
}

/* No rule may lead into the arguments and the environment, so reading them is made a finding. */
static void forbid_environment(struct snapshot_record *snapshot)
{
	uint64_t start = snapshot->state.stack_top;
	uint64_t end = MIN(snapshot->state.environment_end, snapshot->size);

	if (!snapshot->state.in_chain && start < end)
		__asan_poison_memory_region(snapshot->stack + start, end - start);
}

FUZZ(step)
{
	static union unwind_cell cells[ARENA_MIN_SIZE / sizeof(union unwind_cell)];
	struct unwind_rule rules[RULES];
	const void *given = cursor_skip(&input, sizeof(rules));

	if (!given)
		return;
	memcpy(rules, given, sizeof(rules));

	AUTO_FREE struct snapshot_record *snapshot = take_snapshot(&input);
	struct arena *arena =
		arena_create(cells, sizeof(cells), &(struct arena_reader){ .publish = publish });
	struct unwind_process process = { rules, locate, has_table, describe, NULL };
	struct user_stack stack;

	user_stack_start(&stack, &snapshot->state, NULL, 0);
	forbid_environment(snapshot);
	check(arena && !unwinder_finish(arena, snapshot, &process, &stack));
	check(stack.status < STACK_STATUSES && stack.depth <= MAX_USER_FRAMES);
	check(stack.status != STACK_TRUNCATED || stack.depth == MAX_USER_FRAMES ||
	      snapshot->state.chain_is_cut);
	arena_destroy(arena);
}
