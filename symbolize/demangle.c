// SPDX-License-Identifier: BSD-2-Clause
#include "symbolize/demangle.h"

#include <libiberty/demangle.h>
#include <setjmp.h>
#include <signal.h>
#include <stdbool.h>
#include <string.h>
#include <sys/time.h>

#include "base/text.h"

/* libiberty's stack grows by some 100 bytes for each byte of the symbol. */
#define MAX_MANGLED_LENGTH 16384

/* Templates can make a short symbol expand without limit. */
#define MAX_DEMANGLED_SIZE 65536

/*
 * A crafted symbol can keep libiberty busy for years with no output. Real ones take microseconds.
 */
#define MAX_CPU_MICROSECONDS 200000

typedef int demangler_fn(const char *symbol, int options, demangle_callbackref, void *context);

struct output {
	char text[MAX_DEMANGLED_SIZE];
	size_t length;
};

/* The callback interfaces keep their state on the stack, so jumping out is the way to stop them. */
static sigjmp_buf way_out;

static void give_up(int signal)
{
	(void)signal;
	siglongjmp(way_out, 1);
}

static void append(const char *piece, size_t length, void *context)
{
	struct output *output = context;

	if (output->length + length >= MAX_DEMANGLED_SIZE)
		give_up(0);
	if (length) /* an empty Rust identifier comes as NULL */
		memcpy(output->text + output->length, piece, length);
	output->length += length;
}

static void set_timer(long microseconds)
{
	setitimer(ITIMER_VIRTUAL, &(struct itimerval){ .it_value.tv_usec = microseconds }, NULL);
}

static bool run(demangler_fn *demangler, const char *symbol, int options, struct output *output)
{
	output->length = 0;
	if (sigsetjmp(way_out, false)) {
		set_timer(0);
		return false;
	}
	set_timer(MAX_CPU_MICROSECONDS);

	bool is_valid = demangler(symbol, options, append, output);

	set_timer(0);
	return is_valid && output->length;
}

char *demangle(const char *symbol)
{
	static const struct sigaction on_timer = { .sa_handler = give_up, .sa_flags = SA_NODEFER };
	struct output output;

	if ((!starts_with(symbol, "_Z") && !starts_with(symbol, "_R")) ||
	    strlen(symbol) > MAX_MANGLED_LENGTH || sigaction(SIGVTALRM, &on_timer, NULL))
		return NULL;

	/*
	 * Rust goes first, since its legacy names are valid C++ too. Without DMGL_NO_RECURSE_LIMIT,
	 * C++ symbols of over 1,024 bytes would be refused.
	 */
	if (run(rust_demangle_callback, symbol, DMGL_NO_OPTS, &output) ||
	    run(cplus_demangle_v3_callback, symbol, DMGL_NO_RECURSE_LIMIT, &output))
		return strndup(output.text, output.length);
	return NULL;
}
