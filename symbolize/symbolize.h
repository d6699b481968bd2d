/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Turns addresses in an ELF file into functions, source lines and inlined calls. An address without
 * a name is a result, not an error.
 *
 * The files are untrusted, and libdw is not made for that. So call this in a confined worker
 * (base/os/worker.h) whose broker passes requests to side_file_serve() and download_serve().
 */
#pragma once

#include "symbolize/debug_file.h"
#include "symbolize/download.h"
#include "symbolize/source_frame.h"
#include "symbolize/symtab.h"

enum symbol_detail {
	SYMBOLS_FULL,  /* with lines and inlined calls */
	SYMBOLS_NAMES, /* with those only for Go, which needs no DWARF for them */
	SYMBOLS_NONE,
};

struct symbolizer_options {
	enum symbol_detail detail;
	struct debug_search search;
	struct download_source download;
};

struct symbol_frame {
	const char *name;	    /* demangled, and without a version */
	struct source_frame source; /* its name is the raw symbol */
};

/*
 * Receives the frames at the batch's @index'th address, innermost first. There is at least one, and
 * only the last can lack a name. They last until it returns. Any result but 0 stops the batch.
 */
typedef int symbol_fn(void *context, size_t index, const struct symbol_frame *frames, size_t count);

struct symbolizer;

/* Finds and opens the debug files. What @options points to must outlive the symbolizer. */
int symbolizer_open(const struct elf_file *elf, const struct symbolizer_options *options,
		    struct symbolizer **symbolizer);
void symbolizer_close(struct symbolizer *symbolizer);

/* Calls @found once, in any order, for each of the sorted @addresses. Returns 0 or -errno. */
int symbolize(struct symbolizer *symbolizer, const struct code_address *addresses, size_t count,
	      symbol_fn *found, void *context);

/* While this is set, an address in Go's code has one frame: that of its innermost inlined call. */
void symbolizer_set_innermost(struct symbolizer *symbolizer, bool is_innermost);

/* Fills @list with all functions, sorted. Some are listed twice. Returns 0 or -ENOMEM. */
int symbolizer_list(const struct symbolizer *symbolizer, symbol_list *list);

/* Whether there is no full symbol table, so that a debug package would give more names. */
bool symbolizer_is_stripped(const struct symbolizer *symbolizer);

/* The negative errno that kept a download from being stored in the cache, or 0. */
int symbolizer_cache_error(const struct symbolizer *symbolizer);

/* Whether some debug data could not be read, so that symbols had to stand in for it. */
bool symbolizer_fell_back(const struct symbolizer *symbolizer);
