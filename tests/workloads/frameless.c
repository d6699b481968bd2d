// SPDX-License-Identifier: BSD-2-Clause
/*
 * main() calls framed(), which calls a function with no unwind data, which calls leaf(). That one
 * is "file", in this program, or "anonymous", a copy of it. It leaves framed()'s frame pointer
 * alone, so a step by frame pointer leads from it straight to main().
 */
#include <sys/mman.h>

#include "work.h"

typedef void leaf_fn(void);
typedef void caller_fn(leaf_fn *function);

/* Its branch is never taken. It would return with a frame, so no rows can be derived for it. */
__asm__(".text\n"
	".type frameless, %function\n"
	"frameless:\n"
#ifdef __x86_64__
	"push %rax; test %rdi, %rdi; jz 1f; call *%rdi; pop %rax; 1: ret\n"
#else
	"str x30, [sp, #-16]!; cbz x0, 1f; blr x0; ldr x30, [sp], #16; 1: ret\n"
#endif
	"frameless_end:\n"
	".size frameless, . - frameless\n");

/* Through the GOT, both local names would be the start of their section on arm64. */
__attribute__((visibility("hidden"))) extern const char frameless[], frameless_end[];

FRAME void leaf(void)
{
	burn(0.3);
}

FRAME void framed(caller_fn *caller)
{
	caller(leaf);
	__asm__ volatile("" ::"r"(__builtin_frame_address(0)));
}

int main(int argc, char **argv)
{
	size_t size = (uintptr_t)frameless_end - (uintptr_t)frameless;
	char *copy = mmap(NULL, size, PROT_READ | PROT_WRITE | PROT_EXEC,
			  MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	if (argc < 2 || copy == MAP_FAILED)
		return 1;
	memcpy(copy, frameless, size);
	__builtin___clear_cache(copy, copy + size);
	framed((caller_fn *)(strcmp(argv[1], "file") ? copy : frameless));
	__asm__ volatile("" ::"r"(__builtin_frame_address(0)));
	return 0;
}
