// SPDX-License-Identifier: BSD-2-Clause
#include "user/unwind/cfi_expression.h"

#include <dwarf.h>

#include "user/unwind/arch.h"

/* The longest in common use, a PLT's, has 11 bytes and 3 values on its stack. */
#define MAX_EXPRESSION_SIZE 64
#define MAX_DEPTH	    8

struct machine {
	struct symbolic_value stack[MAX_DEPTH];
	size_t depth;
	uint64_t pc;
	bool read_pc;
};

static bool push(struct machine *machine, int reg, uint64_t offset)
{
	if (machine->depth == MAX_DEPTH)
		return false;
	machine->stack[machine->depth++] =
		(struct symbolic_value){ .reg = reg, .offsets = { offset } };
	return true;
}

/* Only a PLT reads the pc, for its place in an entry. An ELF address will do for that. */
static bool push_register(struct machine *machine, unsigned int reg, struct cursor *code)
{
	uint64_t offset = cursor_sleb(code);

	if (reg != arch_pc_register)
		return reg < ABI_REGS && push(machine, (int)reg, offset);
	machine->read_pc = true;

	uint8_t mask = cursor_u8(code), operation = cursor_u8(code);

	return mask == DW_OP_lit0 + PLT_ENTRY_SIZE - 1 && operation == DW_OP_and &&
	       push(machine, CFI_NO_REG, (machine->pc + offset) % PLT_ENTRY_SIZE);
}

bool symbolic_load(struct symbolic_value *value)
{
	if (value->loads == MAX_LOADS || value->reg == CFI_NO_REG)
		return false;
	value->loads++;
	return true;
}

static bool fold_constants(uint8_t operation, uint64_t *left, uint64_t right)
{
	switch (operation) {
	case DW_OP_and:
		*left &= right;
		return true;
	case DW_OP_mul:
		*left *= right;
		return true;
	case DW_OP_shl:
		*left = right < 64 ? *left << right : 0;
		return true;
	case DW_OP_ge:
		*left = (int64_t)*left >= (int64_t)right;
		return true;
	default:
		return false;
	}
}

/* OpenSSL keeps the old sp above an array of words, whose length is in a register. */
static bool make_index(struct symbolic_value *value, const struct symbolic_value *factor)
{
	if (value->loads || value->index || factor->index || factor->offsets[0] != 8)
		return false;
	*value = (struct symbolic_value){ CFI_NO_REG, .index = 1U << value->reg,
					  .offsets = { 8 * value->offsets[0] } };
	return true;
}

static bool combine(struct machine *machine, uint8_t operation)
{
	if (machine->depth < 2)
		return false;

	struct symbolic_value right = machine->stack[--machine->depth];
	struct symbolic_value *left = &machine->stack[machine->depth - 1];

	if (right.reg != CFI_NO_REG || (right.index && (left->index || left->loads)))
		return false;
	if (operation == DW_OP_mul && left->reg != CFI_NO_REG)
		return make_index(left, &right);
	if (operation == DW_OP_plus)
		left->index |= right.index;
	else if (right.index || (left->index && operation != DW_OP_minus))
		return false;
	if (operation != DW_OP_plus && operation != DW_OP_minus)
		return left->reg == CFI_NO_REG &&
		       fold_constants(operation, &left->offsets[0], right.offsets[0]);
	left->offsets[left->loads] +=
		operation == DW_OP_plus ? right.offsets[0] : -right.offsets[0];
	return true;
}

static bool execute(struct machine *machine, struct cursor *code)
{
	uint8_t operation = cursor_u8(code);

	switch (operation) {
	case DW_OP_lit0 ... DW_OP_lit31:
		return push(machine, CFI_NO_REG, operation - DW_OP_lit0);
	case DW_OP_const1u ... DW_OP_const8s: {
		size_t size = (size_t)1 << (operation - DW_OP_const1u) / 2;
		bool is_signed = (operation - DW_OP_const1u) % 2;

		return push(machine, CFI_NO_REG,
			    is_signed ? (uint64_t)cursor_signed(code, size) :
					cursor_unsigned(code, size));
	}
	case DW_OP_constu:
	case DW_OP_consts:
		return push(machine, CFI_NO_REG, cursor_leb128(code, operation == DW_OP_consts));
	case DW_OP_breg0 ... DW_OP_breg31:
		return push_register(machine, operation - DW_OP_breg0, code);
	case DW_OP_deref:
		return machine->depth && symbolic_load(&machine->stack[machine->depth - 1]);
	case DW_OP_plus_uconst:
		return push(machine, CFI_NO_REG, cursor_uleb(code)) && combine(machine, DW_OP_plus);
	default:
		return combine(machine, operation);
	}
}

bool cfi_evaluate(struct cursor expression, uint64_t pc, const struct symbolic_value *cfa,
		  struct symbolic_value *result)
{
	struct machine machine = { .pc = pc };

	if (expression.left > MAX_EXPRESSION_SIZE)
		return false;
	if (cfa)
		machine.stack[machine.depth++] = *cfa;
	while (expression.left)
		if (!execute(&machine, &expression))
			return false;
	if (expression.failed || !machine.depth)
		return false;
	*result = machine.stack[machine.depth - 1];
	result->depends_on_pc = machine.read_pc;
	return result->reg != CFI_NO_REG;
}
