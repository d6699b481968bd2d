/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* What user space tells the BPF program about one build of Perl. */
#pragma once

#include "bpf/shared/tls.h"

/* The kind of a code record. */
enum perl_kind {
	PERL_SUB = 1,
	PERL_EVAL,
	PERL_MAIN,
};

/* A name is a key of a hash. Its NUL and a byte of flags follow it, and are sent with it. */
#define PERL_NAME_END	  2
#define PERL_NAME_IS_UTF8 1 /* or else it is in Latin-1 */

/* Addresses count from the interpreter's loop, and are 0 for what the build lacks. */
struct perl_build {
	/* A thread has its interpreter in a variable since 5.36, and under a key with threads. */
	struct tls_access context;
	int64_t thread_key;

	int64_t first_interpreter;

	/* Offsets in an interpreter, or else the addresses of variables. */
	int64_t op, statement, stack;

	uint32_t minor; /* of version 5 */
};
