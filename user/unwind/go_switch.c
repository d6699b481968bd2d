// SPDX-License-Identifier: BSD-2-Clause
#include "user/unwind/go_switch.h"

#include "base/cursor.h"
#include "base/util.h"

#define RDX 1

/* For an offset that differs between versions: the operand of COMPARE_CURRENT. */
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

/* Instructions after which a new stage starts. */
struct landmark {
	const char *code;
	uint8_t reg, flags;
	int32_t offset;
};

/* The second half of asmcgocall is for calls that come from the thread's own stack. */
static const struct landmark forms[][GO_SWITCH_STAGES] = {
	/* asmcgocall, from Go 1.22 on */
	{
		{ LEAVE_STACK, RDX, 0, 0 },
		{ STORE_GOROUTINE "\x08" FIND_DEPTH STORE_DEPTH_0, ABI_SP, RULE_CFA_BY_GO_DEPTH,
		  8 },
		{ RESTORE_SP, ABI_SP, 0, 0 },
		{ MAKE_ROOM "\x10", RDX, 0, 0 },
		{ STORE_SP_0, ABI_SP, RULE_CFA_INDIRECT, 0 },
		{ RESTORE_SP, ABI_SP, 0, 0 },
	},
	/* asmcgocall, before that */
	{
		{ LEAVE_STACK, RDX, 0, 0 },
		{ STORE_GOROUTINE "\x30" FIND_DEPTH STORE_DEPTH_40, ABI_SP, RULE_CFA_BY_GO_DEPTH,
		  48 },
		{ RESTORE_SP, ABI_SP, 0, 0 },
		{ MAKE_ROOM "\x40", RDX, 0, 0 },
		{ STORE_SP_40, ABI_SP, RULE_CFA_INDIRECT, 40 },
		{ RESTORE_SP, ABI_SP, 0, 0 },
	},
	/* systemstack */
	{
		{ LOAD_THREAD, ABI_SP, 0, 0 },
		{ BE_SCHEDULER, GO_X86_GOROUTINE_REG, RULE_CFA_BY_GO_THREAD, CURRENT_GOROUTINE },
		{ LOAD_SAVED_SP, ABI_SP, 0, 0 },
	},
};

/* Steps @code past the next @instructions, or fails it. */
static void skip_past(struct cursor *code, const char *instructions)
{
	const uint8_t *found = memmem(code->at, code->left, instructions, strlen(instructions));

	cursor_skip(code, found ? found - code->at + strlen(instructions) : UINT64_MAX);
}

static bool read_form(struct cursor whole, const struct landmark *form, struct go_switch *route)
{
	struct cursor code = whole;

	for (route->count = 0; route->count < GO_SWITCH_STAGES && form->code; form++) {
		int32_t offset = form->offset;

		if (offset == CURRENT_GOROUTINE) {
			skip_past(&code, COMPARE_CURRENT);
			offset = (int32_t)cursor_signed(&code, 4);
		}
		skip_past(&code, form->code);
		route->stages[route->count++] =
			(struct go_switch_stage){ whole.left - code.left, form->reg, form->flags,
						  offset };
	}
	return !code.failed;
}

bool go_switch_read(const uint8_t *code, size_t size, struct go_switch *route)
{
	for (size_t i = 0; i < ARRAY_SIZE(forms); i++)
		if (read_form(cursor_over(code, size), forms[i], route))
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
