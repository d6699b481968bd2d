/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * A program or library while its probes are being chosen: its functions, their instructions, and
 * the probes so far. For a confined worker, since the file is untrusted. Addresses are the ELF
 * file's.
 */
#pragma once

#include <sys/stat.h>

#include "base/interner.h"
#include "bpf/shared/trace.h"
#include "symbolize/plt.h"
#include "symbolize/symbolize.h"
#include "user/decode/instruction.h"
#include "user/unwind/fde_index.h"

struct object_probe {
	uint64_t address;
	struct trace_probe probe;
};

struct object {
	int path_fd; /* O_PATH */
	char path[PATH_MAX];
	struct stat status;
	struct elf_file *elf;
	struct symbolizer *symbolizer;
	struct fde_index *fdes;
	struct plt plt;
	symbol_list symbols; /* sorted by address; among aliases, the best is first */
	bool guesses_ends;   /* jumps are also followed by object_guess_end() */

	struct hashmap traced; /* address -> the function's number in the plan */
	struct hashmap open;   /* addresses of the open functions (exits.h) */
	VECTOR(struct object_probe) probes;
	struct hashmap probe_at; /* address -> index in ->probes */
};

struct code_range {
	uint64_t start, end;
};

/* A function's instructions, or those of one of its parts. */
struct code {
	struct code_range range;
	VECTOR(struct instruction) instructions;
};

/*
 * Reads the ELF file at @fd. @path_fd is an O_PATH descriptor of the same file, and the object
 * duplicates both. Fails with -ENOEXEC unless it is a 64-bit ELF file for this machine, and with
 * -ENOTSUP for a Go program.
 */
int object_open(int path_fd, int fd, const char *path, struct object **object);
void object_close(struct object *object);

/* Whether @elf has code that we can read. */
bool object_is_native(const struct elf_file *elf);

/* Finds the function that holds @address, by its symbol or its unwind data. */
bool object_function_at(struct object *object, uint64_t address, struct code_range *range);

/*
 * For code at @address that has neither: finds the first jump or return that no branch from there
 * passes. That may be in the next function, if this one ends with a call that does not return.
 */
bool object_guess_end(const struct object *object, uint64_t address, struct code_range *range);

/*
 * Decodes @range into @code. Fails with -EILSEQ unless the range holds only instructions, and every
 * jump within it leads to the start of one. A probe anywhere else would corrupt the program.
 */
int object_decode(const struct object *object, struct code_range range, struct code *code);

static inline void code_deinit(struct code *code)
{
	vector_deinit(&code->instructions);
}

/*
 * Where to put a probe that is meant for instruction @index: the first instruction from there that
 * takes one. Returns NULL if anything but a plain instruction would have to be skipped.
 */
const struct instruction *code_place_for_probe(const struct code *code, size_t index);

/*
 * Adds @role to the probe at @address. The result lasts until the next call; NULL means no memory.
 */
struct trace_probe *object_add_probe(struct object *object, uint64_t address, enum probe_role role);
