/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * A program or library while its probes are being chosen: its functions, their instructions, and
 * the probes so far. For a confined worker, since the file is untrusted. Addresses are the ELF
 * file's.
 */
#pragma once

#include <sys/stat.h>

#include "base/interner.h"
#include "symbolize/plt.h"
#include "symbolize/symbolize.h"
#include "user/trace/instruction.h"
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
	symbol_list symbols; /* by address, and of aliases the best first */

	struct hashmap traced; /* address -> the function's number in the plan */
	struct hashmap open;   /* the addresses of those that can end unseen, in a tail call */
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
 * Reads @fd, and keeps its own copies of that and of @path_fd, which are of the same file.
 * Fails with -ENOEXEC for anything but this machine's 64-bit ELF, and -ENOTSUP for a Go program.
 */
int object_open(int path_fd, int fd, const char *path, struct object **object);
void object_close(struct object *object);

/* Whether @elf has code that we can read. */
bool object_is_native(const struct elf_file *elf);

/* Finds the function that holds @address, by its symbol or its unwind data. */
bool object_function_at(struct object *object, uint64_t address, struct code_range *range);

/*
 * Replaces @code. Fails with -EILSEQ unless the range is all instructions and every jump within it
 * leads to one, since a probe anywhere else would change what the program does.
 */
int object_decode(const struct object *object, struct code_range range, struct code *code);

static inline void code_deinit(struct code *code)
{
	vector_deinit(&code->instructions);
}

/* The first one from @index on that takes a probe, if only plain ones come before it, or NULL. */
const struct instruction *code_place_for_probe(const struct code *code, size_t index);

/* Adds @role to the probe at @address. Returns it, until the next call, or NULL for no memory. */
struct trace_probe *object_add_probe(struct object *object, uint64_t address, enum probe_role role);
