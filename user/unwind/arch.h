/* SPDX-License-Identifier: BSD-2-Clause */
/* What table building needs to know about the machine code. There is one arch_*.c for each. */
#pragma once

#include "base/cursor.h"
#include "bpf/shared/unwind_table.h"
#include "user/decode/effect.h"

extern const uint16_t arch_elf_machine;

/* The machine of 32-bit programs if arch_prologue_size() can read their code too, or EM_NONE. */
extern const uint16_t arch_elf_machine_32;

/* The DWARF number of the program counter, which an expression may read. */
extern const unsigned int arch_pc_register;

/* The instructions of a signal trampoline, which every libc and the vDSO spell alike. */
extern const uint8_t arch_sigreturn_code[];
extern const size_t arch_sigreturn_size;

/*
 * Libraries make the first function of a fiber return to code that begins like one of these, or
 * with a landing pad for indirect branches and then so. The list ends with an empty one.
 */
extern const struct code_pattern {
	const char *bytes;
	size_t rare; /* the index of a byte that is rare in other code */
} arch_fiber_roots[];
extern const uint32_t arch_landing_pad;

/* The rule at a function's first instruction. */
struct unwind_rule arch_leaf_rule(void);

struct stub_instruction {
	enum flow flow;
	int64_t target; /* from the end of the instruction */
};

/*
 * If the function at @code begins by pointing the frame pointer at a frame record of its own, with
 * no branch before that, returns how many bytes it takes to do so. Otherwise returns 0.
 */
size_t arch_prologue_size(struct cursor code);

/*
 * If @code may be an instruction that restores the caller's frame pointer, returns how many bytes
 * there are up to the end of the return or jump that follows. Otherwise returns 0.
 */
size_t arch_epilogue_size(struct cursor code);

/* Instructions begin at multiples of this. */
extern const size_t arch_code_alignment;

/*
 * Steps @code over one instruction and applies what it does to the stack to @rule. Knows only the
 * instructions of which linker and C runtime stubs are made, and returns false for any other.
 */
bool arch_decode(struct cursor *code, struct unwind_rule *rule,
		 struct stub_instruction *instruction);
