/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Decodes as much of an instruction as it takes to follow jumps and to place probes. See arch_*.c
 * for each architecture.
 */
#pragma once

#include <stddef.h>

#include "bpf/shared/jump_operand.h"

enum instruction_kind {
	INSTRUCTION_PLAIN, /* a probe after it has the same hits and stack pointer */
	INSTRUCTION_OTHER,
	INSTRUCTION_CALL, /* to ->target, as are the next two */
	INSTRUCTION_JUMP,
	INSTRUCTION_BRANCH,   /* a conditional jump */
	INSTRUCTION_INDIRECT, /* a jump to ->operand */
	INSTRUCTION_RETURN,
};

struct instruction {
	uint64_t address, target;
	uint64_t data; /* a constant address that it reads or computes, or 0 */
	struct jump_operand operand;

	/* Bit sets of the registers that it uses as pointers, and of those that it overwrites. */
	uint32_t pointers, results;
	bool reads_data;
	uint8_t size, kind;
	bool takes_probe; /* every kernel can run it correctly under a uprobe */
};

/* The ELF machine whose instructions these are. */
extern const int instruction_machine;

/* The CFA's distance from the stack pointer while a function has nothing on the stack. */
extern const int instruction_entry_cfa;

/* Call this first. Returns NULL, or a message that says what is missing and how to get it. */
const char *instruction_prepare(void);

/* Whether that has succeeded. A confined worker cannot load a library, so it asks this. */
bool instruction_is_prepared(void);

/* These read from the @size bytes at @code, which are loaded at @address. */
bool instruction_decode(const uint8_t *code, size_t size, uint64_t address,
			struct instruction *instruction);

/* A quicker form, for a caller that needs only the size, a jump's kind and its target. */
bool instruction_decode_jump(const uint8_t *code, size_t size, uint64_t address,
			     struct instruction *instruction);

/* A quick test for any offset in a file: the target of a call that may start here, or 0. */
uint64_t instruction_may_call(const uint8_t *code, size_t size, uint64_t address);
