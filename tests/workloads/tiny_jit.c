// SPDX-License-Identifier: BSD-2-Clause
/*
 * tiny_jit [twice]: has a function in every 64 bytes at a fixed address, which the test names.
 * With "twice", they are in shared memory that is written through a second mapping.
 * It answers each of these lines with its pid:
 *
 *	run SLOT LEAF SECONDS	has that function call leaf_0() or leaf_1()
 *	hammer SECONDS		calls the first function again and again, with nothing for it to do
 *	map PATH		maps a jitdump
 */
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "work.h"

#define CODE	  ((char *)0x1000000000)
#define CODE_SIZE 65536
#define SLOT_SIZE 64

typedef void leaf_fn(const double *seconds);

FRAME void leaf_0(const double *seconds)
{
	burn(*seconds);
}

FRAME void leaf_1(const double *seconds)
{
	burn(*seconds);
}

/* Sets up a frame, and calls its second argument with its first. */
#ifdef __x86_64__
static const uint8_t function[] = { 0x55, 0x48, 0x89, 0xe5, 0xff, 0xd6, 0x5d, 0xc3 };
#else
static const uint32_t function[] = { 0xa9bf7bfd, 0x910003fd, 0xd63f0020, 0xa8c17bfd, 0xd65f03c0 };
#endif

static int generate(int twice)
{
	int fd = twice ? memfd_create("code", 0) : -1;
	int flags = twice ? MAP_SHARED : MAP_PRIVATE | MAP_ANONYMOUS;

	if (twice && ftruncate(fd, CODE_SIZE))
		return 1;

	char *code = mmap(CODE, CODE_SIZE, PROT_READ | PROT_EXEC | (twice ? 0 : PROT_WRITE),
			  flags | MAP_FIXED_NOREPLACE, fd, 0);
	char *writable = twice ? mmap(NULL, CODE_SIZE, PROT_WRITE, flags, fd, 0) : code;

	if (code != CODE || writable == MAP_FAILED)
		return 1;
	for (int offset = 0; offset < CODE_SIZE; offset += SLOT_SIZE)
		memcpy(writable + offset, function, sizeof(function));
	__builtin___clear_cache(code, code + CODE_SIZE);
	return 0;
}

FRAME void run(char *arguments)
{
	char *code = CODE + SLOT_SIZE * strtol(arguments, &arguments, 10);
	leaf_fn *leaf = strtol(arguments, &arguments, 10) ? leaf_1 : leaf_0;
	double seconds = strtod(arguments, NULL);

	((void (*)(const double *, leaf_fn *))code)(&seconds, leaf);

	/* Compiled code that a JIT returns to has a frame pointer as well. */
	__asm__ volatile("" ::"r"(__builtin_frame_address(0)));
}

FRAME void idle(const double *seconds)
{
	(void)seconds;
}

FRAME void hammer(double seconds)
{
	FOR_SECONDS(seconds)
		for (int i = 0; i < 100000; i++)
			((void (*)(const double *, leaf_fn *))CODE)(NULL, idle);
	__asm__ volatile("" ::"r"(__builtin_frame_address(0)));
}

/* With a frame of its own, a step that skips hammer() still leads on to main(). */
FRAME void call_hammer(double seconds)
{
	hammer(seconds);
	__asm__ volatile("" ::"r"(__builtin_frame_address(0)));
}

static int map(const char *path)
{
	int fd = open(path, O_RDONLY);

	return mmap(NULL, 4096, PROT_READ | PROT_EXEC, MAP_PRIVATE, fd, 0) == MAP_FAILED;
}

int main(int argc, char **argv)
{
	char line[4096];

	if (generate(argc > 1 && !strcmp(argv[1], "twice")))
		return 1;
	while (fgets(line, sizeof(line), stdin)) {
		line[strcspn(line, "\n")] = '\0';
		if (!strncmp(line, "run ", 4))
			run(line + 4);
		if (!strncmp(line, "hammer ", 7))
			call_hammer(strtod(line + 7, NULL));
		if (!strncmp(line, "map ", 4) && map(line + 4))
			return 1;
		printf("%d\n", getpid());
		fflush(stdout);
	}
	return 0;
}
