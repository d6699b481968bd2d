// SPDX-License-Identifier: BSD-2-Clause
/*
 * leaky SCENE NUMBER...: programs whose allocations are known. A line on stdin starts each, and
 * each prints "done" and waits for the end of stdin before it exits.
 */
#include <malloc.h>
#include <pthread.h>
#include <sys/wait.h>
#include <unistd.h>

#include "work.h"

static void *volatile kept;

/* These have the same body, so only their names tell them apart. */
FRAME void *leak(size_t size)
{
	return kept = malloc(size);
}

FRAME void churn(size_t size)
{
	free(kept = malloc(size));
	NO_TAIL_CALL();
}

static void leak_beside_churn(size_t size, size_t total, size_t churns)
{
	for (size_t done = 0; done < total; done += size) {
		leak(size);
		for (size_t i = 0; i < churns; i++)
			churn(size);
	}
}

#define WAY(name, expression)         \
	FRAME void *name(size_t size) \
	{                             \
		void *block = NULL;   \
		expression;           \
		return kept = block;  \
	}

WAY(by_malloc, block = malloc(size))
WAY(by_calloc, block = calloc(size / 8, 8))
WAY(by_realloc, block = realloc(kept = malloc(8), size))
WAY(by_reallocarray, block = reallocarray(kept = malloc(8), size / 8, 8))
WAY(by_aligned_alloc, block = aligned_alloc(4096, size))
WAY(by_memalign, block = memalign(4096, size))
WAY(by_posix_memalign, (void)!posix_memalign(&block, 4096, size))

/* Each way keeps one block. It frees another, and shrinks a third before it frees that. */
static void use_every_way(size_t size, size_t rounds)
{
	void *(*const ways[])(size_t) = { by_malloc,	    by_calloc,	      by_realloc,
					  by_reallocarray,  by_aligned_alloc, by_memalign,
					  by_posix_memalign };

	for (size_t i = 0; i < rounds * sizeof(ways) / sizeof(*ways); i++) {
		void *(*way)(size_t) = ways[i / rounds];

		way(size);
		free(way(size));
		free(kept = realloc(way(size), 1));
		usleep(2000);
	}
}

/* A request leaks one block in ten. */
static void serve(size_t size, size_t requests)
{
	for (size_t i = 0; i < requests; i++) {
		if (i % 10)
			churn(size);
		else
			leak(size);
		usleep(1000);
	}
}

static size_t thread_size, thread_total;

/* Its blocks are freed by another thread. */
static void *hand_over(void *unused)
{
	(void)unused;
	leak_beside_churn(thread_size, thread_total, 10);
	return by_malloc(thread_total);
}

static void use_threads_and_forks(size_t count)
{
	pthread_t threads[256];

	for (size_t i = 0; i < count; i++) {
		pthread_create(&threads[i], NULL, hand_over, NULL);
		if (!fork()) {
			by_calloc(thread_total);
			_exit(0);
		}
	}
	for (size_t i = 0; i < count; i++) {
		void *block;
		int status;

		pthread_join(threads[i], &block);
		free(block);
		if (wait(&status) < 0 || status)
			exit(1);
	}
}

static void say(const char *word)
{
	(void)!write(STDOUT_FILENO, word, strlen(word));
}

int main(int argc, char **argv)
{
	size_t size = (size_t)argument(argc, argv, 2, 0),
	       total = (size_t)argument(argc, argv, 3, 0);
	size_t count = (size_t)argument(argc, argv, 4, 0);
	char byte;

	say("ready\n");
	(void)!read(STDIN_FILENO, &byte, 1);
	do {
		if (!strcmp(argv[1], "leak"))
			leak_beside_churn(size, total, count);
		if (!strcmp(argv[1], "ways"))
			use_every_way(size, total);
		if (!strcmp(argv[1], "serve"))
			serve(size, total);
		if (!strcmp(argv[1], "swap"))
			free(kept), by_malloc(size);
		while (!strcmp(argv[1], "frenzy"))
			churn(size);
		thread_size = size;
		thread_total = total;
		if (!strcmp(argv[1], "threads"))
			use_threads_and_forks(count);
		say("done\n");
	} while (read(STDIN_FILENO, &byte, 1) == 1);
	return 0;
}
