// SPDX-License-Identifier: BSD-2-Clause
#include <elf.h>

#include "base/cursor.h"
#include "base/os/linkage.h"
#include "base/util.h"
#include "user/decode/instruction.h"
#include "user/decode/zydis.h"

#define CALL_OPCODE 0xe8
#define CALL_SIZE   5

const int instruction_machine = EM_X86_64;
const int instruction_entry_cfa = 8;

/* Loaded on demand, so that a capture that decodes nothing does not need it. */
#define ZYDIS_FUNCTIONS(each)                  \
	each(Zydis, DecoderInit);              \
	each(Zydis, DecoderDecodeInstruction); \
	each(Zydis, DecoderDecodeFull)
static LIBRARY_TABLE(ZYDIS_FUNCTIONS) zydis;
static ZydisDecoder decoder;
static bool is_ready;

bool instruction_is_prepared(void)
{
	return is_ready;
}

const char *instruction_prepare(void)
{
	char name[32];

	if (is_ready)
		return NULL;
	if (linkage_is_static())
		return LEFT_OUT("trace");
	snprintf(name, sizeof(name), "libZydis.so.%d.%d", (int)ZYDIS_VERSION_MAJOR(ZYDIS_VERSION),
		 (int)ZYDIS_VERSION_MINOR(ZYDIS_VERSION));
	is_ready = library_load(name, ZYDIS_FUNCTIONS, &zydis, NULL) &&
		   ZYAN_SUCCESS(zydis.DecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64,
						  ZYDIS_STACK_WIDTH_64));
	if (!is_ready)
		return "trace needs libZydis to read instructions; install libzydis-dev";
	return NULL;
}

bool zydis_decode(const uint8_t *code, size_t size, ZydisDecodedInstruction *decoded,
		  ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT])
{
	return ZYAN_SUCCESS(zydis.DecoderDecodeFull(&decoder, code, size, decoded, operands));
}

static uint8_t register_slot(ZydisRegister wanted)
{
	/* As in struct cpu_regs. */
	static const ZydisRegister slots[] = {
		ZYDIS_REGISTER_R15, ZYDIS_REGISTER_R14,	 ZYDIS_REGISTER_R13,  ZYDIS_REGISTER_R12,
		ZYDIS_REGISTER_RBP, ZYDIS_REGISTER_RBX,	 ZYDIS_REGISTER_R11,  ZYDIS_REGISTER_R10,
		ZYDIS_REGISTER_R9,  ZYDIS_REGISTER_R8,	 ZYDIS_REGISTER_RAX,  ZYDIS_REGISTER_RCX,
		ZYDIS_REGISTER_RDX, ZYDIS_REGISTER_RSI,	 ZYDIS_REGISTER_RDI,  ZYDIS_REGISTER_NONE,
		ZYDIS_REGISTER_RIP, ZYDIS_REGISTER_NONE, ZYDIS_REGISTER_NONE, ZYDIS_REGISTER_RSP,
	};

	for (size_t slot = 0; wanted != ZYDIS_REGISTER_NONE && slot < ARRAY_SIZE(slots); slot++)
		if (slots[slot] == wanted)
			return slot;
	return NO_REGISTER;
}

static struct jump_operand operand_of(const ZydisDecodedOperand *operand, uint8_t size)
{
	if (operand->type == ZYDIS_OPERAND_TYPE_REGISTER)
		return (struct jump_operand){ .base = register_slot(operand->reg.value),
					      .index = NO_REGISTER };

	/* At a probe, rip has yet to pass the instruction. */
	int64_t to_next = operand->mem.base == ZYDIS_REGISTER_RIP ? size : 0;

	return (struct jump_operand){ .displacement = (int32_t)(operand->mem.disp.value + to_next),
				      .base = register_slot(operand->mem.base),
				      .index = register_slot(operand->mem.index),
				      .scale = operand->mem.scale,
				      .in_memory = true };
}

static bool has_bad_prefix(const ZydisDecodedInstruction *decoded)
{
	/* lock, and the segments es, cs, ss and ds, which also serve as hints and padding. */
	static const uint8_t refused[] = { 0xf0, 0x26, 0x2e, 0x36, 0x3e };

	for (int i = 0; i < decoded->raw.prefix_count; i++)
		if (memchr(refused, decoded->raw.prefixes[i].value, sizeof(refused)))
			return true;
	return false;
}

/* Whether the instruction enters the kernel, or behaves differently when it is single-stepped. */
static bool is_special(const ZydisDecodedInstruction *decoded)
{
	switch (decoded->meta.category) {
	case ZYDIS_CATEGORY_INTERRUPT:
	case ZYDIS_CATEGORY_IO:
	case ZYDIS_CATEGORY_IOSTRINGOP:
	case ZYDIS_CATEGORY_SYSCALL:
	case ZYDIS_CATEGORY_SYSTEM:
		return true;
	default:
		return decoded->mnemonic == ZYDIS_MNEMONIC_PUSHFQ ||
		       decoded->mnemonic == ZYDIS_MNEMONIC_POPFQ ||
		       decoded->mnemonic == ZYDIS_MNEMONIC_XBEGIN ||
		       decoded->meta.branch_type == ZYDIS_BRANCH_TYPE_FAR;
	}
}

static bool takes_probe(const ZydisDecodedInstruction *decoded)
{
	/* Newer kernels turn a probe on these into a call, which writes below the stack pointer. */
	if (decoded->mnemonic == ZYDIS_MNEMONIC_NOP && !(decoded->length % CALL_SIZE))
		return false;

	/* Some kernels take an AVX instruction for the plain one with the same opcode. */
	return decoded->encoding == ZYDIS_INSTRUCTION_ENCODING_LEGACY && !has_bad_prefix(decoded) &&
	       !is_special(decoded) && decoded->meta.category != ZYDIS_CATEGORY_STRINGOP;
}

static bool moves_sp_or_pc(const ZydisDecodedInstruction *decoded,
			   const ZydisDecodedOperand *operands)
{
	for (const ZydisDecodedOperand *one = operands; one < operands + decoded->operand_count;
	     one++)
		if (one->type == ZYDIS_OPERAND_TYPE_REGISTER &&
		    one->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE &&
		    (one->reg.value == ZYDIS_REGISTER_RSP || one->reg.value == ZYDIS_REGISTER_RIP))
			return true;
	return false;
}

/* Without its operands, an instruction that is no jump seems plain. */
static enum instruction_kind kind_of(const ZydisDecodedInstruction *decoded)
{
	bool is_direct = decoded->raw.imm[0].is_relative;

	if (is_special(decoded))
		return INSTRUCTION_OTHER;
	if (decoded->mnemonic == ZYDIS_MNEMONIC_RET)
		return INSTRUCTION_RETURN;
	if (decoded->mnemonic == ZYDIS_MNEMONIC_JMP)
		return is_direct ? INSTRUCTION_JUMP : INSTRUCTION_INDIRECT;
	if (is_direct)
		return decoded->mnemonic == ZYDIS_MNEMONIC_CALL ? INSTRUCTION_CALL :
								  INSTRUCTION_BRANCH;
	return INSTRUCTION_PLAIN;
}

static struct instruction outline_of(const ZydisDecodedInstruction *decoded, uint64_t address)
{
	uint64_t target = address + decoded->length + decoded->raw.imm[0].value.s;

	return (struct instruction){ .address = address,
				     .target = decoded->raw.imm[0].is_relative ? target : 0,
				     .size = decoded->length,
				     .kind = kind_of(decoded) };
}

static uint32_t register_set(ZydisRegister one)
{
	uint8_t slot = register_slot(one);

	return slot == NO_REGISTER ? 0 : 1U << slot;
}

static void describe_data(const ZydisDecodedOperand *operand, struct instruction *instruction)
{
	if (operand->type == ZYDIS_OPERAND_TYPE_REGISTER &&
	    operand->actions == ZYDIS_OPERAND_ACTION_WRITE)
		instruction->results |= register_set(operand->reg.value);
	if (operand->type != ZYDIS_OPERAND_TYPE_MEMORY)
		return;

	bool is_access = operand->mem.type == ZYDIS_MEMOP_TYPE_MEM;

	if (operand->mem.base == ZYDIS_REGISTER_RIP)
		instruction->data =
			instruction->address + instruction->size + operand->mem.disp.value;
	else if (is_access && operand->mem.base == ZYDIS_REGISTER_NONE)
		instruction->data = operand->mem.disp.value;
	else if (is_access)
		instruction->pointers |=
			register_set(operand->mem.base) | register_set(operand->mem.index);
	instruction->reads_data = is_access && instruction->data;
}

bool instruction_decode(const uint8_t *code, size_t size, uint64_t address,
			struct instruction *instruction)
{
	ZydisDecodedInstruction decoded;
	ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];

	if (!zydis_decode(code, size, &decoded, operands))
		return false;
	*instruction = outline_of(&decoded, address);
	instruction->takes_probe = takes_probe(&decoded);
	if (instruction->kind == INSTRUCTION_PLAIN && moves_sp_or_pc(&decoded, operands))
		instruction->kind = INSTRUCTION_OTHER;
	for (int i = 0; decoded.mnemonic != ZYDIS_MNEMONIC_NOP && i < decoded.operand_count_visible;
	     i++)
		describe_data(&operands[i], instruction);
	if (instruction->kind == INSTRUCTION_INDIRECT)
		instruction->operand = operand_of(&operands[0], decoded.length);
	return true;
}

bool instruction_decode_jump(const uint8_t *code, size_t size, uint64_t address,
			     struct instruction *instruction)
{
	ZydisDecodedInstruction decoded;

	if (ZYAN_FAILED(zydis.DecoderDecodeInstruction(&decoder, NULL, code, size, &decoded)))
		return false;
	*instruction = outline_of(&decoded, address);
	return true;
}

uint64_t instruction_may_call(const uint8_t *code, size_t size, uint64_t address)
{
	struct cursor cursor = cursor_over(code, size);

	if (size < CALL_SIZE || cursor_u8(&cursor) != CALL_OPCODE)
		return 0;
	return address + CALL_SIZE + cursor_signed(&cursor, 4);
}
