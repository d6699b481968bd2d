// SPDX-License-Identifier: BSD-2-Clause
/*
 * assembly NAME SECONDS [DECOY]
 *
 * main() calls outer(), which calls the hand-written function of that name. That calls leaf(), or
 * else is the leaf itself. Each takes the function to call, and the top of a spare stack.
 *
 * The misleading ones have an address on top of their return address. DECOY says what it is in: a
 * "function", the "entry" of a thread, or "generated" code.
 */
#include <sys/mman.h>

#include "work.h"

#define FUNCTION(name, code)                                                            \
	__asm__(".text\n.type " #name ", %function\n" #name ":\n" code "\n.size " #name \
		", . - " #name);                                                        \
	__attribute__((visibility("hidden"))) void name(void (*)(void), void *)

#define DESCRIBED(code) ".cfi_startproc\n" code "\n.cfi_endproc"

__attribute__((used)) static const char *bait;

/* The vector instructions keep these from being read as a linker's stubs. */
#ifdef __x86_64__

#define SPIN(reg) "pxor %xmm0, %xmm0; mov $100000, " reg "; 1: dec " reg "; jnz 1b;"

FUNCTION(bare_leaf, "push %rbx; push %rbp;" SPIN("%ebp") "pop %rbp; pop %rbx; ret");

FUNCTION(bare_realigned, "push %rbp; pxor %xmm0, %xmm0; mov %rsp, %rax; sub $200, %rsp;"
			 "and $-64, %rsp; mov %rax, 8(%rsp); xor %ebp, %ebp; call *%rdi;"
			 "mov 8(%rsp), %rsp; pop %rbp; ret");

FUNCTION(rounds, DESCRIBED(SPIN("%ecx") "ret"));
FUNCTION(scratch, DESCRIBED("mov %rsp, %rax; .cfi_def_cfa_register %rax; sub $200, %rsp;"
			    "and $-64, %rsp; call rounds; mov %rax, %rsp;"
			    ".cfi_def_cfa_register %rsp; ret"));

/* CFA = *(*(sp + 8) + 16) + 8 */
FUNCTION(two_loads, DESCRIBED("mov %rsp, -16(%rsi); lea -32(%rsi), %rax; mov %rax, -40(%rsi);"
			      "lea -48(%rsi), %rsp;"
			      ".cfi_escape 0x0f, 8, 0x77, 8, 0x06, 0x23, 16, 0x06, 0x23, 8;"
			      "call *%rdi; mov 32(%rsp), %rsp; .cfi_def_cfa %rsp, 8; ret"));

/* The spare stack has a record of the caller's sp and pc. */
FUNCTION(saved_sp, DESCRIBED("mov (%rsp), %rax; mov %rax, -8(%rsi); lea 8(%rsp), %rax;"
			     "mov %rax, -16(%rsi); lea -16(%rsi), %rsp; .cfi_def_cfa_offset 16;"
			     ".cfi_offset %rsp, -16; call *%rdi; mov (%rsp), %rax;"
			     "lea -8(%rax), %rsp; .cfi_restore %rsp; .cfi_def_cfa_offset 8; ret"));

/* Its callees leave a word on the stack and take it away, which no reading of it can show. */
FUNCTION(decoy, DESCRIBED(".fill 16, 1, 0x90; ret"));
FUNCTION(false_entry, DESCRIBED(".cfi_undefined %rip; .fill 16, 1, 0x90; ret"));
FUNCTION(give, DESCRIBED("pop %rax; push bait(%rip); jmp *%rax"));
FUNCTION(take, DESCRIBED("ret $8"));
FUNCTION(misleading, "call give; call rounds; call take; pxor %xmm0, %xmm0; ret");
FUNCTION(divider, DESCRIBED("ret"));
FUNCTION(misleading_stub, "sub $8, %rsp; call give; call give; call rounds; call take; call take;"
			  "add $8, %rsp; ret");

#else

#define SPIN(reg) "movi v0.2d, #0; mov " reg ", #65535; 1: subs " reg ", " reg ", #1; b.ne 1b;"

FUNCTION(bare_leaf,
	 "stp x29, x30, [sp, #-16]!; mov x30, #0;" SPIN("x29") "ldp x29, x30, [sp], #16; ret");

FUNCTION(bare_realigned, "stp x29, x30, [sp, #-16]!; movi v0.2d, #0; mov x2, sp; sub x3, sp, #200;"
			 "and sp, x3, #-64; str x2, [sp, #8]; mov x29, #0; blr x0;"
			 "ldr x2, [sp, #8]; mov sp, x2; ldp x29, x30, [sp], #16; ret");

#define PUSH_LINK "str x30, [sp, #-16]!; .cfi_def_cfa_offset 16; .cfi_offset x30, -16;"
#define POP_LINK  ".cfi_def_cfa sp, 16; ldr x30, [sp], #16; .cfi_def_cfa_offset 0; .cfi_restore x30;"

FUNCTION(rounds, DESCRIBED(SPIN("x3") "ret"));
FUNCTION(scratch, DESCRIBED(PUSH_LINK "mov x9, sp; .cfi_def_cfa_register x9; sub x3, sp, #200;"
				      "and sp, x3, #-64; bl rounds; mov sp, x9;" POP_LINK "ret"));

/* CFA = *(*(sp + 8) + 16) + 16 */
FUNCTION(two_loads,
	 DESCRIBED(PUSH_LINK "mov x2, sp; str x2, [x1, #-16]; sub x2, x1, #32; str x2, [x1, #-40];"
			     "sub sp, x1, #48;"
			     ".cfi_escape 0x0f, 8, 0x8f, 8, 0x06, 0x23, 16, 0x06, 0x23, 16;"
			     "blr x0; ldr x2, [sp, #32]; mov sp, x2;" POP_LINK "ret"));

FUNCTION(saved_sp, DESCRIBED("mov x2, sp; stp x2, x30, [x1, #-16]; sub sp, x1, #16;"
			     ".cfi_def_cfa_offset 16; .cfi_offset sp, -16; .cfi_offset x30, -8;"
			     "blr x0; ldp x2, x30, [sp]; mov sp, x2; .cfi_restore sp;"
			     ".cfi_restore x30; .cfi_def_cfa_offset 0; ret"));

FUNCTION(decoy, DESCRIBED(PUSH_LINK "nop; nop; nop; ret"));
FUNCTION(false_entry, DESCRIBED(".cfi_undefined x30; nop; nop; nop; nop; ret"));
FUNCTION(give, DESCRIBED("adrp x2, bait; ldr x2, [x2, :lo12:bait]; stp x2, x2, [sp, #-16]!; ret"));
FUNCTION(take, DESCRIBED("add sp, sp, #16; ret"));
FUNCTION(misleading, "str x30, [sp, #-16]!; bl give; bl rounds; bl take; movi v0.2d, #0;"
		     "ldr x30, [sp], #16; ret");
FUNCTION(divider, DESCRIBED("ret"));
FUNCTION(misleading_stub, "stp x29, x30, [sp, #-16]!; bl give; bl rounds; bl take;"
			  "ldp x29, x30, [sp], #16; ret");

#endif
FUNCTION(last, DESCRIBED("ret"));

FRAME void leaf(void)
{
	spin(100000);
}

FRAME void outer(void (*function)(void (*)(void), void *))
{
	static _Alignas(16) char spare[1 << 16];

	function(leaf, spare + sizeof(spare));
	NO_TAIL_CALL();
}

int main(int argc, char **argv)
{
	static const struct {
		const char *name;
		void (*function)(void (*)(void), void *);
	} ways[] = { { "bare_leaf", bare_leaf },
		     { "bare_realigned", bare_realigned },
		     { "scratch", scratch },
		     { "two_loads", two_loads },
		     { "saved_sp", saved_sp },
		     { "misleading", misleading },
		     { "misleading_stub", misleading_stub } };
	const char *kind = argc > 3 ? argv[3] : "function";

	bait = (const char *)(strcmp(kind, "entry") ? decoy : false_entry);
	if (!strcmp(kind, "generated"))
		bait = mmap(NULL, 1, PROT_READ | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	bait += 16;

	for (size_t i = 0; argc > 1 && i < sizeof(ways) / sizeof(*ways); i++) {
		if (strcmp(argv[1], ways[i].name) != 0)
			continue;
		FOR_SECONDS(argument(argc, argv, 2, 0.3))
			outer(ways[i].function);
		return 0;
	}
	return 1;
}
