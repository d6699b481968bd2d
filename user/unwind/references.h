/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Where the functions of a file start, and who jumps where, as far as its symbols and a quick scan
 * of its code can tell. Deriving rows needs this for code that may lie far from the sampled chunk.
 */
#pragma once

#include "base/elf/elf_file.h"
#include "user/decode/effect.h"

/* A jump that is shorter than this stays within its function, or near it. */
#define FAR_JUMP 4096

struct code_range {
	uint64_t start, end;
};

static inline bool code_range_has(struct code_range range, uint64_t address)
{
	return address >= range.start && address < range.end;
}

/* The owner sets ->elf, and zeroes the rest. */
struct references {
	const struct elf_file *elf;
	int credit; /* for derive.c: the chunks that it has mostly made out, less the others */
	struct code_range scanned;
	VECTOR(uint64_t) symbols; /* the addresses of the functions in ->scanned, sorted */
	VECTOR(struct long_branch) branches; /* those in ->scanned, by target */
};

void references_deinit(struct references *references);

/* Call this first. It does nothing if the last scan has covered @range. Returns 0 or -ENOMEM. */
int references_scan(struct references *references, struct code_range range);

/* The index of the first of ->branches whose target is @address or later. */
size_t references_search(const struct references *references, uint64_t address);

/* Whether a symbol or a call says that a function starts at @address. */
bool references_is_start(const struct references *references, uint64_t address);

/* The first such address in @range, or its end. The last one, or its start. */
uint64_t references_first_start(const struct references *references, struct code_range range);
uint64_t references_last_start(const struct references *references, struct code_range range);

/* Whether a jump from afar leads to @address, as to code that has been set aside as cold. */
bool references_is_far_target(const struct references *references, uint64_t address);

/* Whether the calls to @callee tend to be the last instruction of their functions. */
bool references_never_returns(const struct references *references, uint64_t callee);

/* Decodes the instruction at @address. */
bool references_decode(const struct references *references, uint64_t address,
		       struct effect *effect);
