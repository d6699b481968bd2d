// SPDX-License-Identifier: BSD-2-Clause
#include <elf.h>

#include "base/cursor.h"
#include "base/util.h"
#include "user/decode/instruction.h"

#define INSTRUCTION_SIZE 4

const int instruction_machine = EM_AARCH64;
const int instruction_entry_cfa = 0;

/* An instruction has the first form in this table that it matches. */
static const struct form {
	uint32_t mask, value;
	uint8_t kind;
	bool takes_probe;
	uint8_t target_shift, target_bits;
} forms[] = {
	{ 0xfc000000, 0x94000000, INSTRUCTION_CALL, true, 0, 26 },    /* bl */
	{ 0xfc000000, 0x14000000, INSTRUCTION_JUMP, true, 0, 26 },    /* b */
	{ 0xff000010, 0x54000000, INSTRUCTION_BRANCH, true, 5, 19 },  /* b.cond */
	{ 0xff000010, 0x54000010, INSTRUCTION_BRANCH, false, 5, 19 }, /* bc.cond */
	{ 0x7e000000, 0x34000000, INSTRUCTION_BRANCH, true, 5, 19 },  /* cbz, cbnz */
	{ 0x7e000000, 0x36000000, INSTRUCTION_BRANCH, true, 5, 14 },  /* tbz, tbnz */
	{ 0xfffffc1f, 0xd65f0000, INSTRUCTION_RETURN, true, 0, 0 },   /* ret */
	{ 0xfffffbff, 0xd65f0bff, INSTRUCTION_RETURN, false, 0, 0 },  /* retaa, retab */
	{ 0xfffffc1f, 0xd61f0000, INSTRUCTION_INDIRECT, true, 0, 0 }, /* br */
	{ 0xfffffc1f, 0xd63f0000, INSTRUCTION_OTHER, true, 0, 0 },    /* blr */
	{ 0xffffffff, 0xd503201f, INSTRUCTION_PLAIN, true, 0, 0 },    /* nop */
	{ 0xffffff3f, 0xd503241f, INSTRUCTION_PLAIN, true, 0, 0 },    /* bti */
	{ 0xffffffbf, 0xd503233f, INSTRUCTION_OTHER, true, 0, 0 },    /* paciasp, pacibsp */
	{ 0xffc00000, 0xd5000000, INSTRUCTION_PLAIN, false, 0, 0 },   /* barriers, mrs, msr */
	{ 0xfc000000, 0xd4000000, INSTRUCTION_OTHER, false, 0, 0 },   /* svc, brk, braa */
	{ 0x3f800000, 0x08800000, INSTRUCTION_PLAIN, false, 0, 0 },   /* ldar, stlr, cas */

	/* A probe on ldr of a literal is refused by newer kernels, and can crash older ones. */
	{ 0x3b000000, 0x18000000, INSTRUCTION_PLAIN, false, 0, 0 },
	{ 0x3b200c00, 0x19000400, INSTRUCTION_OTHER, false, 0, 0 }, /* cpy, set */

	/* A probe between ldxr and stxr would make that fail for ever. */
	{ 0x3f000000, 0x08000000, INSTRUCTION_OTHER, false, 0, 0 },
	{ 0, 0, INSTRUCTION_OTHER, true, 0, 0 },
};

bool instruction_is_prepared(void)
{
	return true;
}

const char *instruction_prepare(void)
{
	return NULL;
}

/* Nearly all instructions encode their result register and their first operand in the same bits. */
static void describe_data(uint32_t word, struct instruction *instruction)
{
	uint64_t near = instruction->address + INSTRUCTION_SIZE * sign_extend(word >> 5, 19);
	uint32_t result = 1U << (word & 31), operand = 1U << (word >> 5 & 31);

	instruction->results = result;
	instruction->reads_data = (word & 0x3b000000) == 0x18000000; /* ldr of a literal */
	if (instruction->reads_data)
		instruction->data = near;
	else if ((word & 0x9f000000) == 0x10000000) /* adr */
		instruction->data = near + (word >> 29 & 3);
	else if ((word & 0x0a000000) == 0x08000000) /* any other load or store */
		instruction->pointers = operand;
	else
		instruction->results &= ~operand;
}

bool instruction_decode(const uint8_t *code, size_t size, uint64_t address,
			struct instruction *instruction)
{
	struct cursor cursor = cursor_over(code, size);
	uint32_t word = cursor_u32(&cursor);
	const struct form *form = forms;

	if (cursor.failed || address % INSTRUCTION_SIZE)
		return false;
	while ((word & form->mask) != form->value)
		form++;
	*instruction = (struct instruction){ .address = address,
					     .size = INSTRUCTION_SIZE,
					     .kind = form->kind,
					     .takes_probe = form->takes_probe };
	if (form->target_bits)
		instruction->target =
			address + INSTRUCTION_SIZE * sign_extend(word >> form->target_shift,
								 form->target_bits);
	else
		describe_data(word, instruction);
	if (form->kind == INSTRUCTION_INDIRECT)
		instruction->operand =
			(struct jump_operand){ .base = word >> 5 & 31, .index = NO_REGISTER };
	return true;
}

bool instruction_decode_jump(const uint8_t *code, size_t size, uint64_t address,
			     struct instruction *instruction)
{
	return instruction_decode(code, size, address, instruction);
}

uint64_t instruction_may_call(const uint8_t *code, size_t size, uint64_t address)
{
	struct instruction found;

	if (address % INSTRUCTION_SIZE || !instruction_decode(code, size, address, &found))
		return 0;
	return found.kind == INSTRUCTION_CALL ? found.target : 0;
}
