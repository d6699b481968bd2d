// SPDX-License-Identifier: BSD-2-Clause
/*
 * uprooted WAY SECONDS
 *
 * job() calls leaf(), on a stack or in code that is not where it usually is. With -DBOOST, link it
 * with Boost.Context.
 */
#include <pthread.h>
#include <stdint.h>
#include <sys/mman.h>
#include <ucontext.h>
#include <unistd.h>

#include "work.h"

/* No page size is larger. */
#define PAGE 65536

/* These two have pages of their own, with other code on both sides. */
#define MOVED __attribute__((section("moved"))) FRAME
__asm__(".pushsection moved, \"ax\", %progbits; .balign 65536; .subsection 1; .balign 65536;"
	"nop; .popsection");
extern char __start_moved[]; /* NOLINT(*-reserved-identifier,cert-dcl*): the linker's name */

static double seconds;
static _Alignas(16) char stack[1 << 16];

MOVED void leaf(void)
{
	spin(100000);
}

MOVED void job(void)
{
	FOR_SECONDS(seconds)
		leaf();
	exit(0);
}

/* Loaders that want huge pages do it in either of these ways. */
static void move_code(int in_place)
{
	const int flags = MAP_PRIVATE | MAP_ANONYMOUS, writable = PROT_READ | PROT_WRITE;
	char *copy = mmap(NULL, PAGE, writable, flags, -1, 0);

	memcpy(copy, __start_moved, PAGE);
	if (in_place)
		memcpy(mmap(__start_moved, PAGE, writable, flags | MAP_FIXED, -1, 0), copy, PAGE);
	else if (mremap(copy, PAGE, PAGE, MREMAP_MAYMOVE | MREMAP_FIXED, __start_moved) ==
		 MAP_FAILED)
		exit(1);
	__builtin___clear_cache(__start_moved, __start_moved + PAGE);
	if (mprotect(__start_moved, PAGE, PROT_READ | PROT_EXEC))
		exit(1);
}

/* The program must be linked with its segments aligned to huge pages. */
static void move_all_code(const char *to)
{
	extern char etext[];
	const int writable = PROT_READ | PROT_WRITE, runnable = PROT_READ | PROT_EXEC;
	const size_t size = 2 << 20;
	char *start = etext - (uintptr_t)etext % size;
	int flags = MAP_PRIVATE | MAP_ANONYMOUS | (strcmp(to, "hugetlb") ? 0 : MAP_HUGETLB),
	    fd = -1;

	if (strstr(to, "file")) {
		fd = memfd_create("code", strcmp(to, "hugetlb-file") ? 0 : MFD_HUGETLB);
		flags = ftruncate(fd, (off_t)size) ? 0 : MAP_SHARED;
	}

	char *copy = mmap(NULL, size, writable, flags, fd, 0);

	if (copy == MAP_FAILED)
		exit(1);
	memcpy(copy, start, etext - start);
	__builtin___clear_cache(copy, copy + (etext - start));
	mprotect(copy, size, runnable);
	if ((fd < 0 ? mremap(copy, size, size, MREMAP_MAYMOVE | MREMAP_FIXED, start) :
		      mmap(start, size, runnable, MAP_PRIVATE | MAP_FIXED, fd, 0)) != start)
		exit(1);
}

static void start_fiber(void)
{
#ifdef BOOST
	void *make_fcontext(void *top, size_t size, void (*function)(void));
	void jump_fcontext(void *context, void *data);

	jump_fcontext(make_fcontext(stack + sizeof(stack), sizeof(stack), job), NULL);
#else
	ucontext_t fiber;

	getcontext(&fiber);
	fiber.uc_stack = (stack_t){ stack, .ss_size = sizeof(stack) };
	makecontext(&fiber, job, 0);
	setcontext(&fiber);
#endif
}

FRAME void *huge_frame(void *unused)
{
	volatile char room[1 << 19];

	room[0] = 0;
	job();
	return room[0] ? unused : NULL;
}

int main(int argc, char **argv)
{
	const char *way = argc > 1 ? argv[1] : "";
	pthread_t thread;

	seconds = argument(argc, argv, 2, 0.3);
	if (!strcmp(way, "fiber"))
		start_fiber();
	if (!strcmp(way, "huge-main"))
		huge_frame(NULL);
	if (!strcmp(way, "huge-thread") && !pthread_create(&thread, NULL, huge_frame, NULL))
		pthread_join(thread, NULL);
	if (!strncmp(way, "all-to-", strlen("all-to-")))
		move_all_code(way + strlen("all-to-"));
	else
		move_code(!strcmp(way, "copied"));
	job();
}
