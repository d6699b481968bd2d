// SPDX-License-Identifier: BSD-2-Clause
#include "symbolize/demangle.h"

#include <libiberty/demangle.h>
#include <setjmp.h>
#include <string.h>

#include "base/text.h"

struct output {
	char *text;
	size_t length;
	jmp_buf full;
};

/* The callback interfaces keep their state on the stack, so jumping out is the way to stop them. */
static void append(const char *piece, size_t length, void *context)
{
	struct output *output = context;

	if (output->length + length >= MAX_DEMANGLED_SIZE)
		longjmp(output->full, 1);
	memcpy(output->text + output->length, piece, length);
	output->length += length;
	output->text[output->length] = '\0';
}

static bool try(int (*demangler)(const char *, int, demangle_callbackref, void *),
		const char *symbol, char *name)
{
	struct output output = { .text = name };

	name[0] = '\0';
	if (setjmp(output.full))
		return false;
	return demangler(symbol, DMGL_NO_OPTS, append, &output) && output.length;
}

bool demangle(const char *symbol, char name[MAX_DEMANGLED_SIZE])
{
	if (!starts_with(symbol, "_Z") && !starts_with(symbol, "_R"))
		return false;

	/* Rust first: its legacy names are valid C++ too. */
	return try(rust_demangle_callback, symbol, name) ||
	       try(cplus_demangle_v3_callback, symbol, name);
}
