// SPDX-License-Identifier: BSD-2-Clause
/*
 * toy_vm [-2] WORD...: the virtual machine of the Toy runtime (tests/toy/toy.h). Each word names a
 * function, which calls the next. The last must be one that never returns. With -2, the machine
 * claims to be of a version that stacktap does not know. Link it with -rdynamic.
 *
 *	outer, middle, inner	Toy methods; "middle" has "helper" inlined
 *	nameless		a Toy method whose name cannot be read
 *	spin			a Toy method that loops for ever
 *	bridge			a C function that needs its frame pointer back
 *	foreign			generated code that is not Toy's, and has a frame pointer
 *	work, nap, hang		C functions that spin, sleep in short stretches, or never wake
 */
#include <alloca.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "../toy/toy.h"

/* A function gets the list of those that follow it. */
typedef void function(void *const *next);

#define CALL(next) ((function *)(next)[0])((next) + 1)

/* clang-format off */
__asm__(".pushsection .rodata\n"
#ifdef __x86_64__
	".macro enter size\n sub $\\size - 8, %rsp\n mov %rbp, \\size - 16(%rsp)\n.endm\n"
	".macro spoil_fp\n mov $0x5a58, %ebp\n.endm\n"
	".macro keep_fp\n push %rbp\n mov %rsp, %rbp\n.endm\n"
	".macro call_next\n mov (%rdi), %rax\n add $8, %rdi\n call *%rax\n.endm\n"
	".macro forever\n 1: jmp 1b\n.endm\n"
#else
	".macro enter size\n sub sp, sp, \\size\n stp x29, x30, [sp, \\size - 16]\n.endm\n"
	".macro spoil_fp\n mov x29, 0x5a58\n.endm\n"
	".macro keep_fp\n stp x29, x30, [sp, -16]!\n mov x29, sp\n.endm\n"
	".macro call_next\n ldr x1, [x0], 8\n blr x1\n.endm\n"
	".macro forever\n 1: b 1b\n.endm\n"
#endif
	".balign 64\n small_code: enter 32\n small_body: spoil_fp\n call_next\n forever\n"
	".balign 64\n large_code: enter 112\n spoil_fp\n call_next\n forever\n"
	".balign 64\n spin_code: enter 48\n spoil_fp\n forever\n"
	".balign 64\n foreign_code: keep_fp\n call_next\n forever\n"
	".balign 64\n .popsection");
/* clang-format on */

extern const char small_code[], small_body[], large_code[], spin_code[], foreign_code[];

struct toy_vm toy_vm = { .version = TOY_VERSION };

static const struct {
	const char *name, *inlined, *code;
	uint64_t frame_size;
} methods[] = {
	{ "outer", NULL, small_code, 32 }, { "middle", "helper", large_code, 112 },
	{ "inner", NULL, small_code, 32 }, { "nameless", NULL, small_code, 32 },
	{ "spin", NULL, spin_code, 48 },
};

static volatile unsigned long counter = 8;

static void bridge(void *const *next)
{
	volatile char *room = alloca(counter);

	room[0] = 1;
	CALL(next);
	room[0] = 2;
}

static void work(void *const *next)
{
	while (next)
		counter++;
}

static void nap(void *const *next)
{
	while (next)
		usleep(5000);
}

static void hang(void *const *next)
{
	while (next)
		pause();
}

/* The method's line is ten times its place in the list, counted from 1. */
static char *generate(void)
{
	size_t size = (TOY_METHODS + 1) * (size_t)TOY_CODE_SIZE;
	char *code = mmap(NULL, size, PROT_READ | PROT_WRITE | PROT_EXEC,
			  MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	if (code == MAP_FAILED)
		exit(EXIT_FAILURE);
	for (size_t i = 0; i < sizeof(methods) / sizeof(*methods); i++) {
		memcpy(code + i * TOY_CODE_SIZE, methods[i].code, TOY_CODE_SIZE);
		toy_vm.methods[i] = (struct toy_method){
			methods[i].frame_size, (uintptr_t)small_body - (uintptr_t)small_code,
			strcmp(methods[i].name, "nameless") ? (uintptr_t)methods[i].name : 1,
			(uintptr_t)methods[i].inlined, 10 * ((int64_t)i + 1)
		};
	}
	memcpy(code + size - TOY_CODE_SIZE, foreign_code, TOY_CODE_SIZE);
	__builtin___clear_cache(code, code + size);
	toy_vm.code = (uintptr_t)code;
	return code;
}

static void *find(char *code, const char *word)
{
	static const struct {
		const char *name;
		function *code;
	} natives[] = { { "bridge", bridge }, { "work", work }, { "nap", nap }, { "hang", hang } };

	for (size_t i = 0; i < sizeof(methods) / sizeof(*methods); i++)
		if (!strcmp(word, methods[i].name))
			return code + i * TOY_CODE_SIZE;
	for (size_t i = 0; i < sizeof(natives) / sizeof(*natives); i++)
		if (!strcmp(word, natives[i].name))
			return natives[i].code;
	return strcmp(word, "foreign") ? NULL : code + (size_t)TOY_METHODS * TOY_CODE_SIZE;
}

int main(int argc, char **argv)
{
	static void *chain[4096];
	char *code = generate();
	size_t count = 0;

	for (int i = 1; i < argc && count < sizeof(chain) / sizeof(*chain); i++) {
		if (!strcmp(argv[i], "-2"))
			toy_vm.version = 2;
		else if (!(chain[count++] = find(code, argv[i])))
			return EXIT_FAILURE;
	}
	if (!count || puts("ready") < 0 || fflush(stdout))
		return EXIT_FAILURE;
	CALL(chain);
	return EXIT_FAILURE;
}
