/* SPDX-License-Identifier: BSD-2-Clause */
/* As much about an instruction as placing probes takes. Each architecture has a file for it. */
#pragma once

#include <stddef.h>

#include "bpf/shared/trace.h"

enum instruction_kind {
	INSTRUCTION_PLAIN, /* a probe behind it sees the same stack, and as often */
	INSTRUCTION_OTHER,
	INSTRUCTION_CALL, /* to ->target, as are the next two */
	INSTRUCTION_JUMP,
	INSTRUCTION_BRANCH,   /* a conditional jump */
	INSTRUCTION_INDIRECT, /* a jump to ->operand */
	INSTRUCTION_RETURN,
};

struct instruction {
	uint64_t address, target;
	uint64_t data; /* an address that it reads or takes, fixed in its bytes; or 0 */
	struct jump_operand operand;

	/* Sets of the registers through which it accesses memory, and that it overwrites. */
	uint32_t pointers, results;
	bool reads_data;
	uint8_t size, kind;
	bool takes_probe; /* every kernel can carry it out in a probe's place */
};

/* The ELF machine whose instructions these are. */
extern const int instruction_machine;

/* The CFA's distance from the stack pointer while a function has nothing on the stack. */
extern const int instruction_entry_cfa;

/* Before the others. Returns NULL, or a line with what is missing and the remedy. */
const char *instruction_prepare(void);

/* These read from the @size bytes at @code, which are loaded at @address. */
bool instruction_decode(const uint8_t *code, size_t size, uint64_t address,
			struct instruction *instruction);

/* Quick, for any byte of a file: what it calls if an instruction starts here, or 0. */
uint64_t instruction_may_call(const uint8_t *code, size_t size, uint64_t address);
