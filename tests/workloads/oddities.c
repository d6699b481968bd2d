// SPDX-License-Identifier: BSD-2-Clause
/*
 * Symbols that are not plain functions, for `stacktap trace`. With -DLIBRARY it is a library, and
 * otherwise a program that needs that. It fails if a probe has changed its data.
 */
#include <unistd.h>

#include "work.h"

void nap(void);
void real_name(void);
void second_name(void);
int picked(void);

#ifdef LIBRARY

static volatile int sink;

void nap(void)
{
	usleep(20000);
}

void real_name(void)
{
	sink++;
}

void second_name(void) __attribute__((alias("real_name")));

static int plain_pick(void)
{
	return 1;
}

__attribute__((used)) static int (*resolve(void))(void)
{
	return plain_pick;
}

int picked(void) __attribute__((ifunc("resolve")));

#else

#define FUNCTION(name, body)                                                            \
	__asm__(".pushsection .text; .balign 4; .type \"" name "\", %function; \"" name \
		"\": " body "; .size \"" name "\", . - \"" name "\"; .popsection")

/* The table's bytes are those of return instructions. */
#ifdef __x86_64__
#define JUMP  "jmp "
#define TABLE 0xc3c3c3c3
FUNCTION("with_table", "mov 1f(%rip), %eax; ret; 1: .long 0xc3c3c3c3");
FUNCTION("with_table_and_label", "lea 1f(%rip), %rcx; mov (%rcx), %eax; lea 2f(%rip), %rdx;"
				 "jmp *%rdx; 2: ret; 1: .long 0xc3c3c3c3");
FUNCTION("with_label", "lea 2f(%rip), %rdx; jmp *%rdx; 2: ret");
FUNCTION("locked", "lock incl (%rdi); ret");
#else
#define JUMP  "b "
#define TABLE 0xd65f03c0
FUNCTION("with_table", "ldr w0, 1f; ret; 1: .long 0xd65f03c0");
FUNCTION("with_table_and_label", "adr x1, 1f; ldr w0, [x1]; adr x2, 2f;"
				 "br x2; 2: ret; 1: .long 0xd65f03c0");
FUNCTION("with_label", "adr x2, 2f; br x2; 2: ret");
FUNCTION("locked", "ldr w1, with_table; dmb ish; ret");
#endif

/* As compilers name the pieces of a function. */
FUNCTION("split", JUMP "split.cold");
FUNCTION("split.cold", JUMP "split.part.0");
FUNCTION("split.part.0", "ret");
FUNCTION("split.constprop.0.isra.0", "ret");
FUNCTION("_ZN4shop4cart3add17h0123456789abcdefE", "ret");
FUNCTION("_Z4overi", "ret");
FUNCTION("_Z4overd", "ret");

unsigned int with_table(void);
unsigned int with_table_and_label(void);
void with_label(void);
void locked(int *counter);
void over_int(void) __asm__("_Z4overi");
void split(void);
void split_clone(void) __asm__("split.constprop.0.isra.0");
void from_rust(void) __asm__("_ZN4shop4cart3add17h0123456789abcdefE");

int main(void)
{
	int counter = 0;

	for (int i = 0; i < 3; i++) {
		nap();
		real_name();
		second_name();
		locked(&counter);
		with_label();
		split();
		split_clone();
		from_rust();
		over_int();
	}
	return with_table() != TABLE || with_table_and_label() != TABLE || picked() != 1;
}

#endif
