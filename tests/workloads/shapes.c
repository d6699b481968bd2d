// SPDX-License-Identifier: BSD-2-Clause
/* shapes NAME SECONDS [DEPTH]: keeps one awkward kind of frame on the stack. */
#include <alloca.h>
#include <pthread.h>
#include <signal.h>
#include <sys/mman.h>
#include <unistd.h>

#include "work.h"

static double seconds;
static int depth;
static volatile size_t variable_size = 1000;

FRAME void leaf(void)
{
	burn(seconds);
}

FRAME void touch(volatile char *memory)
{
	memory[0] = 1;
	leaf();
	NO_TAIL_CALL();
}

FRAME int compare(const void *a, const void *b)
{
	spin(200);
	return *(const int *)a - *(const int *)b;
}

FRAME void in_qsort(void)
{
	int numbers[512];

	FOR_SECONDS(seconds) {
		for (int i = 0; i < 512; i++)
			numbers[i] = i * 7919 % 512;
		qsort(numbers, 512, sizeof(int), compare);
	}
}

FRAME void in_alloca(void)
{
	touch(alloca(variable_size));
	NO_TAIL_CALL();
}

/* With stack arguments too, GCC has to keep the CFA in memory. */
FRAME void realigned(long a, long b, long c, long d, long e, long f, long g, long h, long i)
{
	_Alignas(256) volatile char aligned[256];

	aligned[0] = (char)(a + b + c + d + e + f + g + h);
	touch(alloca(variable_size));
	aligned[1] = (char)i;
	NO_TAIL_CALL();
	(void)aligned[0];
}

FRAME void in_realigned(void)
{
	realigned(1, 2, 3, 4, 5, 6, 7, 8, 9);
	NO_TAIL_CALL();
}

FRAME void in_large(void)
{
	volatile char large[100 * 1024];

	touch(large);
	NO_TAIL_CALL();
}

FRAME void in_huge(void)
{
	volatile char huge[1024 * 1024];

	touch(huge);
	NO_TAIL_CALL();
}

/* Nothing but a prologue and an epilogue. */
FRAME void saves_registers(void)
{
#ifdef __x86_64__
	__asm__ volatile("" ::: "rbx", "r12", "r13", "r14", "r15");
#else
	__asm__ volatile("" ::: "x19", "x20", "x21", "x22", "x23", "x24", "x30");
#endif
}

FRAME void in_prologue(void)
{
	FOR_SECONDS(seconds)
		for (int i = 0; i < 10000; i++)
			saves_registers();
}

/* Under another name, or the compiler knows that one call is as good as many. */
int tiny_libc_function(void) __asm__("getpagesize");

#ifdef LONG_PLT
#ifdef __x86_64__
#define CALL_ABSENT "call absent_\\@@PLT"
#else
#define CALL_ABSENT "bl absent_\\@"
#endif
__asm__(".pushsection .text; .macro refer; .weak absent_\\@; " CALL_ABSENT "; .endm;"
	".rept 30000; refer; .endr; .popsection");
#endif

/* Some processors are hardly ever interrupted in a stub, unless they have to wait for its code. */
static inline void evict_stub(void)
{
#ifdef __x86_64__
	__asm__ volatile("lea getpagesize@PLT(%%rip), %%rax; clflush (%%rax); mfence" ::: "rax");
#endif
}

FRAME void in_plt(void)
{
	FOR_SECONDS(seconds)
		for (int i = 0; i < 10000; i++) {
			if (i % 100 == 0)
				evict_stub();
			tiny_libc_function();
		}
}

FRAME void in_vdso(void)
{
	struct timespec now;

	FOR_SECONDS(seconds)
		for (int i = 0; i < 10000; i++)
			clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
}

FRAME void in_syscall(void)
{
	FOR_SECONDS(seconds)
		munmap(mmap(NULL, 1 << 20, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE,
			    -1, 0),
		       1 << 20);
}

/* Takes the register that its caller keeps the CFA in for itself. */
FRAME void clobbers_cfa_register(void)
{
#ifdef __x86_64__
	__asm__ volatile("xor %%r13d, %%r13d" ::: "r13");
#else
	__asm__ volatile("mov x21, #0" ::: "x21");
#endif
	leaf();
	NO_TAIL_CALL();
}

void in_register(void);
#ifdef __x86_64__
__asm__(".text; .type in_register, @function; in_register: .cfi_startproc\n"
	"push %r13; .cfi_def_cfa_offset 16; .cfi_offset r13, -16\n"
	"mov %rsp, %r13; .cfi_def_cfa_register r13\n"
	"and $-512, %rsp; call clobbers_cfa_register\n"
	"mov %r13, %rsp; .cfi_def_cfa_register rsp\n"
	"pop %r13; .cfi_def_cfa_offset 8; .cfi_restore r13\n"
	"ret; .cfi_endproc; .size in_register, . - in_register");
#else
__asm__(".text; .p2align 2; .type in_register, %function; in_register: .cfi_startproc\n"
	"stp x21, x30, [sp, #-16]!; .cfi_def_cfa_offset 16\n"
	".cfi_offset 21, -16; .cfi_offset 30, -8\n"
	"mov x21, sp; .cfi_def_cfa_register 21\n"
	"and sp, x21, #-512; bl clobbers_cfa_register\n"
	"mov sp, x21; .cfi_def_cfa_register 31\n"
	"ldp x21, x30, [sp], #16; .cfi_def_cfa_offset 0; .cfi_restore 21; .cfi_restore 30\n"
	"ret; .cfi_endproc; .size in_register, . - in_register");
#endif

static volatile sig_atomic_t handled;

FRAME void handler(int number)
{
	leaf();
	handled = number;
}

FRAME void interrupted(void)
{
	while (!handled)
		;
}

/* The timer runs on our CPU time, so it finds us in interrupted() even on a busy machine. */
static inline __attribute__((always_inline)) void take_signal(int flags)
{
	timer_t timer;

	sigaction(SIGALRM, &(struct sigaction){ .sa_handler = handler, .sa_flags = flags }, NULL);
	timer_create(CLOCK_THREAD_CPUTIME_ID, NULL, &timer);
	timer_settime(timer, 0, &(struct itimerspec){ .it_value.tv_nsec = 20000000 }, NULL);
	interrupted();
	NO_TAIL_CALL();
}

FRAME void in_signal(void)
{
	take_signal(0);
}

FRAME void in_altstack(void)
{
	static char stack[256 * 1024];

	sigaltstack(&(stack_t){ .ss_sp = stack, .ss_size = sizeof(stack) }, NULL);
	take_signal(SA_ONSTACK);
}

FRAME _Noreturn void never_returns(void)
{
	leaf();
	_exit(0);
}

/* The call is its last instruction, so the return address is the first byte of its neighbour. */
void in_noreturn(void);
#ifdef __x86_64__
#define CALL_AND_END "push %rax; .cfi_def_cfa_offset 16; call never_returns\n"
#else
#define CALL_AND_END \
	"str x30, [sp, #-16]!; .cfi_def_cfa_offset 16; .cfi_offset 30, -16; bl never_returns\n"
#endif
__asm__(".text; .p2align 2; .type in_noreturn, %function\n"
	"in_noreturn: .cfi_startproc\n" CALL_AND_END
	".cfi_endproc; .size in_noreturn, . - in_noreturn\n"
	".type neighbour, %function; neighbour: .cfi_startproc\n"
	"ret; .cfi_endproc; .size neighbour, . - neighbour");

FRAME void recurse(int left) /* NOLINT(misc-no-recursion) */
{
	if (left > 1)
		recurse(left - 1);
	else
		leaf();
	NO_TAIL_CALL();
}

FRAME void in_recursion(void)
{
	recurse(depth);
	NO_TAIL_CALL();
}

FRAME void *thread_main(void *unused)
{
	leaf();
	return unused;
}

FRAME void in_thread(void)
{
	pthread_t thread;

	pthread_create(&thread, NULL, thread_main, NULL);
	pthread_join(thread, NULL);
}

/* Code in no file, which keeps a frame pointer and calls its argument. */
FRAME void in_jit(void)
{
#ifdef __x86_64__
	static const uint8_t code[] = { 0x55, 0x48, 0x89, 0xe5, 0xff, 0xd7, 0x5d, 0xc3 };
#else
	static const uint32_t code[] = { 0xa9bf7bfd, 0x910003fd, 0xd63f0000, 0xa8c17bfd,
					 0xd65f03c0 };
#endif
	char *page = mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC,
			  MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	memcpy(page, code, sizeof(code));
	__builtin___clear_cache(page, page + sizeof(code));
	((void (*)(void (*)(void)))page)(leaf);

	/* Compiled code that a JIT returns to has a frame pointer as well. */
	__asm__ volatile("" ::"r"(__builtin_frame_address(0)));
}

#define SHAPE(name)              \
	{                        \
#name, in_##name \
	}

int main(int argc, char **argv)
{
	static const struct {
		const char *name;
		void (*run)(void);
	} shapes[] = {
		SHAPE(qsort),	 SHAPE(alloca),	   SHAPE(realigned), SHAPE(large),
		SHAPE(huge),	 SHAPE(prologue),  SHAPE(plt),	     SHAPE(vdso),
		SHAPE(syscall),	 SHAPE(register),  SHAPE(signal),    SHAPE(altstack),
		SHAPE(noreturn), SHAPE(recursion), SHAPE(thread),    SHAPE(jit),
	};

	seconds = argument(argc, argv, 2, 1);
	depth = (int)argument(argc, argv, 3, 1);
	for (size_t i = 0; argc > 1 && i < sizeof(shapes) / sizeof(shapes[0]); i++) {
		if (!strcmp(argv[1], shapes[i].name)) {
			shapes[i].run();
			return 0;
		}
	}
	return 2;
}
