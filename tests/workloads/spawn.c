// SPDX-License-Identifier: BSD-2-Clause
/*
 * spawn fork COUNT SECONDS: children that work without calling exec, each named for its function.
 * spawn reuse COUNT SECONDS A B: runs the two programs in turn, all under one pid, which it prints.
 * spawn reload COUNT SECONDS A B: loads two libraries in turn, and prints where their code was.
 * Each first waits for a line, or the end, on stdin.
 */
#include <dlfcn.h>
#include <linux/sched.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "work.h"

FRAME void even_work(double seconds)
{
	burn(seconds);
}

FRAME void odd_work(double seconds)
{
	burn(seconds);
}

static int fork_one(int turn, double seconds)
{
	if (!fork()) {
		prctl(PR_SET_NAME, turn % 2 ? "odd" : "even");
		(turn % 2 ? odd_work : even_work)(seconds);
		_exit(0);
	}
	return wait(NULL) < 0;
}

static int reuse_pid(char *program, char *seconds)
{
	static pid_t pid;
	struct clone_args arguments = { .exit_signal = SIGCHLD,
					.set_tid = pid ? (uintptr_t)&pid : 0,
					.set_tid_size = !!pid };
	pid_t child = (pid_t)syscall(SYS_clone3, &arguments, sizeof(arguments));

	if (!child)
		_exit(execl(program, program, seconds, NULL));
	pid = child;
	printf("%d\n", pid);
	return child < 0 || wait(NULL) < 0;
}

static int load_one(const char *path, double seconds)
{
	void *library = dlopen(path, RTLD_NOW);
	void (*work)(double) = library ? dlsym(library, "work") : NULL;

	if (!work)
		return 1;
	printf("%p\n", (void *)work);

	/* The name of the thread says which library is the right one. */
	prctl(PR_SET_NAME, strrchr(path, '/') + 1);
	work(seconds);
	return dlclose(library);
}

int main(int argc, char **argv)
{
	double seconds = argument(argc, argv, 3, 0);
	int failed = argc < 4;

	getchar();
	for (int turn = 0; !failed && turn < argument(argc, argv, 2, 0); turn++) {
		if (!strcmp(argv[1], "fork"))
			failed = fork_one(turn, seconds);
		else if (!strcmp(argv[1], "reuse"))
			failed = reuse_pid(argv[4 + turn % 2], argv[3]);
		else
			failed = load_one(argv[4 + turn % 2], seconds);
	}
	return failed;
}
