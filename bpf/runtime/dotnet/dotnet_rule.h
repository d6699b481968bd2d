/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * How to leave a .NET function at one of its instructions.
 *
 * On x86-64, small methods keep no frame pointer, whether or not they make calls, so the rule comes
 * from the function's unwind codes. On arm64 every method has a frame record.
 */
#pragma once

#include "bpf/runtime/dotnet/dotnet_code.h"
#include "bpf/runtime/jit_step.h"

/* It fits in a word, for the cache. */
union dotnet_rule {
	struct {
		int32_t return_offset; /* from sp or the frame pointer */
		uint16_t fp_words; /* how far below that the caller's is, or 0 if it is unchanged */
		bool is_from_fp, is_found;
	};
	uint64_t word;
};

#if ABI_FRAME_RECORD_IS_TOP /* which only x86-64 has */

enum unwind_code {
	CODE_PUSH,
	CODE_ALLOCATE_LARGE,
	CODE_ALLOCATE,
	CODE_SET_FP,
	CODE_SAVE,
	CODE_SAVE_FAR,
	CODE_SET_FP_LARGE = 11,
};

#define CODE_RBP 5

/* An optimised loop that has replaced a running method has the codes of both. */
#define MAX_UNWIND_CODES 20
#define MAX_POPS	 7

static inline union dotnet_rule rule_of(uint64_t return_offset, uint64_t fp_end, bool is_from_fp)
{
	return (union dotnet_rule){ { (int32_t)return_offset,
				      fp_end ? (return_offset - fp_end) / 8 + 1 : 0, is_from_fp,
				      true } };
}

/* The codes undo the prologue, last instruction first. Each says where its instruction ends. */
RUNTIME_FUNCTION uint64_t dotnet_undo_prologue(struct dotnet_code *code, uint64_t offset)
{
	if (!code)
		return 0;

	const uint64_t unwind = code->section.start + code->unwind;
	const uint32_t header = dotnet_int(code, unwind);
	uint64_t at = unwind + 4, end = at + UINT64_C(2) * (header >> 16 & 0xff), size = 0,
		 fp_end = 0;
	uint64_t fp_offset = 0, is_from_fp = 0;

	for (int i = 0; i < MAX_UNWIND_CODES && at < end; i++) {
		uint64_t word = dotnet_word(code, at), info = word >> 12 & 15;
		uint64_t has_run = ((word & 0xff) - offset - 1) >> 63;

		at += 2;
		switch (word >> 8 & 15) {
		case CODE_PUSH:
			size += 8 * has_run;
			fp_end += size * (has_run & ((info ^ CODE_RBP) - 1) >> 63);
			break;
		case CODE_ALLOCATE:
			size += (8 * info + 8) * has_run;
			break;
		case CODE_ALLOCATE_LARGE:
			size += (info ? (uint32_t)(word >> 16) : 8 * (word >> 16 & 0xffff)) *
				has_run;
			at += 2 + 2 * info;
			break;
		case CODE_SET_FP:
		case CODE_SET_FP_LARGE:
			fp_offset = has_run * (size + 16 * (word & 0x800 ? (uint32_t)(word >> 16) :
									   (uint64_t)header >> 28));
			is_from_fp = has_run;
			at += word >> 9 & 4;
			break;
		case CODE_SAVE:
		case CODE_SAVE_FAR:
			at += word & 0x100 ? 4 : 2;
			break;
		default:
			return 0;
		}
	}

	union dotnet_rule rule = rule_of(size, fp_end, is_from_fp);

	rule.return_offset -= (int32_t)fp_offset;
	return at < end ? 0 : rule.word;
}

/* A tail call is a jump out of the function, through memory at a fixed place, or with a prefix. */
static inline bool is_exit(const struct dotnet_code *code, uint64_t pc, uint64_t bytes)
{
	uint64_t target = pc + 5 + (int32_t)(bytes >> 8) - code->section.start;

	return (uint8_t)bytes == 0xc3 || (uint16_t)bytes == 0x25ff ||
	       (bytes & 0x38fff8) == 0x20ff48 ||
	       ((uint8_t)bytes == 0xe9 && (target <= code->start || target >= code->end));
}

/* Only an epilogue has pops. By then, sp is back at the saved registers. */
static inline union dotnet_rule finish_epilogue(struct dotnet_code *code, uint64_t pc)
{
	uint64_t size = 0, fp_end = 0, bytes = 0;

	for (int i = 0; i <= MAX_POPS; i++) {
		bytes = dotnet_word(code, pc);
		if ((bytes & 0xf8) != 0x58 && (bytes & 0xf8ff) != 0x5841)
			break;
		size += 8;
		fp_end = (uint8_t)bytes == 0x58 + CODE_RBP ? size : fp_end;
		pc += (uint8_t)bytes == 0x41 ? 2 : 1;
	}
	return size || is_exit(code, pc, bytes) ? rule_of(size, fp_end, false) :
						  (union dotnet_rule){};
}

static inline union dotnet_rule dotnet_find_rule(struct dotnet_code *code, uint64_t pc,
						 bool is_exact)
{
	union dotnet_rule rule = {};

	if (is_exact)
		rule = finish_epilogue(code, pc);
	if (!rule.is_found)
		rule.word = dotnet_undo_prologue(code, pc - code->section.start - code->start);
	return rule;
}

static inline enum stack_status dotnet_leave(union dotnet_rule rule, struct unwind_state *state,
					     const void *memory)
{
	uint64_t base = rule.is_from_fp ? unwind_value(state, memory, ABI_FP) : state->regs[ABI_SP];
	uint64_t slot = base + rule.return_offset;

	if (slot < state->regs[ABI_SP])
		return STACK_INCOMPLETE;
	state->known &= 1U << ABI_FP | 1U << ABI_SP;
	if (rule.fp_words)
		note_saved_register(state, ABI_FP, slot - rule.fp_words * sizeof(slot));
	return unwind_return(state, unwind_word(state, memory, slot), slot + sizeof(slot));
}

/* A stub that resolves a call pushes its arguments before it jumps. */
#define MAX_STUB_WORDS 3

/* The @nth address that a stub may return to, or 0; and the sp after that. */
static inline uint64_t dotnet_stub_return(const struct unwind_state *state, const void *memory,
					  uint64_t nth, uint64_t *sp)
{
	*sp = state->regs[ABI_SP] + (nth + 1) * sizeof(*sp);
	return unwind_word(state, memory, *sp - sizeof(*sp));
}

#else

/* No prologue takes longer to set x29, and no epilogue to return once it has restored x29. */
#define MAX_FRAMELESS_INSTRUCTIONS 16

/* Looks back for the function's start, or for the instruction that has taken its frame down. */
static inline bool has_record(struct dotnet_code *code, uint64_t pc)
{
	for (int i = 0; i < MAX_FRAMELESS_INSTRUCTIONS; i++, pc -= sizeof(uint32_t)) {
		uint32_t insn = dotnet_int(code, pc - sizeof(insn));

		if (pc == code->section.start + code->start ||
		    (insn & 0xfe407fff) == 0xa8407bfd) /* ldp x29, x30, [sp ...] */
			return false;
		if ((insn & 0xff8003ff) == 0x910003fd || /* add x29, sp, #n */
		    (insn & 0x1c000000) == 0x14000000)	 /* any branch */
			break;
	}
	return true;
}

static inline union dotnet_rule dotnet_find_rule(struct dotnet_code *code, uint64_t pc,
						 bool is_exact)
{
	return (union dotnet_rule){ { .is_from_fp = !is_exact || has_record(code, pc),
				      .is_found = true } };
}

/* A handler of exceptions has the x29 of its method, so this goes on with that method's caller. */
static inline enum stack_status dotnet_leave(union dotnet_rule rule, struct unwind_state *state,
					     const void *memory)
{
	if (rule.is_from_fp)
		return unwind_step_frame_pointer(state, memory);

	uint64_t link = unwind_value(state, memory, LINK_REG);

	state->known &= 1U << ABI_FP;
	return unwind_return(state, link, state->regs[ABI_SP]);
}

#define MAX_STUB_WORDS 1

static inline uint64_t dotnet_stub_return(const struct unwind_state *state, const void *memory,
					  uint64_t nth, uint64_t *sp)
{
	(void)nth;
	*sp = state->regs[ABI_SP];
	return abi_code_address(unwind_value(state, memory, LINK_REG), state->stack_top);
}

#endif
