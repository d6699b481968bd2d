// SPDX-License-Identifier: BSD-2-Clause
/*
 * Whose loop a sample is in, for the shapes that the compilers give to loops. Each is drawn as a
 * string, with a letter for each instruction:
 *
 *	.	any other instruction		*	the same, and the sample is here
 *	( )	a loop's head, and its backward jump
 *	o i	a poll of the outer method's loop, or of the inlined one's
 *	c	the place that a call in the inlined method returns to
 */
#include <sys/mman.h>

#include "tests/unit/unit.h"
#include "user/decode/instruction.h"
#include "user/runtime/hotspot/hotspot_loops.h"

#define OUTER	1000
#define INLINED 2000
#define NOBODY	0

/* Offsets in ->scopes. */
enum {
	OUTER_LOOP = 1,
	OUTER_CALL = 4,
	INLINED_LOOP = 7,
};

struct image {
	uint64_t metadata[2];
	uint8_t scopes[16];
	struct {
		int32_t offset, scope, unused[2];
	} pc_descs[16];
	uint32_t code[32];
};

/* Every instruction takes four bytes. */
#ifdef __x86_64__
#define NOP		  0x00401f0f
#define POLL		  0x90028541
#define BRANCH_BACK(many) (0x00759090 | (uint32_t)(uint8_t)(-4 * ((many) + 1)) << 24)
#else
#define NOP		  0xd503201f
#define POLL		  0xb940011f
#define BRANCH_BACK(many) (0x54000001 | (-(uint32_t)(many)&0x7ffff) << 5)
#endif

static uint64_t owner_in(const char *shape)
{
	struct image image = { { OUTER, INLINED },
			       .scopes = { 0, 0, 1, 10, 0, 1, 5, OUTER_CALL, 2, 3 } };
	int heads[8], depth = 0;
	size_t records = 0;

	for (int i = 0; shape[i]; i++) {
		image.code[i] = strchr("oi", shape[i]) ? POLL : NOP;
		if (shape[i] == '(')
			heads[depth++] = i;
		if (shape[i] == ')' && depth--)
			image.code[i] = BRANCH_BACK(i - heads[depth]);
		if (!strchr("oic", shape[i]))
			continue;
		image.pc_descs[records].offset = 4 * i;
		image.pc_descs[records++].scope = shape[i] == 'o' ? OUTER_LOOP : INLINED_LOOP;
	}

	AUTO_CLOSE int fd = memfd_create("jvm", 0);
	const struct hotspot jvm = { .version = 17 };
	struct nmethod nmethod = { { &jvm, &(struct process_memory){ .fd = fd } },
				   OUTER,
				   .code = offsetof(struct image, code),
				   .code_end = offsetof(struct image, code) + 4 * strlen(shape),
				   .metadata = offsetof(struct image, metadata),
				   .scopes = offsetof(struct image, scopes),
				   .pc_descs = offsetof(struct image, pc_descs),
				   .pc_desc_count = records };
	struct scope_chain chain;

	require(write(fd, &image, sizeof(image)) == sizeof(image) && !instruction_prepare());
	if (!nmethod_find_loop(&nmethod, nmethod.code + 4 * strcspn(shape, "*"), &chain))
		return NOBODY;
	return chain.scopes[chain.depth - 1].method;
}

TEST(loop_is_its_polls_wherever_in_it_the_poll_is)
{
	assert_int_equal(owner_in("(*i)"), INLINED);
	assert_int_equal(owner_in("(i*)"), INLINED);
	assert_int_equal(owner_in("((*i)o)"), INLINED);
	assert_int_equal(owner_in("((*)i)"), INLINED);
}

TEST(code_outside_a_loop_is_not_that_of_the_next_poll)
{
	assert_int_equal(owner_in("*(.i)"), NOBODY);
	assert_int_equal(owner_in("(*)(.i)"), NOBODY);
	assert_int_equal(owner_in("((*)(.i))"), NOBODY);
	assert_int_equal(owner_in("((*)(.i)o)"), OUTER);
}

TEST(poll_of_a_copied_first_round_does_not_claim_the_outer_loop)
{
	assert_int_equal(owner_in("(*i(.i))"), NOBODY);
	assert_int_equal(owner_in("(*i(.i)o)"), OUTER);
}

TEST(call_does_not_claim_the_loop_around_it)
{
	assert_int_equal(owner_in("(*.c)"), NOBODY);
}

RUN_TESTS(T(loop_is_its_polls_wherever_in_it_the_poll_is),
	  T(code_outside_a_loop_is_not_that_of_the_next_poll),
	  T(poll_of_a_copied_first_round_does_not_claim_the_outer_loop),
	  T(call_does_not_claim_the_loop_around_it))
