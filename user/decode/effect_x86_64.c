// SPDX-License-Identifier: BSD-2-Clause
#include "base/cursor.h"
#include "base/util.h"
#include "user/decode/effect.h"
#include "user/decode/zydis.h"

#define RAX 0

/* Only a return gives this a meaning, and loads it first. */
#define TEMPORARY EFFECT_LINK_REG

#define CALL_OPCODE	0xe8
#define JUMP_OPCODE	0xe9
#define TWO_BYTE_OPCODE 0x0f
#define BRANCH_OPCODES	0x80 /* after that, and with a condition in the low four bits */

/* The register that @name is a part of. */
static unsigned int register_of(ZydisRegister name)
{
	static const uint8_t first_eight[] = { 0, 2, 1, 3, ABI_SP, ABI_FP, 4, 5 };
	unsigned int number;

	/* Zydis lists al to bl, then ah to bh, the other bytes, and 16 each of the larger sizes. */
	if (name < ZYDIS_REGISTER_AL || name > ZYDIS_REGISTER_R15)
		return EFFECT_NO_REG;
	if (name >= ZYDIS_REGISTER_AX)
		number = (name - ZYDIS_REGISTER_AX) % ABI_REGS;
	else
		number = name - (name >= ZYDIS_REGISTER_AH ? ZYDIS_REGISTER_AH : ZYDIS_REGISTER_AL);
	return number < ARRAY_SIZE(first_eight) ? first_eight[number] : number;
}

static unsigned int whole_register(const ZydisDecodedOperand *operand)
{
	return operand->type == ZYDIS_OPERAND_TYPE_REGISTER && operand->size == 64 ?
		       register_of(operand->reg.value) :
		       EFFECT_NO_REG;
}

/* The register, if the operand is in memory at a constant distance from one. */
static unsigned int base_register(const ZydisDecodedOperand *operand)
{
	if (operand->type != ZYDIS_OPERAND_TYPE_MEMORY || operand->mem.base < ZYDIS_REGISTER_RAX ||
	    operand->mem.index != ZYDIS_REGISTER_NONE ||
	    operand->mem.segment == ZYDIS_REGISTER_FS || operand->mem.segment == ZYDIS_REGISTER_GS)
		return EFFECT_NO_REG;
	return register_of(operand->mem.base);
}

static void add_push(struct effect *effect, unsigned int reg)
{
	effect_add(effect, OPERATION_STORE, reg, ABI_SP, -8);
	effect_add(effect, OPERATION_ADD, ABI_SP, ABI_SP, -8);
}

static void add_pop(struct effect *effect, unsigned int reg)
{
	effect_add(effect, OPERATION_LOAD, reg, ABI_SP, 0);
	if (reg != ABI_SP)
		effect_add(effect, OPERATION_ADD, ABI_SP, ABI_SP, 8);
}

static bool read_move(const ZydisDecodedOperand *to, const ZydisDecodedOperand *from,
		      struct effect *effect)
{
	if (to->size != 64)
		return false;
	if (to->type == ZYDIS_OPERAND_TYPE_MEMORY)
		effect_add(effect, OPERATION_STORE, whole_register(from), base_register(to),
			   to->mem.disp.value);
	else if (from->type == ZYDIS_OPERAND_TYPE_MEMORY)
		effect_add(effect, OPERATION_LOAD, whole_register(to), base_register(from),
			   from->mem.disp.value);
	else
		effect_add(effect, OPERATION_ADD, whole_register(to), whole_register(from), 0);
	return true;
}

/* Returns false for an instruction whose results are not worth following. */
static bool read_operations(const ZydisDecodedInstruction *decoded,
			    const ZydisDecodedOperand *operands, struct effect *effect)
{
	unsigned int first = whole_register(&operands[0]);
	const ZydisDecodedOperand *second = &operands[1];

	if (decoded->operand_width != 64)
		return false;
	switch (decoded->mnemonic) {
	case ZYDIS_MNEMONIC_PUSH:
		if (operands[0].type == ZYDIS_OPERAND_TYPE_MEMORY) {
			first = TEMPORARY;
			effect_add(effect, OPERATION_LOAD, first, base_register(&operands[0]),
				   operands[0].mem.disp.value);
		}
		add_push(effect, first);
		return true;
	case ZYDIS_MNEMONIC_PUSHFQ:
		add_push(effect, EFFECT_NO_REG);
		return true;
	case ZYDIS_MNEMONIC_POP:
	case ZYDIS_MNEMONIC_POPFQ:
		add_pop(effect, decoded->operand_count_visible ? first : EFFECT_NO_REG);
		return true;
	case ZYDIS_MNEMONIC_XCHG:
		effect_add(effect, OPERATION_ADD, TEMPORARY, first, 0);
		effect_add(effect, OPERATION_ADD, first, whole_register(second), 0);
		effect_add(effect, OPERATION_ADD, whole_register(second), TEMPORARY, 0);
		return true;
	case ZYDIS_MNEMONIC_LEAVE:
		effect_add(effect, OPERATION_ADD, ABI_SP, ABI_FP, 0);
		add_pop(effect, ABI_FP);
		return true;
	case ZYDIS_MNEMONIC_MOV:
		return read_move(&operands[0], second, effect);
	case ZYDIS_MNEMONIC_LEA:
		effect_add(effect, OPERATION_ADD, first, base_register(second),
			   second->mem.disp.value);
		return true;
	case ZYDIS_MNEMONIC_ADD:
	case ZYDIS_MNEMONIC_SUB:
		if (second->type != ZYDIS_OPERAND_TYPE_IMMEDIATE)
			return false;
		effect_add(effect, OPERATION_ADD, first, first,
			   second->imm.value.s *
				   (decoded->mnemonic == ZYDIS_MNEMONIC_ADD ? 1 : -1));
		return true;
	case ZYDIS_MNEMONIC_CMP:
		if (first == ABI_SP || whole_register(second) == ABI_SP)
			effect_add(effect, OPERATION_COMPARE,
				   first == ABI_SP ? whole_register(second) : first, ABI_SP, 0);
		return true;
	default:
		return false;
	}
}

static uint32_t written_registers(const ZydisDecodedInstruction *decoded,
				  const ZydisDecodedOperand *operands)
{
	uint32_t written = 0;

	for (int i = 0; i < decoded->operand_count; i++)
		if (operands[i].type == ZYDIS_OPERAND_TYPE_REGISTER &&
		    operands[i].actions & ZYDIS_OPERAND_ACTION_MASK_WRITE)
			written |= 1U << register_of(operands[i].reg.value);
	return written & ~(1U << EFFECT_NO_REG);
}

static enum flow flow_of(const ZydisDecodedInstruction *decoded, const ZydisDecodedOperand *first)
{
	bool is_direct = decoded->raw.imm[0].is_relative;

	if (decoded->meta.branch_type == ZYDIS_BRANCH_TYPE_FAR)
		return FLOW_TRAP;
	switch (decoded->mnemonic) {
	case ZYDIS_MNEMONIC_NOP:
		return FLOW_PADDING;
	case ZYDIS_MNEMONIC_CALL:
		return FLOW_CALL;
	case ZYDIS_MNEMONIC_RET:
		return FLOW_RETURN;
	case ZYDIS_MNEMONIC_SYSCALL:
		return FLOW_SYSCALL;
	case ZYDIS_MNEMONIC_HLT:
	case ZYDIS_MNEMONIC_INT3:
	case ZYDIS_MNEMONIC_UD1:
	case ZYDIS_MNEMONIC_UD2:
		return FLOW_TRAP;
	case ZYDIS_MNEMONIC_JMP:
		if (first->type == ZYDIS_OPERAND_TYPE_MEMORY &&
		    first->mem.base == ZYDIS_REGISTER_RIP)
			return FLOW_TAIL_CALL;
		return is_direct ? FLOW_JUMP : FLOW_INDIRECT_JUMP;
	default:
		return is_direct ? FLOW_BRANCH : FLOW_PLAIN;
	}
}

bool effect_decode(const uint8_t *code, size_t size, uint64_t address, struct effect *effect)
{
	ZydisDecodedInstruction decoded;
	ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
	uint8_t zeros = 0;

	/* Zeros would decode as an addition, but only linkers write them, to fill a gap. */
	while (zeros < MIN(size, EFFECT_MAX_SIZE) && !code[zeros])
		zeros++;
	*effect = (struct effect){ .size = zeros, .flow = FLOW_TRAP };
	if (zeros > 1)
		return true;
	if (!zydis_decode(code, size, &decoded, operands))
		return false;

	effect->size = decoded.length;
	effect->flow = flow_of(&decoded, operands);
	effect->falls_if_equal = decoded.mnemonic == ZYDIS_MNEMONIC_JNZ;
	if (decoded.raw.imm[0].is_relative)
		effect->target = address + decoded.length + decoded.raw.imm[0].value.s;
	if (effect->flow == FLOW_RETURN) {
		effect->via = EFFECT_LINK_REG;
		add_pop(effect, EFFECT_LINK_REG);
	} else if (effect->flow == FLOW_INDIRECT_JUMP) {
		effect->via = whole_register(&operands[0]);
	} else if (effect->flow != FLOW_CALL && !read_operations(&decoded, operands, effect)) {
		effect->clobbers = written_registers(&decoded, operands) |
				   (uint32_t)(effect->flow == FLOW_SYSCALL) << RAX;
	}
	return true;
}

bool effect_find_branch(const uint8_t *code, size_t size, uint64_t address,
			struct long_branch *branch)
{
	for (size_t at = 0; at + sizeof(int32_t) < size; at++) {
		bool is_conditional =
			code[at] == TWO_BYTE_OPCODE && (code[at + 1] & 0xf0) == BRANCH_OPCODES;

		if (code[at] != CALL_OPCODE && code[at] != JUMP_OPCODE && !is_conditional)
			continue;

		struct cursor rest = cursor_over(code + at, size - at);

		cursor_skip(&rest, 1 + is_conditional);

		int64_t distance = cursor_signed(&rest, sizeof(int32_t));

		*branch = (struct long_branch){ address + at, address + size - rest.left + distance,
						code[at] == CALL_OPCODE };
		return !rest.failed;
	}
	return false;
}
