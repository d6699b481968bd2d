// SPDX-License-Identifier: BSD-2-Clause
/* The classes and their fields are those of the Arm Architecture Reference Manual, section C4.1. */
#include "base/cursor.h"
#include "base/util.h"
#include "user/decode/effect.h"

#define INSTRUCTION_SIZE 4

/* Depending on the instruction, this register is sp, or else reads as zero. */
#define ZERO_OR_SP 31

/* A linker's stubs jump through these two. */
#define IP0 16
#define IP1 17

#define NOT_EQUAL 1

/* One instruction can move sp by less than this. */
#define LARGE_FRAME 4096

static uint32_t field(uint32_t word, unsigned int first, unsigned int width)
{
	return word >> first & ((1U << width) - 1);
}

/* The register whose number starts at bit @first, in a place that cannot name sp. */
static unsigned int register_at(uint32_t word, unsigned int first)
{
	return field(word, first, 5) == ZERO_OR_SP ? EFFECT_NO_REG : field(word, first, 5);
}

static void clobber(struct effect *effect, unsigned int reg)
{
	if (reg != EFFECT_NO_REG)
		effect->clobbers |= 1U << reg;
}

static void read_result(uint32_t word, struct effect *effect)
{
	clobber(effect, register_at(word, 0));
}

static void read_result_or_sp(uint32_t word, struct effect *effect)
{
	clobber(effect, field(word, 0, 5));
}

static void read_add_constant(uint32_t word, struct effect *effect)
{
	int64_t constant = (int64_t)field(word, 10, 12) << 12 * field(word, 22, 1);

	effect_add(effect, OPERATION_ADD, field(word, 0, 5), field(word, 5, 5),
		   field(word, 30, 1) ? -constant : constant);
}

static void read_move(uint32_t word, struct effect *effect)
{
	effect_add(effect, OPERATION_ADD, register_at(word, 0), register_at(word, 16), 0);
}

/* Only a constant that can be the size of a frame is worth following. */
static void read_constant(uint32_t word, struct effect *effect)
{
	if (field(word, 5, 16) >= LARGE_FRAME && !field(word, 5, 4))
		effect_add(effect, OPERATION_CONSTANT, register_at(word, 0), 0, field(word, 5, 16));
	else
		read_result(word, effect);
}

static void read_grow(uint32_t word, struct effect *effect)
{
	effect_add(effect, OPERATION_GROW, register_at(word, 16), ABI_SP,
		   field(word, 30, 1) ? -1 : 1);
}

static void read_compare(uint32_t word, struct effect *effect)
{
	effect_add(effect, OPERATION_COMPARE, register_at(word, 16), ABI_SP, 0);
}

enum indexing {
	NO_INDEX,
	POST_INDEX,
	PLAIN_OFFSET,
	PRE_INDEX
};

struct transfer {
	unsigned int regs[2], count; /* general registers */
	bool is_load, is_whole;	     /* whole words */
	enum indexing indexing;
	int64_t offset;
};

static void add_transfer(uint32_t word, struct transfer transfer, struct effect *effect)
{
	unsigned int base = field(word, 5, 5);
	int64_t first = transfer.indexing == POST_INDEX ? 0 : transfer.offset;

	/* If the first load overwrites the base, the second has to come before it. */
	for (unsigned int n = 0; n < transfer.count; n++) {
		unsigned int i = transfer.regs[0] == base ? transfer.count - 1 - n : n;

		if (transfer.is_whole)
			effect_add(effect, transfer.is_load ? OPERATION_LOAD : OPERATION_STORE,
				   transfer.regs[i], base, first + INT64_C(8) * i);
		else if (transfer.is_load)
			clobber(effect, transfer.regs[i]);
	}
	if (transfer.indexing == POST_INDEX || transfer.indexing == PRE_INDEX)
		effect_add(effect, OPERATION_ADD, base, base, transfer.offset);
}

static void read_pair(uint32_t word, struct effect *effect)
{
	bool is_vector = field(word, 26, 1);
	int64_t scale = 4 << (is_vector ? field(word, 30, 2) : field(word, 31, 1));

	add_transfer(word,
		     (struct transfer){ { register_at(word, 0), register_at(word, 10) },
					is_vector ? 0 : 2,
					.is_load = field(word, 22, 1),
					.is_whole = field(word, 31, 1),
					.indexing = field(word, 23, 2),
					.offset = scale * sign_extend(word >> 15, 7) },
		     effect);
}

static void read_single(uint32_t word, struct effect *effect)
{
	bool is_whole = field(word, 30, 2) == 3, is_scaled = field(word, 24, 1);
	bool is_vector_or_prefetch = field(word, 26, 1) || (is_whole && field(word, 23, 1));
	struct transfer transfer = { { register_at(word, 0) },
				     !is_vector_or_prefetch,
				     .is_load = field(word, 22, 2),
				     .is_whole = is_whole };

	if (is_scaled) {
		transfer.offset = INT64_C(8) * field(word, 10, 12);
	} else if (field(word, 21, 1)) {
		/* Its offset is in a register, or it is atomic and so loads too. */
		transfer.is_load |= field(word, 10, 2) != PLAIN_OFFSET;
		transfer.is_whole = false;
	} else {
		transfer.indexing = field(word, 10, 2);
		transfer.offset = sign_extend(word >> 12, 9);
	}
	add_transfer(word, transfer, effect);
}

/* The fields for registers that one of these does not use name the zero register. */
static void read_exclusive(uint32_t word, struct effect *effect)
{
	clobber(effect, register_at(word, 16));
	if (!field(word, 22, 1) || register_at(word, 16) != EFFECT_NO_REG)
		return;
	clobber(effect, register_at(word, 0));
	clobber(effect, register_at(word, 10));
}

/* ld1 to ld4 or st1 to st4, which then move their base register past what they have copied. */
static void read_vectors(uint32_t word, struct effect *effect)
{
	static const uint8_t counts[16] = { 4, 0, 4, 0, 3, 0, 3, 1, 2, 0, 2 };
	unsigned int base = field(word, 5, 5);

	if (field(word, 24, 1) || register_at(word, 16) != EFFECT_NO_REG)
		clobber(effect, base);
	else
		effect_add(effect, OPERATION_ADD, base, base,
			   counts[field(word, 12, 4)] * (INT64_C(8) << field(word, 30, 1)));
}

static void read_syscall(uint32_t word, struct effect *effect)
{
	(void)word;
	clobber(effect, 0);
}

static void read_condition(uint32_t word, struct effect *effect)
{
	effect->falls_if_equal = field(word, 0, 4) == NOT_EQUAL;
}

/* retaa and retab name no register. */
static void read_destination(uint32_t word, struct effect *effect)
{
	effect->via = field(word, 5, 5) == ZERO_OR_SP ? EFFECT_LINK_REG : field(word, 5, 5);
	if (effect->flow == FLOW_INDIRECT_JUMP && (effect->via == IP0 || effect->via == IP1))
		effect->flow = FLOW_TAIL_CALL;
}

/* The first that matches applies. An instruction that matches none has no effect that counts. */
static const struct form {
	uint32_t mask, bits;
	void (*read)(uint32_t word, struct effect *effect);
	enum flow flow;
	uint8_t target_shift, target_width;
} forms[] = {
	{ 0x9e000000, 0x00000000, .flow = FLOW_TRAP },				  /* udf */
	{ 0xffffffff, 0xd503201f, .flow = FLOW_PADDING },			  /* nop */
	{ 0xffe0001f, 0xd4000001, read_syscall, .flow = FLOW_SYSCALL },		  /* svc */
	{ 0xff000000, 0xd4000000, .flow = FLOW_TRAP },				  /* brk, hlt */
	{ 0xfc000000, 0x94000000, NULL, FLOW_CALL, 0, 26 },			  /* bl */
	{ 0xfc000000, 0x14000000, NULL, FLOW_JUMP, 0, 26 },			  /* b */
	{ 0xff000000, 0x54000000, read_condition, FLOW_BRANCH, 5, 19 },		  /* b.cond */
	{ 0x7e000000, 0x34000000, NULL, FLOW_BRANCH, 5, 19 },			  /* cbz, cbnz */
	{ 0x7e000000, 0x36000000, NULL, FLOW_BRANCH, 5, 14 },			  /* tbz, tbnz */
	{ 0xfeff0000, 0xd61f0000, read_destination, .flow = FLOW_INDIRECT_JUMP }, /* br */
	{ 0xfeff0000, 0xd63f0000, .flow = FLOW_CALL },				  /* blr */
	{ 0xffff0000, 0xd65f0000, read_destination, .flow = FLOW_RETURN },	  /* ret */
	{ 0xffe00000, 0xd5200000, .read = read_result },			  /* mrs */

	{ 0xbf800000, 0x91000000, .read = read_add_constant }, /* add, sub */
	{ 0x3f800000, 0x11000000, .read = read_result_or_sp }, /* the same in 32 bits */
	{ 0x7f800000, 0x72000000, .read = read_result },       /* ands */
	{ 0x1f800000, 0x12000000, .read = read_result_or_sp }, /* and, orr, eor */
	{ 0xffe00000, 0xd2800000, .read = read_constant },     /* movz */
	{ 0x1c000000, 0x10000000, .read = read_result },       /* all else with a constant */

	{ 0xffe0ffe0, 0xaa0003e0, .read = read_move },	       /* mov */
	{ 0xbfe0ffff, 0x8b2063ff, .read = read_grow },	       /* add or sub sp, sp, xN */
	{ 0xffe0ffff, 0xeb2063ff, .read = read_compare },      /* cmp sp, xN */
	{ 0x3f200000, 0x0b200000, .read = read_result_or_sp }, /* add, sub, extended */
	{ 0x1fe00000, 0x1a400000, .read = NULL },	       /* ccmp, ccmn */
	{ 0x0e000000, 0x0a000000, .read = read_result },       /* all else on registers */

	{ 0x38000000, 0x28000000, .read = read_pair },	    /* ldp, stp */
	{ 0x38000000, 0x38000000, .read = read_single },    /* ldr, str, atomics */
	{ 0x3f000000, 0x08000000, .read = read_exclusive }, /* ldxr, stxr, ldar, cas */
	{ 0xbe800000, 0x0c800000, .read = read_vectors },
	{ 0xff000000, 0xd8000000, .read = NULL },	 /* prfm of a literal */
	{ 0x3f000000, 0x18000000, .read = read_result }, /* ldr of a literal */
	{ 0x3fe00c00, 0x19400000, .read = read_result }, /* ldapur */

	{ 0x5f060000, 0x1e020000, .read = NULL },	       /* scvtf, ucvtf */
	{ 0x5f27fc00, 0x1e270000, .read = NULL },	       /* fmov to a vector register */
	{ 0x5f20fc00, 0x1e200000, .read = read_result },       /* fmov from one, fcvt */
	{ 0x5f200000, 0x1e000000, .read = read_result },       /* fcvt to fixed point */
	{ 0xbfe0ec00, 0x0e002c00, .read = read_result },       /* umov, smov */
	{ 0xffa0f800, 0x04205000, .read = read_result_or_sp }, /* addvl, addpl */
	{ 0xff20e000, 0x0420e000, .read = read_result },       /* cntb, incb and their kin */
	{ 0, 0, .read = NULL },
};

bool effect_decode(const uint8_t *code, size_t size, uint64_t address, struct effect *effect)
{
	struct cursor cursor = cursor_over(code, size);
	uint32_t word = cursor_u32(&cursor);
	const struct form *form = forms;

	if (cursor.failed || address % INSTRUCTION_SIZE)
		return false;
	while ((word & form->mask) != form->bits)
		form++;
	*effect = (struct effect){ .size = INSTRUCTION_SIZE, .flow = form->flow };
	if (form->target_width)
		effect->target =
			address + INSTRUCTION_SIZE * sign_extend(word >> form->target_shift,
								 form->target_width);
	if (form->read)
		form->read(word, effect);
	return true;
}

bool effect_find_branch(const uint8_t *code, size_t size, uint64_t address,
			struct long_branch *branch)
{
	struct cursor rest = cursor_over(code, size);

	cursor_skip(&rest, -address % INSTRUCTION_SIZE);
	while (rest.left >= INSTRUCTION_SIZE) {
		uint64_t source = address + size - rest.left;
		uint32_t word = cursor_u32(&rest);

		/* b and bl differ in the top bit. */
		if ((word & 0x7c000000) != 0x14000000)
			continue;
		*branch = (struct long_branch){ source,
						source + INSTRUCTION_SIZE * sign_extend(word, 26),
						word >> 31 };
		return true;
	}
	return false;
}
