// SPDX-License-Identifier: BSD-2-Clause
#include <elf.h>

#include "base/util.h"
#include "user/unwind/arch.h"

const uint16_t arch_elf_machine = EM_X86_64, arch_elf_machine_32 = EM_386;
const unsigned int arch_pc_register = 16;
const size_t arch_code_alignment = 1;

/* mov $15, %rax; syscall */
const uint8_t arch_sigreturn_code[] = { 0x48, 0xc7, 0xc0, 0x0f, 0x00, 0x00, 0x00, 0x0f, 0x05 };
const size_t arch_sigreturn_size = sizeof(arch_sigreturn_code);

const struct code_pattern arch_fiber_roots[] = {
	/* glibc: mov %rbx, %rsp; mov (%rsp), %rdi; test %rdi, %rdi */
	{ "\x48\x89\xdc\x48\x8b\x3c\x24\x48\x85\xff", 2 },
	/* Boost.Context: xor %rdi, %rdi; call _exit */
	{ "\x48\x31\xff\xe8", 1 },
	{},
};

const uint32_t arch_landing_pad = 0xfa1e0ff3; /* endbr64 */

/* Register numbers in instructions. From r8 up, and for rbx, they are DWARF's as well. */
#define RSP 4
#define RBP 5

#define POP_RBP 0x5d
#define LEAVE	0xc9
#define RET	0xc3

/* Compilers move a few instructions of the body into a prologue or an epilogue. */
#define MAX_PROLOGUE_SIZE 64
#define MAX_EPILOGUE_SIZE 32

#define REX_B 0x1
#define REX_R 0x4
#define REX_W 0x48 /* as a whole prefix */

struct operands {
	unsigned int reg; /* a register, or more opcode in its low three bits */
	bool rm_is_rsp;
};

struct unwind_rule arch_leaf_rule(void)
{
	struct unwind_rule rule = {
		.kind = RULE_CFA, .cfa_reg = ABI_SP, .cfa_offset = 8, .ra_offset = -8
	};

	memset(rule.saved, SAVED_UNCHANGED, ABI_SAVED_REGS);
	return rule;
}

static struct operands read_modrm(struct cursor *code, uint8_t rex)
{
	uint8_t modrm = cursor_u8(code);
	unsigned int mode = modrm >> 6, base = modrm & 7;
	struct operands operands = {
		.reg = (modrm >> 3 & 7) | (rex & REX_R ? 8 : 0),
		.rm_is_rsp = mode == 3 && base == RSP && !(rex & REX_B),
	};

	if (mode != 3 && base == RSP)
		base = cursor_u8(code) & 7;
	if (mode == 1)
		cursor_skip(code, 1);
	else if (mode == 2 || (mode == 0 && base == RBP))
		cursor_skip(code, 4);
	return operands;
}

static bool grow_frame(struct unwind_rule *rule, int64_t bytes)
{
	int64_t size = rule->cfa_offset + bytes;

	rule->cfa_offset = (int32_t)size;
	return size >= 8 && size <= 8 * INT64_C(100); /* so that any slot's number fits */
}

static bool push_or_pop(struct unwind_rule *rule, unsigned int reg, bool push)
{
	int8_t slot = (int8_t)(-rule->cfa_offset / 8 - push);

	for (unsigned int i = 0; i < ABI_SAVED_REGS; i++) {
		if (abi_saved_reg(i) != (reg == RBP ? ABI_FP : reg) || reg == ABI_FP)
			continue;
		if (push && rule->saved[i] == SAVED_UNCHANGED)
			rule->saved[i] = slot;
		else if (!push && rule->saved[i] == slot)
			rule->saved[i] = SAVED_UNCHANGED;
	}
	return reg != RSP && grow_frame(rule, push ? 8 : -8);
}

/* add, or, adc, sbb, and, sub, xor or cmp with a constant of @size bytes. */
static bool arithmetic(struct cursor *code, uint8_t rex, size_t size, struct unwind_rule *rule)
{
	struct operands operands = read_modrm(code, rex);
	int64_t constant = cursor_signed(code, size);
	bool add = operands.reg == 0, sub = operands.reg == 5;

	return !operands.rm_is_rsp ||
	       ((add || sub) && grow_frame(rule, sub ? constant : -constant));
}

static bool indirect(struct cursor *code, struct unwind_rule *rule,
		     struct stub_instruction *instruction)
{
	switch (read_modrm(code, 0).reg) {
	case 2:
		instruction->flow = FLOW_CALL;
		return true;
	case 4:
		instruction->flow = FLOW_INDIRECT_JUMP;
		return true;
	case 6: /* push */
		return grow_frame(rule, 8);
	default:
		return false;
	}
}

static bool relative(struct cursor *code, size_t size, enum flow flow,
		     struct stub_instruction *instruction)
{
	*instruction = (struct stub_instruction){ flow, cursor_signed(code, size) };
	return true;
}

static bool decode_two_byte(struct cursor *code, struct stub_instruction *instruction)
{
	switch (cursor_u8(code)) {
	case 0x05: /* syscall */
		return true;
	case 0x1e: /* endbr64 */
		read_modrm(code, 0);
		return true;
	case 0x1f: /* nop */
		read_modrm(code, 0);
		instruction->flow = FLOW_PADDING;
		return true;
	case 0x80 ... 0x8f:
		return relative(code, 4, FLOW_BRANCH, instruction);
	default:
		return false;
	}
}

static bool decode_opcode(struct cursor *code, uint8_t opcode, uint8_t rex,
			  struct unwind_rule *rule, struct stub_instruction *instruction)
{
	switch (opcode) {
	case 0x01:
	case 0x29:
	case 0x31:
	case 0x39:
	case 0x85:
	case 0x89:
	case 0xd1:
		/* add, sub, xor, cmp, test, mov, shift: at most the r/m operand is written */
		return !read_modrm(code, rex).rm_is_rsp;
	case 0x8b:
	case 0x8d: /* mov, lea: the register operand is written */
		return read_modrm(code, rex).reg != RSP;
	case 0x80:
	case 0xc1:
	case 0xc6: /* arithmetic, shift, mov, each with a byte */
		return !read_modrm(code, rex).rm_is_rsp && cursor_skip(code, 1);
	case 0xc7: /* mov of a constant */
		return !read_modrm(code, rex).rm_is_rsp && cursor_skip(code, 4);
	case 0x3d: /* cmp, with eax */
		return cursor_skip(code, 4);
	case 0xb8 ... 0xbf: /* mov of a constant */
		return opcode != 0xb8 + RSP && rex <= 0x41 && cursor_skip(code, 4);
	case 0x81:
	case 0x83:
		return arithmetic(code, rex, opcode == 0x81 ? 4 : 1, rule);
	case 0x50 ... 0x5f:
		return push_or_pop(rule, (opcode & 7) | (rex & REX_B ? 8 : 0), opcode < 0x58);
	case 0x68: /* push of a constant */
		return cursor_skip(code, 4) && grow_frame(rule, 8);
	case 0x90:
	case 0xcc: /* nop, int3 */
		instruction->flow = FLOW_PADDING;
		return true;
	case 0x70 ... 0x7f:
		return relative(code, 1, FLOW_BRANCH, instruction);
	case 0xe8:
		return relative(code, 4, FLOW_CALL, instruction);
	case 0xe9:
	case 0xeb:
		return relative(code, opcode == 0xe9 ? 4 : 1, FLOW_JUMP, instruction);
	case RET:
		instruction->flow = FLOW_RETURN;
		return true;
	case 0xff:
		return indirect(code, rule, instruction);
	case 0x0f:
		return decode_two_byte(code, instruction);
	default:
		return false;
	}
}

bool arch_decode(struct cursor *code, struct unwind_rule *rule,
		 struct stub_instruction *instruction)
{
	bool narrow = false;
	uint8_t byte, rex = 0;

	/* The prefixes of long nops, of branch hints and of endbr64. */
	while (byte = cursor_u8(code),
	       byte == 0x66 || byte == 0x2e || byte == 0x3e || byte == 0xf2 || byte == 0xf3)
		narrow |= byte == 0x66;
	if ((byte & 0xf0) == 0x40) {
		rex = byte;
		byte = cursor_u8(code);
	}
	*instruction = (struct stub_instruction){ .flow = FLOW_PLAIN };
	return decode_opcode(code, byte, rex, rule, instruction) && !code->failed &&
	       (!narrow || instruction->flow == FLOW_PADDING);
}

size_t arch_prologue_size(struct cursor code)
{
	static const uint8_t mov_sp_to_bp[] = { 0x89, 0xe5 };
	struct unwind_rule rule = arch_leaf_rule();
	struct stub_instruction instruction = {};
	const uint8_t *start = code.at;

	while (instruction.flow <= FLOW_PADDING && code.at - start < MAX_PROLOGUE_SIZE) {
		const uint8_t *opcode = code.at + (code.left && *code.at == REX_W);

		if (!arch_decode(&code, &rule, &instruction))
			break;
		if (code.at - opcode == sizeof(mov_sp_to_bp) &&
		    !memcmp(opcode, mov_sp_to_bp, sizeof(mov_sp_to_bp)))
			return rule.cfa_offset == 16 && rule.saved[0] == -2 ? code.at - start : 0;
	}
	return 0;
}

/* The byte may be the middle of another instruction. Taking that for an epilogue costs a [gap]. */
size_t arch_epilogue_size(struct cursor code)
{
	struct cursor rest = cursor_over(code.at, MIN(code.left, MAX_EPILOGUE_SIZE));
	struct unwind_rule rule = { .cfa_offset = 8 * MAX_EPILOGUE_SIZE };
	struct stub_instruction instruction = {};
	uint8_t opcode = cursor_u8(&rest);

	if (opcode != POP_RBP && opcode != LEAVE)
		return 0;
	while (instruction.flow <= FLOW_PADDING) {
		struct cursor unknown = rest;

		if (!arch_decode(&rest, &rule, &instruction)) {
			const uint8_t *ret = memchr(unknown.at, RET, unknown.left);

			return ret ? ret + 1 - code.at : 0;
		}
	}
	return instruction.flow >= FLOW_JUMP ? rest.at - code.at : 0;
}
