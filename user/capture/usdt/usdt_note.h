/* SPDX-License-Identifier: BSD-2-Clause */
/* Reads a file's USDT notes. A damaged note counts as none. */
#pragma once

#include "base/elf/elf_file.h"
#include "bpf/shared/heap_records.h"

struct usdt_note {
	size_t next;		    /* where the search goes on; 0 at first */
	uint64_t offset, semaphore; /* in the file; the second is 0 if the probe has none */
	const char *arguments;	    /* the file owns it */
};

/* Moves @note on to the next probe of that name. Returns false if there is none. */
bool usdt_note_next(const struct elf_file *elf, const char *provider, const char *name,
		    struct usdt_note *note);

/* Reads the first @count operands in @text, such as "8@%rdi -4@12(%rsp)". False if it cannot. */
bool usdt_parse_arguments(const char *text, struct probe_argument *arguments, size_t count);
