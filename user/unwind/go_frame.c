// SPDX-License-Identifier: BSD-2-Clause
#include "user/unwind/go_frame.h"

#include "user/unwind/arch.h"

/* Go allows no stack to be larger. */
#define MAX_STACK_DELTA (1 << 30)

/* What is read around the place where the stack delta first changes. */
#define BYTES_BEFORE 4
#define BYTES_AFTER  8

#define X86_PUSH_FP	    0x55
#define X86_SET_FP_SIZE	    3	       /* mov %rsp, %rbp */
#define X86_STORE_FP	    0x242c8948 /* mov %rbp, (%rsp) */
#define X86_STORE_FP_DISP8  0x246c8948
#define X86_STORE_FP_DISP32 0x24ac8948
#define X86_ADD_SP_SIZE	    4

#define ARM_SIZE	     4
#define ARM_PUSH_LR	     0xf8000ffe /* str x30, [sp, #-N]! */
#define ARM_PUSH_LR_MASK     0xffe00fff
#define ARM_MOVE_TO_SP	     0x9100001f /* mov sp, xN */
#define ARM_STORE_FP	     0xf81f83fd /* stur x29, [sp, #-8] */
#define ARM_LOAD_FP	     0xf940001d /* ldr x29, [xN, #N] */
#define ARM_LOAD_FP_MASK     0xffc0001f
#define ARM_CALL_REGISTER    0xd63f0000 /* blr xN */
#define ARM_JUMP_TO_REGISTER 0xd61f0000 /* br xN */
#define ARM_ANY_SOURCE_MASK  0xfffffc1f

static bool is_arm(void)
{
	return arch_elf_machine == EM_AARCH64;
}

/* The size of the instruction at @code if it stores fp at @slot(%rsp), or else 0. */
static uint32_t x86_store_size(struct cursor code, int32_t slot)
{
	switch (cursor_u32(&code)) {
	case X86_STORE_FP:
		return slot == 0 ? 4 : 0;
	case X86_STORE_FP_DISP8:
		return cursor_signed(&code, 1) == slot ? 5 : 0;
	case X86_STORE_FP_DISP32:
		return cursor_signed(&code, 4) == slot ? 8 : 0;
	default:
		return 0;
	}
}

/* Go 1.21 and later push fp. Earlier ones make the whole frame first, and then store it. */
static void read_x86_prologue(struct cursor code, uint32_t offset, struct go_frame *frame)
{
	cursor_skip(&code, BYTES_BEFORE - 1);

	bool pushes = cursor_u8(&code) == X86_PUSH_FP && frame->size == 8;
	uint32_t store_size = pushes ? 0 : x86_store_size(code, frame->size - 8);

	frame->is_standard = pushes || store_size;
	frame->fp_saved = offset + store_size;

	/* A store is followed by a lea of the same address, which is as long. */
	frame->fp_set = frame->fp_saved + (pushes ? X86_SET_FP_SIZE : store_size);
	frame->fp_early = pushes ? 0 : X86_ADD_SP_SIZE;
}

/* A large frame is filled in before sp moves. A small one gets fp just after. */
static void read_arm_prologue(struct cursor code, uint32_t offset, struct go_frame *frame)
{
	uint32_t before = cursor_u32(&code);
	uint32_t after = cursor_u32(&code);

	frame->is_standard = (before & ARM_PUSH_LR_MASK) == ARM_PUSH_LR ||
			     (before & ARM_ANY_SOURCE_MASK) == ARM_MOVE_TO_SP;
	frame->fp_saved = offset + (after == ARM_STORE_FP ? ARM_SIZE : 0);
	frame->fp_set = frame->fp_saved + ARM_SIZE;
	frame->fp_early = ARM_SIZE;
}

struct go_frame go_frame_read(const struct elf_file *elf, const struct go_function *function,
			      const go_runs *deltas)
{
	struct go_frame frame = {};
	uint8_t code[BYTES_BEFORE + BYTES_AFTER];

	/* Neighbouring runs differ, and the first is 0. */
	if (deltas->count < 2)
		return frame;

	const struct go_run *run = &deltas->items[1];

	frame.size = run->value;
	if (frame.size <= 0 || frame.size > MAX_STACK_DELTA ||
	    elf_file_read(elf, function->start + run->start - BYTES_BEFORE, code, sizeof(code)))
		return frame;
	if (is_arm())
		read_arm_prologue(cursor_over(code, sizeof(code)), run->start, &frame);
	else
		read_x86_prologue(cursor_over(code, sizeof(code)), run->start, &frame);
	return frame;
}

/* Go has no callee-saved registers but the frame pointer. It does leave the goroutine's alone. */
static struct unwind_rule leaf_rule(void)
{
	struct unwind_rule rule = arch_leaf_rule();

	for (unsigned int i = 1; i < ABI_SAVED_REGS; i++)
		if (abi_saved_reg(i) != ABI_GO_GOROUTINE_REG)
			rule.saved[i] = SAVED_NOWHERE;
	return rule;
}

/*
 * The frame pointer's slot is the word below the return address. On x86-64 the two are at the top
 * of the frame. On arm64 the return address is at its bottom, so the slot is just outside it.
 */
static struct unwind_rule frame_rule(const struct go_frame *frame, bool fp_is_saved)
{
	struct unwind_rule rule = leaf_rule();

	rule.flags = 0;
	rule.ra_reg = 0;
	rule.ra_offset = is_arm() ? -frame->size : -8;
	if (fp_is_saved) {
		rule.flags = RULE_OWNS_FP;
		rule.save_offset = rule.ra_offset - 8;
		rule.saved[0] = 0;
	}
	return rule;
}

struct unwind_rule go_frame_rule_by_sp(const struct go_frame *frame, uint32_t offset, int32_t delta)
{
	if (!delta)
		return leaf_rule();

	/* Assembly that makes its own frame on arm64 may keep the return address anywhere. */
	if (delta < 0 || delta > MAX_STACK_DELTA ||
	    (is_arm() && (!frame->is_standard || delta < frame->size)))
		return (struct unwind_rule){ .kind = RULE_UNSUPPORTED };

	struct unwind_rule rule =
		frame_rule(frame, frame->is_standard && offset >= frame->fp_saved);

	rule.cfa_offset += delta;
	return rule;
}

struct unwind_rule go_frame_rule_by_fp(const struct go_frame *frame)
{
	/* Otherwise fp may belong to the caller, which would then be skipped. */
	if (!frame->is_standard)
		return (struct unwind_rule){ .kind = RULE_UNSUPPORTED };

	struct unwind_rule rule = frame_rule(frame, true);

	rule.cfa_reg = ABI_FP;
	rule.cfa_offset = -rule.save_offset;
	return rule;
}

/* A load of fp that no call follows only restores it, after the switch back. */
bool go_code_switches_fp(const uint8_t *code, size_t size)
{
	bool has_loaded = false;

	for (struct cursor cursor = cursor_over(code, size); is_arm() && cursor.left;) {
		uint32_t instruction = cursor_u32(&cursor);

		if (has_loaded && (instruction & ARM_ANY_SOURCE_MASK) == ARM_CALL_REGISTER)
			return true;
		has_loaded |= (instruction & ARM_LOAD_FP_MASK) == ARM_LOAD_FP;
	}
	return false;
}

/* On x86-64 such code pops, which the stack deltas show. */
bool go_code_is_tail_call(const uint8_t *code, size_t size)
{
	struct cursor cursor = cursor_over(code, size);

	return is_arm() && (cursor_u32(&cursor) & ARM_ANY_SOURCE_MASK) == ARM_JUMP_TO_REGISTER;
}

uint32_t go_code_alignment(void)
{
	return is_arm() ? ARM_SIZE : 1;
}
