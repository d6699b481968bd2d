// SPDX-License-Identifier: BSD-2-Clause
#include "user/unwind/cfi_program.h"

#include <dwarf.h>
#include <errno.h>

#include "base/util.h"
#include "user/unwind/cfi_state.h"

/* Compilers nest DW_CFA_remember_state one deep. */
#define MAX_REMEMBERED 8

/* Three opcodes have their first operand in the low six bits. */
#define OPERAND_MASK 0x3f

struct program {
	const struct cie *cie;
	struct cfi_bytes code;
	uint64_t location;
	struct cfi_state state, initial;
	struct cfi_state remembered[MAX_REMEMBERED];
	size_t depth;
};

static void set_place(struct program *program, uint64_t reg, struct cfi_place place)
{
	if (reg < CFI_COLUMNS)
		program->state.places[reg] = place;
}

static void restore_place(struct program *program, uint64_t reg)
{
	if (reg < CFI_COLUMNS)
		program->state.places[reg] = program->initial.places[reg];
}

static int64_t read_factored(struct program *program, bool is_signed)
{
	return (int64_t)(cursor_leb128(&program->code.cursor, is_signed) *
			 (uint64_t)program->cie->data_alignment);
}

static struct cursor read_block(struct cursor *code)
{
	return cursor_split(code, cursor_uleb(code));
}

/* The instructions whose first operand is the register that they give a place. */
static bool execute_register_rule(struct program *program, uint8_t opcode)
{
	struct cursor *code = &program->code.cursor;
	uint64_t reg = cursor_uleb(code);
	struct cfi_place place = {};

	switch (opcode) {
	case DW_CFA_offset_extended:
	case DW_CFA_offset_extended_sf:
		place = (struct cfi_place){ PLACE_AT_CFA,
					    .number = read_factored(
						    program, opcode == DW_CFA_offset_extended_sf) };
		break;
	case DW_CFA_restore_extended:
		restore_place(program, reg);
		return true;
	case DW_CFA_undefined:
		place.kind = PLACE_UNDEFINED;
		break;
	case DW_CFA_same_value:
		place.kind = PLACE_UNCHANGED;
		break;
	case DW_CFA_register:
		place = (struct cfi_place){ PLACE_IN_REGISTER,
					    .number = (int64_t)cursor_uleb(code) };
		break;
	case DW_CFA_val_offset:
	case DW_CFA_val_offset_sf:
		place.kind = PLACE_IS_CFA;
		place.number = read_factored(program, opcode == DW_CFA_val_offset_sf);
		break;
	case DW_CFA_expression:
	case DW_CFA_val_expression: {
		struct cursor block = read_block(code);

		place.kind =
			opcode == DW_CFA_expression ? PLACE_AT_EXPRESSION : PLACE_IS_EXPRESSION;
		place.size = block.left;
		place.expression = block.at;
		break;
	}
	default:
		return false;
	}
	set_place(program, reg, place);
	return true;
}

static bool execute_cfa_rule(struct program *program, uint8_t opcode)
{
	struct cursor *code = &program->code.cursor;
	struct cfi_state *state = &program->state;

	if (opcode == DW_CFA_def_cfa_expression) {
		state->cfa_expression = read_block(code);
		return state->cfa_expression.left;
	}
	if (opcode == DW_CFA_def_cfa || opcode == DW_CFA_def_cfa_sf ||
	    opcode == DW_CFA_def_cfa_register) {
		state->cfa_register = cursor_uleb(code);
		state->cfa_expression = (struct cursor){};
	}
	if (opcode == DW_CFA_def_cfa || opcode == DW_CFA_def_cfa_offset)
		state->cfa_offset = (int64_t)cursor_uleb(code);
	else if (opcode != DW_CFA_def_cfa_register)
		state->cfa_offset = read_factored(program, true);
	return true;
}

/* Runs one instruction. Only those that move the location leave the state as it is. */
static bool execute(struct program *program)
{
	struct cursor *code = &program->code.cursor;
	uint8_t opcode = cursor_u8(code);

	switch (opcode) {
	case DW_CFA_advance_loc ... DW_CFA_advance_loc + OPERAND_MASK:
		program->location += (opcode & OPERAND_MASK) * program->cie->code_alignment;
		return true;
	case DW_CFA_advance_loc1 ... DW_CFA_advance_loc4:
		program->location +=
			cursor_unsigned(code, (size_t)1 << (opcode - DW_CFA_advance_loc1)) *
			program->cie->code_alignment;
		return true;
	case DW_CFA_set_loc:
		program->location =
			cfi_read_pointer(&program->code, program->cie->pointer_encoding);
		return true;
	case DW_CFA_offset ... DW_CFA_offset + OPERAND_MASK:
		set_place(program, opcode & OPERAND_MASK,
			  (struct cfi_place){ PLACE_AT_CFA,
					      .number = read_factored(program, false) });
		return true;
	case DW_CFA_restore ... DW_CFA_restore + OPERAND_MASK:
		restore_place(program, opcode & OPERAND_MASK);
		return true;
	case DW_CFA_def_cfa ... DW_CFA_def_cfa_expression:
	case DW_CFA_def_cfa_sf:
	case DW_CFA_def_cfa_offset_sf:
		return execute_cfa_rule(program, opcode);
	case DW_CFA_remember_state:
		if (program->depth == MAX_REMEMBERED)
			return false;
		program->remembered[program->depth++] = program->state;
		return true;
	case DW_CFA_restore_state:
		if (!program->depth)
			return false;
		program->state = program->remembered[--program->depth];
		return true;
	case DW_CFA_GNU_args_size:
		cursor_uleb(code);
		return true;
	case DW_CFA_AARCH64_negate_ra_state: /* the step strips every signature anyway */
	case DW_CFA_nop:
		return true;
	default:
		return execute_register_rule(program, opcode);
	}
}

/* Runs until the location moves or the code ends. */
static bool advance(struct program *program)
{
	uint64_t from = program->location;

	while (program->code.cursor.left && program->location == from)
		if (!execute(program) || program->code.cursor.failed)
			return false;
	return program->location >= from;
}

int cfi_program_describe(const struct fde *fde, struct rows *rows)
{
	const struct cie *cie = fde->cie;
	struct program program; /* not zeroed: the remembered states are large */

	program.cie = cie;
	program.code = cie->instructions;
	program.location = fde->start;
	program.state = program.initial = (struct cfi_state){ .cfa_register = UINT64_MAX };
	program.depth = 0;
	if (cie->return_register >= CFI_COLUMNS || !advance(&program) ||
	    program.location != fde->start)
		return rows_add_kind(rows, fde->start, RULE_UNSUPPORTED);

	program.initial = program.state;
	program.code = fde->instructions;
	for (uint64_t from = fde->start; from < MIN(fde->end, rows->end);) {
		if (!advance(&program))
			return rows_add_kind(rows, from, RULE_UNSUPPORTED);

		uint64_t to = program.location == from ? fde->end : MIN(program.location, fde->end);

		if (cfi_state_describe(&program.state, cie->return_register, from, to, rows))
			return -ENOMEM;
		from = to;
	}
	return 0;
}
