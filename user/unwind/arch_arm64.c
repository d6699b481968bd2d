// SPDX-License-Identifier: BSD-2-Clause
#include <elf.h>

#include "base/util.h"
#include "user/unwind/arch.h"

const uint16_t arch_elf_machine = EM_AARCH64, arch_elf_machine_32 = EM_NONE;
const unsigned int arch_pc_register = 32;
const size_t arch_code_alignment = 4;

/* mov x8, #139; svc #0 */
const uint8_t arch_sigreturn_code[] = { 0x68, 0x11, 0x80, 0xd2, 0x01, 0x00, 0x00, 0xd4 };
const size_t arch_sigreturn_size = sizeof(arch_sigreturn_code);

const struct code_pattern arch_fiber_roots[] = {
	/* glibc: nop or bti c; mov x0, x19 */
	{ "\x1f\x20\x03\xd5\xe0\x03\x13\xaa", 0 },
	{ "\x5f\x24\x03\xd5\xe0\x03\x13\xaa", 1 },
	{},
};

const uint32_t arch_landing_pad = 0xd503245f; /* bti c */

#define FIRST_CALLEE_SAVED 19
#define LINK_REGISTER	   30

enum change {
	NO_EFFECT,
	WRITES_RD,	 /* the register in the low five bits, where 31 is the zero register */
	WRITES_RD_OR_SP, /* where 31 is sp */
	WRITES_PAIR,	 /* and the one in bits 10 to 14 */
	PUSHES_LINK,
	POPS_LINK,
};

/* The first that matches applies. */
static const struct form {
	uint32_t mask, bits;
	enum flow flow;
	enum change change;
	uint8_t target_shift, target_width;
} forms[] = {
	{ 0xffffffff, 0x00000000, FLOW_PADDING, NO_EFFECT, 0, 0 }, /* udf */
	{ 0xffffffff, 0xd503201f, FLOW_PADDING, NO_EFFECT, 0, 0 }, /* nop */
	{ 0xfffff01f, 0xd503201f, FLOW_PLAIN, NO_EFFECT, 0, 0 },   /* bti, paciasp, other hints */
	{ 0xffffffff, 0xd4000001, FLOW_PLAIN, NO_EFFECT, 0, 0 },   /* svc */
	{ 0xffffffff, 0xd65f03c0, FLOW_RETURN, NO_EFFECT, 0, 0 },  /* ret */
	{ 0xfffffc1f, 0xd61f0000, FLOW_INDIRECT_JUMP, NO_EFFECT, 0, 0 }, /* br */
	{ 0xfffffc1f, 0xd63f0000, FLOW_CALL, NO_EFFECT, 0, 0 },		 /* blr */
	{ 0xfc000000, 0x94000000, FLOW_CALL, NO_EFFECT, 0, 0 },		 /* bl */
	{ 0xfc000000, 0x14000000, FLOW_JUMP, NO_EFFECT, 0, 26 },	 /* b */
	{ 0xff000010, 0x54000000, FLOW_BRANCH, NO_EFFECT, 5, 19 },	 /* b.cond */
	{ 0x7e000000, 0x34000000, FLOW_BRANCH, NO_EFFECT, 5, 19 },	 /* cbz, cbnz */
	{ 0x7e000000, 0x36000000, FLOW_BRANCH, NO_EFFECT, 5, 14 },	 /* tbz, tbnz */
	{ 0xffe07fe0, 0xa9a07be0, FLOW_PLAIN, PUSHES_LINK, 0, 0 }, /* stp xN, x30, [sp, #-n]! */
	{ 0xffe07fff, 0xa8c07bfd, FLOW_PLAIN, POPS_LINK, 0, 0 },   /* ldp x29, x30, [sp], #n */
	{ 0xfffff000, 0xd5033000, FLOW_PLAIN, NO_EFFECT, 0, 0 },   /* dmb, isb */
	{ 0xfff00000, 0xd5300000, FLOW_PLAIN, WRITES_RD, 0, 0 },   /* mrs */
	{ 0x3f800000, 0x31000000, FLOW_PLAIN, WRITES_RD, 0, 0 },   /* cmp, cmn with a constant */
	{ 0x7f800000, 0x72000000, FLOW_PLAIN, WRITES_RD, 0, 0 },   /* tst with a constant */
	{ 0x1c000000, 0x10000000, FLOW_PLAIN, WRITES_RD_OR_SP, 0, 0 }, /* adrp, add, mov... */
	{ 0x3f200000, 0x0b200000, FLOW_PLAIN, WRITES_RD_OR_SP, 0, 0 }, /* add, sub, extended */
	{ 0x0e000000, 0x0a000000, FLOW_PLAIN, WRITES_RD, 0, 0 },       /* all else on registers */
	{ 0x3f000000, 0x39000000, FLOW_PLAIN, WRITES_RD, 0, 0 },       /* ldr, str with an offset */
	{ 0x3f200c00, 0x38000000, FLOW_PLAIN, WRITES_RD, 0, 0 },       /* ldur, stur */
	{ 0x3f200c00, 0x38200800, FLOW_PLAIN, WRITES_RD, 0, 0 },       /* ldr, str with an index */
	{ 0x3fbffc00, 0x089ffc00, FLOW_PLAIN, WRITES_RD, 0, 0 },       /* ldar, stlr */
	{ 0x3f800000, 0x29000000, FLOW_PLAIN, WRITES_PAIR, 0, 0 },     /* ldp, stp with an offset */
};

struct unwind_rule arch_leaf_rule(void)
{
	struct unwind_rule rule = { .kind = RULE_CFA,
				    .flags = RULE_RA_IN_REGISTER,
				    .cfa_reg = ABI_SP,
				    .ra_reg = LINK_REGISTER };

	memset(rule.saved, SAVED_UNCHANGED, ABI_SAVED_REGS);
	return rule;
}

/* Here 31 is the zero register. */
static bool is_scratch(unsigned int reg)
{
	return reg < FIRST_CALLEE_SAVED || reg == ABI_SP;
}

static bool apply(enum change change, uint32_t word, struct unwind_rule *rule)
{
	unsigned int reg = word & 31;
	int32_t pair_offset = 8 * (int32_t)sign_extend(word >> 15, 7);

	switch (change) {
	case PUSHES_LINK:
		if (rule->cfa_offset)
			return false;
		rule->flags = rule->ra_reg = 0;
		rule->cfa_offset = -pair_offset;
		rule->ra_offset = pair_offset + 8;
		if (reg == ABI_FP)
			rule->saved[0] = (int8_t)(pair_offset / 8);
		return true;
	case POPS_LINK:
		if (rule->cfa_offset != pair_offset)
			return false;
		*rule = arch_leaf_rule();
		return true;
	case WRITES_PAIR:
		return is_scratch(reg) && is_scratch(word >> 10 & 31);
	case WRITES_RD:
	case WRITES_RD_OR_SP:
		return (is_scratch(reg) && (reg != ABI_SP || change == WRITES_RD)) ||
		       (reg == ABI_FP && rule->saved[0] != SAVED_UNCHANGED);
	default:
		return true;
	}
}

bool arch_decode(struct cursor *code, struct unwind_rule *rule,
		 struct stub_instruction *instruction)
{
	uint32_t word = cursor_u32(code);

	for (const struct form *form = forms; !code->failed && form < forms + ARRAY_SIZE(forms);
	     form++) {
		if ((word & form->mask) != form->bits)
			continue;
		*instruction = (struct stub_instruction){ .flow = form->flow };
		if (form->target_width)
			instruction->target =
				4 * sign_extend(word >> form->target_shift, form->target_width) - 4;
		return apply(form->change, word, rule);
	}
	return false;
}

/* The decoder for derive.c is always there, and it covers all that these would. */
size_t arch_prologue_size(struct cursor code)
{
	(void)code;
	return 0;
}

size_t arch_epilogue_size(struct cursor code)
{
	(void)code;
	return 0;
}
