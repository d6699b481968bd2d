// SPDX-License-Identifier: BSD-2-Clause
#include "user/unwind/go_switch.h"

#include "base/cursor.h"
#include "base/util.h"
#include "user/unwind/arch.h"

#define RDX 1
#define X2  2

/* For an offset that differs between versions: see go_switch_current_offset(). */
#define CURRENT_GOROUTINE (-1)

/* These spell out the offsets in a goroutine's record that unwind_step.h relies on. */
#define LEAVE_STACK	"\x48\x8b\x66\x38"	       /* mov saved_sp(%rsi), %rsp */
#define STORE_GOROUTINE "\x48\x89\x7c\x24"	       /* mov %rdi, N(%rsp) */
#define FIND_DEPTH	"\x48\x8b\x7f\x08\x48\x29\xd7" /* mov top(%rdi), %rdi; sub %rdx, %rdi */
#define STORE_DEPTH_0	"\x48\x89\x3c\x24"	       /* mov %rdi, (%rsp) */
#define STORE_DEPTH_40	"\x48\x89\x7c\x24\x28"	       /* mov %rdi, 40(%rsp) */
#define MAKE_ROOM	"\x48\x83\xec"		       /* sub $N, %rsp */
#define STORE_SP_0	"\x48\x89\x14\x24"	       /* mov %rdx, (%rsp) */
#define STORE_SP_40	"\x48\x89\x54\x24\x28"	       /* mov %rdx, 40(%rsp) */
#define RESTORE_SP	"\x48\x89\xf4"		       /* mov %rsi, %rsp */
#define LOAD_THREAD	"\x48\x8b\x58\x30"	       /* mov thread(%rax), %rbx */
#define COMPARE_CURRENT "\x48\x3b\x83"		       /* cmp N(%rbx), %rax */
#define BE_SCHEDULER	"\x49\x89\xd6"		       /* mov %rdx, %r14 */
#define LOAD_SAVED_SP	"\x48\x8b\x60\x38"	       /* mov saved_sp(%rax), %rsp */

#define GROW_ON_THREAD	   "\x48\x8b\x63\x38" /* mov saved_sp(%rbx), %rsp */
#define SCHEDULE_ON_THREAD "\x49\x8b\x66\x38" /* mov saved_sp(%r14), %rsp */

/* The same on arm64. */
#define SP_FROM_X0  "\x1f\x00\x00\x91" /* mov sp, x0 */
#define SP_FROM_X2  "\x5f\x00\x00\x91"
#define SP_FROM_X3  "\x7f\x00\x00\x91"
#define SP_FROM_X5  "\xbf\x00\x00\x91"
#define SP_FROM_X13 "\xbf\x01\x00\x91"
#define ARM_STORE_DEPTH \
	"\x84\x04\x40\xf9\x84\x00\x02\xcb\xe4\x07\x00\xf9" /* ... str x4, [sp, #8] */
#define ARM_STORE_SP "\xe2\x07\x00\xf9"			   /* str x2, [sp, #8] */

/* These have an offset in the bits of ARM_OFFSET_MASK. */
#define ARM_LOAD_CURRENT 0xf940007c /* ldr x28, [x3, #N] */
#define ARM_STORE_LINK	 0xf9000383 /* str x3, [x28, #N] */
#define ARM_OFFSET_SHIFT 10
#define ARM_OFFSET_MASK	 (0xfffU << ARM_OFFSET_SHIFT)

struct instructions {
	const char *bytes;
	size_t size;
};

#define CODE(literal)                        \
	{                                    \
		literal, sizeof(literal) - 1 \
	}

/* Instructions after which a new stage starts. */
struct landmark {
	struct instructions code;
	uint8_t reg, flags;
	int32_t offset;
};

/* The second half of asmcgocall is for calls that come from the thread's own stack. */
static const struct landmark forms[][GO_SWITCH_STAGES] = {
	/* asmcgocall, from Go 1.22 on */
	{
		{ CODE(LEAVE_STACK), RDX, 0, 0 },
		{ CODE(STORE_GOROUTINE "\x08" FIND_DEPTH STORE_DEPTH_0), ABI_SP,
		  RULE_CFA_BY_GO_DEPTH, 8 },
		{ CODE(RESTORE_SP), ABI_SP, 0, 0 },
		{ CODE(MAKE_ROOM "\x10"), RDX, 0, 0 },
		{ CODE(STORE_SP_0), ABI_SP, RULE_CFA_INDIRECT, 0 },
		{ CODE(RESTORE_SP), ABI_SP, 0, 0 },
	},
	/* asmcgocall, before that */
	{
		{ CODE(LEAVE_STACK), RDX, 0, 0 },
		{ CODE(STORE_GOROUTINE "\x30" FIND_DEPTH STORE_DEPTH_40), ABI_SP,
		  RULE_CFA_BY_GO_DEPTH, 48 },
		{ CODE(RESTORE_SP), ABI_SP, 0, 0 },
		{ CODE(MAKE_ROOM "\x40"), RDX, 0, 0 },
		{ CODE(STORE_SP_40), ABI_SP, RULE_CFA_INDIRECT, 40 },
		{ CODE(RESTORE_SP), ABI_SP, 0, 0 },
	},
	/* systemstack */
	{
		{ CODE(LOAD_THREAD), ABI_SP, 0, 0 },
		{ CODE(BE_SCHEDULER), ABI_GO_GOROUTINE_REG, RULE_CFA_BY_GO_THREAD,
		  CURRENT_GOROUTINE },
		{ CODE(LOAD_SAVED_SP), ABI_SP, 0, 0 },
	},
	/* asmcgocall on arm64 */
	{
		{ CODE(SP_FROM_X0), X2, 0, 0 },
		{ CODE(ARM_STORE_DEPTH), ABI_SP, RULE_CFA_BY_GO_DEPTH, 0 },
		{ CODE(SP_FROM_X5), ABI_SP, 0, 0 },
		{ CODE(SP_FROM_X13), X2, 0, 0 },
		{ CODE(ARM_STORE_SP), ABI_SP, RULE_CFA_INDIRECT, 8 },
		{ CODE(SP_FROM_X2), ABI_SP, 0, 0 },
	},
	/* systemstack on arm64 */
	{
		{ CODE(SP_FROM_X3), ABI_GO_GOROUTINE_REG, RULE_CFA_BY_GO_THREAD,
		  CURRENT_GOROUTINE },
		{ CODE(SP_FROM_X0), ABI_SP, 0, 0 },
	},
};

/* Steps @code past the next @instructions, or fails it. */
static void skip_past(struct cursor *code, struct instructions instructions)
{
	const uint8_t *found = memmem(code->at, code->left, instructions.bytes, instructions.size);

	cursor_skip(code, found ? found - code->at + instructions.size : UINT64_MAX);
}

/* The offset in the first load or store of @form, or 0. */
static int32_t find_arm_offset(struct cursor code, uint32_t form)
{
	for (uint32_t word; word = cursor_u32(&code), !code.failed;)
		if ((word & ~ARM_OFFSET_MASK) == form)
			return (int32_t)((word & ARM_OFFSET_MASK) >> ARM_OFFSET_SHIFT) * 8;
	return 0;
}

int32_t go_switch_current_offset(struct cursor systemstack)
{
	if (arch_elf_machine == EM_AARCH64)
		return find_arm_offset(systemstack, ARM_LOAD_CURRENT);
	skip_past(&systemstack, (struct instructions)CODE(COMPARE_CURRENT));
	return (int32_t)cursor_signed(&systemstack, 4);
}

int32_t go_switch_link_offset(struct cursor morestack)
{
	return arch_elf_machine == EM_AARCH64 ? find_arm_offset(morestack, ARM_STORE_LINK) : 0;
}

uint32_t go_switch_departure(struct cursor whole)
{
	static const struct instructions ways[] = { CODE(GROW_ON_THREAD), CODE(SCHEDULE_ON_THREAD),
						    CODE(SP_FROM_X0) };

	for (size_t i = 0; i < ARRAY_SIZE(ways); i++) {
		struct cursor code = whole;

		skip_past(&code, ways[i]);
		if (!code.failed)
			return whole.left - code.left;
	}
	return 0;
}

static bool read_form(struct cursor whole, const struct landmark *form, struct go_switch *route)
{
	struct cursor code = whole;

	for (route->count = 0; route->count < GO_SWITCH_STAGES && form->code.size; form++) {
		int32_t offset = form->offset;

		if (offset == CURRENT_GOROUTINE)
			offset = go_switch_current_offset(whole);
		if (form->offset && !offset)
			return false;
		skip_past(&code, form->code);
		route->stages[route->count++] =
			(struct go_switch_stage){ whole.left - code.left, form->reg, form->flags,
						  offset };
	}
	return !code.failed;
}

bool go_switch_read(struct cursor code, struct go_switch *route)
{
	for (size_t i = 0; i < ARRAY_SIZE(forms); i++)
		if (read_form(code, forms[i], route))
			return true;
	return false;
}

struct unwind_rule go_switch_rule(const struct go_switch *route, const struct go_frame *frame,
				  uint32_t offset, int32_t delta)
{
	struct unwind_rule rule = go_frame_rule_by_sp(frame, offset, delta);
	size_t begun = bisect(i, route->count, route->stages[i].start > offset);

	if (!begun)
		return rule;

	const struct go_switch_stage *stage = &route->stages[begun - 1];

	rule.flags = stage->flags | (rule.flags & RULE_OWNS_FP);
	rule.cfa_reg = stage->reg;
	rule.cfa_addend = rule.cfa_offset;
	rule.cfa_offset = stage->offset;
	return rule;
}
