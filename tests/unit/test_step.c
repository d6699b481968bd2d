// SPDX-License-Identifier: BSD-2-Clause
/* The unwind step, on made-up stacks. test_single_step.c has it on real ones. */
#include "bpf/shared/unwind_step.h"
#include "tests/unit/unit.h"
#include "user/unwind/arch.h"

#define BASE  UINT64_C(0x7ffff000)
#define TOP   (BASE + 8 * UINT64_C(48))
#define WORDS 64

/* Memory is WORDS words at BASE. The arguments and the environment start at TOP. */
static inline bool unwind_memory_read(const void *memory, uint64_t address, uint64_t *value)
{
	if (address - BASE > 8 * (uint64_t)(WORDS - 1))
		return false;
	assert_true(address + 8 <= TOP);
	memcpy(value, (const char *)memory + (address - BASE), sizeof(*value));
	return true;
}

static struct unwind_state state_at(uint64_t sp, uint64_t fp)
{
	return (struct unwind_state){
		.pc = 0x1000,
		.regs = { [ABI_SP] = sp, [ABI_FP] = fp },
		.known = UINT32_MAX,
		.stack_top = TOP,
		.environment_end = BASE + 8 * (uint64_t)WORDS,
	};
}

static const struct unwind_rule frame_pointer = { .kind = RULE_FRAME_POINTER };

TEST(frame_pointer_chain_that_just_ends_is_not_whole)
{
	uint64_t stack[WORDS] = { [2] = BASE + 80, 0x2000, [10] = 0, 0x3000 };
	struct unwind_state walk = state_at(BASE, BASE + 16);

	assert_int_equal(unwind_step(&walk, &frame_pointer, stack), STACK_UNFINISHED);
	assert_int_equal(unwind_address(&walk), 0x1fff);
	assert_int_equal(unwind_step(&walk, &frame_pointer, stack), STACK_UNFINISHED);
	assert_int_equal(walk.pc, 0x3000);
	assert_int_equal(unwind_step(&walk, &frame_pointer, stack), STACK_INCOMPLETE);
}

TEST(entry_needs_both_the_top_of_the_stack_and_no_frame_pointer)
{
	uint64_t stack[WORDS] = {};
	struct unwind_state at_entry = state_at(TOP, 0), with_junk = state_at(TOP, 5);

	assert_int_equal(unwind_step(&at_entry, &frame_pointer, stack), STACK_WHOLE);
	assert_int_equal(unwind_step(&with_junk, &frame_pointer, stack), STACK_INCOMPLETE);
}

TEST(entry_may_point_its_frame_pointer_at_the_top_of_the_stack)
{
	uint64_t stack[WORDS] = {};
	struct unwind_state at_entry = state_at(TOP, TOP), further_down = state_at(BASE, TOP);

	assert_int_equal(unwind_step(&at_entry, &frame_pointer, stack), STACK_WHOLE);
	assert_int_equal(unwind_step(&further_down, &frame_pointer, stack), STACK_INCOMPLETE);
}

TEST(scratch_register_is_unknown_after_a_step)
{
	uint64_t stack[WORDS] = { 0x2000, 0x3000 };
	struct unwind_state walk = state_at(BASE, 1);
	struct unwind_rule rule = arch_leaf_rule();

	rule.flags = rule.cfa_reg = 0;
	rule.cfa_offset = 8;
	rule.ra_offset = -8;
	walk.regs[0] = BASE;
	assert_int_equal(unwind_step(&walk, &rule, stack), STACK_UNFINISHED);
	assert_int_equal(walk.pc, 0x2000);
	walk.regs[0] = BASE + 8;
	assert_int_equal(unwind_step(&walk, &rule, stack), STACK_INCOMPLETE);
}

/* The reader above has the assertion. */
TEST(no_rule_makes_it_read_the_environment)
{
	uint64_t stack[WORDS];
	int steps = 0;

	for (int round = 0; round < 100000; round++) {
		struct unwind_state walk =
			state_at(BASE + random_below(512), BASE + 8 * random_below(WORDS));
		struct unwind_rule rule;

		for (size_t i = 0; i < WORDS; i++)
			stack[i] = BASE + random_below(512);
		do {
			rule = (struct unwind_rule){
				.kind = random_below(RULE_ENTRY),
				.flags = random_below(64),
				.cfa_reg = random_below(2) ? ABI_SP : random_below(256),
				.ra_reg = random_below(256),
				.cfa_offset = (int32_t)random_below(100),
				.ra_offset = (int32_t)random_below(100) - 50,
				.saved = { (int8_t)random_below(256) },
				.extras = random_below(2) ? 0 : random_below(32),
			};
		} while (unwind_step(&walk, &rule, stack) == STACK_UNFINISHED && ++steps);
	}
	assert_true(steps > 10000);
}

RUN_TESTS(T(frame_pointer_chain_that_just_ends_is_not_whole),
	  T(entry_needs_both_the_top_of_the_stack_and_no_frame_pointer),
	  T(entry_may_point_its_frame_pointer_at_the_top_of_the_stack),
	  T(scratch_register_is_unknown_after_a_step), T(no_rule_makes_it_read_the_environment))
