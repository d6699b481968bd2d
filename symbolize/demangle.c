// SPDX-License-Identifier: BSD-2-Clause
#include "symbolize/demangle.h"

#include <libiberty/demangle.h>
#include <setjmp.h>
#include <string.h>

#include "base/text.h"

/* libiberty's stack grows by some 100 bytes for each byte of the symbol. */
#define MAX_MANGLED_LENGTH 16384

/* Templates can make a short symbol expand without limit. */
#define MAX_DEMANGLED_SIZE 65536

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
}

static char *attempt(int (*demangler)(const char *, int, demangle_callbackref, void *),
		     const char *symbol, int options)
{
	char text[MAX_DEMANGLED_SIZE];
	struct output output = { .text = text };

	if (setjmp(output.full))
		return NULL;
	return demangler(symbol, options, append, &output) && output.length ?
		       strndup(text, output.length) :
		       NULL;
}

char *demangle(const char *symbol)
{
	if ((!starts_with(symbol, "_Z") && !starts_with(symbol, "_R")) ||
	    strlen(symbol) > MAX_MANGLED_LENGTH)
		return NULL;

	/* Rust first: its legacy names are valid C++ too. C++'s own limit would be 1,024 bytes. */
	char *name = attempt(rust_demangle_callback, symbol, DMGL_NO_OPTS);

	return name ?: attempt(cplus_demangle_v3_callback, symbol, DMGL_NO_RECURSE_LIMIT);
}
