// SPDX-License-Identifier: BSD-2-Clause
/* Calls whose number and order are known, for `stacktap trace`: calls SCENE [NUMBER]. */
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdbool.h>
#include <sys/wait.h>
#include <ucontext.h>
#include <unistd.h>

#include "work.h"

#define THREADS	   4
#define STACK_SIZE (256 * 1024)

static char **arguments;
static long number;
static volatile long sink;

FRAME void t_leaf(void)
{
	sink++;
}

/* Neither traced, nor written to: what a call that is over has left on the stack stays there. */
FRAME void leaf_from_far_below(void)
{
	char unused[4096];

	__asm__ volatile("" : : "r"(unused) : "memory");
	t_leaf();
	NO_TAIL_CALL();
}

static void in_threads(void *(*work)(void *), int count)
{
	pthread_t threads[THREADS];

	for (int i = 0; i < count; i++)
		pthread_create(&threads[i], NULL, work, NULL);
	for (int i = 0; i < count; i++)
		pthread_join(threads[i], NULL);
}

FRAME void t_inner(void)
{
	for (int i = 0; i < 100; i++)
		t_leaf();
	NO_TAIL_CALL();
}

FRAME void *t_outer(void *unused)
{
	for (long i = 0; i < number; i++)
		t_inner();
	return unused;
}

static void loops(void)
{
	in_threads(t_outer, THREADS);
}

static double wall_seconds(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

static double spent[3];

/* By the wall clock, as stacktap's times are. */
static inline __attribute__((always_inline)) void spend(int level, double seconds)
{
	double start = wall_seconds();

	burn(seconds);
	spent[level] += wall_seconds() - start;
}

FRAME void t_bottom(void)
{
	spend(2, 0.15);
}

FRAME void t_middle(void)
{
	spend(1, 0.1);
	t_bottom();
	spend(1, 0.1);
}

FRAME void t_top(void)
{
	spend(0, 0.25);
	t_middle();
	t_middle();
	NO_TAIL_CALL();
}

static void times(void)
{
	t_top();
	printf("%f %f %f\n", spent[0], spent[1], spent[2]);
}

/* NOLINTBEGIN(misc-no-recursion) */
FRAME void t_recurse(long depth)
{
	if (depth > 1)
		t_recurse(depth - 1);
	NO_TAIL_CALL();
}

static void recursion(void)
{
	t_recurse(number);
	t_leaf();
}

FRAME void t_left(long depth);
FRAME void t_right(long depth);

static inline __attribute__((always_inline)) void branch_out(long depth)
{
	if (depth > 1) {
		t_left(depth - 1);
		t_right(depth - 1);
	}
	NO_TAIL_CALL();
}

FRAME void t_left(long depth)
{
	branch_out(depth);
}

FRAME void t_right(long depth)
{
	branch_out(depth);
}

/* NOLINTEND(misc-no-recursion) */

static void tree(void)
{
	t_left(number);
}

FRAME void t_to_traced(void)
{
	t_leaf();
}

FRAME void t_to_untraced(void)
{
	leaf_from_far_below();
}

FRAME void t_to_pointer(void (*callee)(void))
{
	callee();
}

FRAME int t_compare(const void *a, const void *b)
{
	return *(const int *)a - *(const int *)b;
}

FRAME void t_to_library(int *pair)
{
	qsort(pair, 2, sizeof(*pair), t_compare);
}

FRAME void t_to_getpid(void)
{
	getpid();
}

/* Without a frame, its jump looks like a tail call. */
FRAME long t_switch(long which)
{
	switch (which) {
	case 0:
		return sink * 3;
	case 1:
		t_leaf();
		return 5;
	case 2:
		return sink ^ 77;
	case 3:
		return sink << 2;
	case 4:
		return sink - 9;
	case 5:
		return sink / 7;
	default:
		return 0;
	}
}

/* Its first instruction is the head of a loop, as compilers arrange at times. */
void t_loop(long rounds);
#ifdef __x86_64__
#define LOOP_BODY "dec %rdi; jnz t_loop; ret"
#else
#define LOOP_BODY "subs x0, x0, 1; b.ne t_loop; ret"
#endif
__asm__(".pushsection .text; .balign 4; .type t_loop, %function; t_loop: " LOOP_BODY
	"; .size t_loop, . - t_loop; .popsection");

static void jumps(void)
{
	static void (*volatile by_pointer[])(void) = { t_to_getpid, t_to_getpid, t_leaf };
	static long (*volatile choose)(long) = t_switch;

	for (long i = 0; i < number; i++) {
		t_to_traced();
		t_to_untraced();
		t_to_pointer(t_leaf);
		t_to_library((int[]){ 2, 1 });
		leaf_from_far_below();
		t_loop(5);
		choose(1);
		for (volatile int next = 0; next < 3; next++)
			by_pointer[next]();
	}
}

FRAME void t_handler(int signal)
{
	(void)signal;
	t_leaf();
	NO_TAIL_CALL();
}

FRAME void t_raise(void)
{
	raise(SIGUSR1);
	raise(SIGUSR2);
	t_leaf();
	NO_TAIL_CALL();
}

/* The second handler's stack is above the calls that it interrupts. */
static void signals(void)
{
	char stack[STACK_SIZE];

	sigaltstack(&(stack_t){ .ss_sp = stack, .ss_size = sizeof(stack) }, NULL);
	sigaction(SIGUSR1, &(struct sigaction){ .sa_handler = t_handler }, NULL);
	sigaction(SIGUSR2, &(struct sigaction){ .sa_handler = t_handler, .sa_flags = SA_ONSTACK },
		  NULL);
	for (long i = 0; i < number; i++)
		t_raise();
	sigaltstack(&(stack_t){ .ss_flags = SS_DISABLE }, NULL);
}

static jmp_buf way_out;

FRAME void t_leap(void)
{
	longjmp(way_out, 1);
}

FRAME void t_doomed(void)
{
	t_leap();
	NO_TAIL_CALL();
}

static void leaps(void)
{
	for (volatile long i = 0; i < number; i++) {
		if (!setjmp(way_out))
			t_doomed();
		leaf_from_far_below();
	}
}

static ucontext_t contexts[2];

FRAME void t_yield(int from)
{
	swapcontext(&contexts[from], &contexts[!from]);
	NO_TAIL_CALL();
}

static void partner(void)
{
	for (;;)
		t_yield(1);
}

/* Calls return in another order than they were made in, which return probes do not survive. */
static void coroutines(void)
{
	static char stack[STACK_SIZE];

	getcontext(&contexts[1]);
	contexts[1].uc_stack = (stack_t){ .ss_sp = stack, .ss_size = sizeof(stack) };
	makecontext(&contexts[1], partner, 0);
	for (long i = 0; i < number; i++)
		t_yield(0);
}

FRAME void *t_quit(void *unused)
{
	t_leaf();
	pthread_exit(unused);
}

static void exits(void)
{
	for (long i = 0; i < number; i++)
		in_threads(t_quit, 1);
}

FRAME void t_fork(void)
{
	bool is_child = !fork();

	t_leaf();
	if (is_child)
		execl(arguments[0], arguments[0], "recursion", "2", NULL);
	wait(NULL);
	NO_TAIL_CALL();
}

static void forks(void)
{
	for (long i = 0; i < number; i++)
		t_fork();
}

/* For each number on stdin, it makes that many calls and then repeats the number. */
FRAME void t_serve(void)
{
	char line[32];

	for (strcpy(line, "0\n"); fputs(line, stdout), fflush(stdout), fgets(line, 32, stdin);) {
		if (line[0] == 'r')
			return;
		for (long i = strtol(line, NULL, 10); i > 0; i--)
			t_leaf();
	}
	exit(0);
}

/* A line with "r" makes that return, and be called again. */
static void serve(void)
{
	for (;;)
		t_serve();
}

/* Prints the nanoseconds that a call takes. */
static void cost(void)
{
	double start = wall_seconds();

	for (long i = 0; i < number; i++)
		t_leaf();
	printf("%f\n", (wall_seconds() - start) * 1e9 / (double)number);
}

int main(int argc, char **argv)
{
	static const struct {
		const char *name;
		void (*play)(void);
	} scenes[] = {
		{ "loops", loops }, { "times", times }, { "recursion", recursion },
		{ "tree", tree },   { "jumps", jumps }, { "signals", signals },
		{ "leaps", leaps }, { "exits", exits }, { "forks", forks },
		{ "serve", serve }, { "cost", cost },	{ "coroutines", coroutines },
	};

	arguments = argv;
	number = (long)argument(argc, argv, 2, 1);
	for (size_t i = 0; argc > 1 && i < sizeof(scenes) / sizeof(*scenes); i++) {
		if (!strcmp(argv[1], scenes[i].name)) {
			scenes[i].play();
			return 0;
		}
	}
	return 3;
}
