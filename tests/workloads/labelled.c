// SPDX-License-Identifier: BSD-2-Clause
/*
 * labelled MODE [SECONDS]: uses libstacktap's labels. The function that a sample is in says which
 * it should have. With -DLIBRARY='"PATH"', the library is opened at run time.
 */
#include <dlfcn.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <stddef.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "../../user/client/stacktap.h"
#include "work.h"

#define THREADS 3

static __typeof__(stacktap_label_set) *label_set;
static __typeof__(stacktap_label_clear) *label_clear;
static double seconds;

static void check(int failed)
{
	if (failed)
		abort();
}

#define PHASE(name)            \
	FRAME void name(void)  \
	{                      \
		burn(seconds); \
	}

PHASE(before_any)
PHASE(with_own)
PHASE(with_changed)
PHASE(after_clearing)
PHASE(inherited)
PHASE(in_child)
PHASE(in_parent)
PHASE(after_exec)
PHASE(while_away)
PHASE(once_back)

static void on_threads(void *(*run)(void *))
{
	static char names[THREADS][8] = { "red", "green", "blue" };
	pthread_t threads[THREADS];

	for (int i = 0; i < THREADS; i++)
		check(pthread_create(&threads[i], NULL, run, names[i]));
	for (int i = 0; i < THREADS; i++)
		check(pthread_join(threads[i], NULL));
}

static void *go_through_phases(void *name)
{
	prctl(PR_SET_NAME, name);
	before_any();
	check(label_set(STACKTAP_THREAD, "tenant", name));
	with_own();
	check(label_set(STACKTAP_THREAD, name, "yes") || label_set(STACKTAP_THREAD, "service", ""));
	with_changed();
	check(label_clear(STACKTAP_THREAD, "tenant") || label_clear(STACKTAP_THREAD, "service"));
	after_clearing();
	return NULL;
}

static void *hang(void *name)
{
	prctl(PR_SET_NAME, name);
	check(label_set(STACKTAP_THREAD, "tenant", name) || puts(name) < 0 || fflush(stdout));
	pause();
	return NULL;
}

static void stay(void)
{
	check(puts("ready") < 0 || fflush(stdout));
	for (;;)
		with_own();
}

/* Alternate protections keep them apart. */
static void crowd(int mappings)
{
	for (int i = 0; i < mappings; i++)
		check(mmap(NULL, 1, i % 2, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) == MAP_FAILED);
}

static void fork_and_exec(void)
{
	int status;

	if (!fork()) {
		inherited();
		check(label_set(STACKTAP_PROCESS, "service", "child"));
		check(label_set(STACKTAP_THREAD, "new", "key"));
		in_child();
		execl("/proc/self/exe", "labelled", "unlabelled", NULL);
		abort();
	}
	check(wait(&status) < 0 || status);
	in_parent();
}

/* Each letter has its own length, so a mixture of two values shows. */
static void set_letters(enum stacktap_scope scope, const char *key, unsigned int round)
{
	char value[STACKTAP_VALUE_MAX + 1] = "";

	memset(value, 'a' + (int)(round % 25), 10 * (size_t)(1 + round % 25));
	check(label_set(scope, key, value));
}

FRAME void churn(enum stacktap_scope scope, const char *key)
{
	FOR_SECONDS(seconds)
		for (unsigned int round = 0; round < 1000; round++)
			set_letters(scope, key, round);
	NO_TAIL_CALL();
}

static void *tear(void *name)
{
	set_letters(STACKTAP_THREAD, "own", 0);
	set_letters(STACKTAP_PROCESS, "shared", 0);
	check(label_set(STACKTAP_THREAD, name, "yes"));
	if (strcmp(name, "red") != 0)
		churn(STACKTAP_THREAD, "own");
	churn(STACKTAP_PROCESS, "shared");
	return NULL;
}

FRAME void never_repeat(void)
{
	char value[32];
	unsigned long count = 0;

	check(label_set(STACKTAP_THREAD, "service_name", "forged"));
	check(label_set(STACKTAP_THREAD, "pod.uid", "forged"));
	check(label_set(STACKTAP_THREAD, "process.pid", "forged"));
	FOR_SECONDS(seconds) {
		snprintf(value, sizeof(value), "%lu", count++);
		check(label_set(STACKTAP_THREAD, "request", value));
		spin(50000);
	}
}

static void usurp(void)
{
	static const char *const keys[] = { "pid",	   "process",	"pod",	   "cpu",
					    "pprof::base", "timestamp", "operator" };

	for (size_t i = 0; i < sizeof(keys) / sizeof(keys[0]); i++)
		check(label_set(STACKTAP_THREAD, keys[i], "forged"));
	check(label_set(STACKTAP_THREAD, "odd", "\xff\n\x1b[2J"));
	with_own();
}

static void *find_directory(void)
{
	FILE *maps = fopen("/proc/self/maps", "re");
	char line[512] = "";

	while (!strstr(line, "STACKTAP"))
		check(!maps || !fgets(line, sizeof(line), maps));
	fclose(maps);
	return (void *)strtoul(line, NULL, 16);
}

/* To a reader that cannot take a fault, this is a page in swap. */
static void hide_directory(void)
{
	void *directory = find_directory();

	with_own();
	check(mprotect(directory, 1, PROT_NONE));
	while_away();
	check(mprotect(directory, 1, PROT_READ | PROT_WRITE));
	once_back();
}

/* In a thread that has made no call yet, and in which any system call but exit is fatal. */
static void *call_in_silence(void *unused)
{
	struct sock_filter rules[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_exit_group, 0, 1),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
	};

	check(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0));
	check(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){ 4, rules }));
	for (int i = 0; i < 1000; i++) {
		char key[] = { (char)('a' + i % 10), (char)('a' + i / 10 % 10), 0 };

		check(label_set(i % 2, key, "value") || label_clear(i % 2, key));
	}
	_exit(!!unused);
}

static void *keep_changing(void *unused)
{
	for (;;)
		set_letters(STACKTAP_PROCESS, "shared", 24);
	return unused;
}

static void set_in_child(void)
{
	check(label_set(STACKTAP_PROCESS, "child", "yes"));
}

/* The lock is often held, and half of the children get no help from the library's handler. */
static void fork_in_a_hurry(void)
{
	pthread_t thread;
	int status;

	check(pthread_create(&thread, NULL, keep_changing, NULL));
	for (int i = 0; i < 20; i++) {
		if (!(i % 2 ? fork() : _Fork())) {
			set_in_child();
			_exit(0);
		}
		check(wait(&status) < 0 || status);
	}
}

FRAME void nap(void)
{
	for (int i = 0; i < 20; i++)
		usleep(5000);
	NO_TAIL_CALL();
}

static void load(void)
{
#ifdef LIBRARY
	void *library = dlopen(LIBRARY, RTLD_LAZY);

	check(!library);
	label_set = dlsym(library, "stacktap_label_set");
	label_clear = dlsym(library, "stacktap_label_clear");
#else
	label_set = stacktap_label_set;
	label_clear = stacktap_label_clear;
#endif
}

int main(int argc, char **argv)
{
	const char *mode = argv[1];
	pthread_t thread;

	seconds = argument(argc, argv, 2, 0.1);
	if (!strcmp(mode, "unlabelled")) {
		after_exec();
		return 0;
	}
	/*
	 * A thread's labels are at the top of its stack. If that is a huge page, the kernel splits
	 * it when the thread ends, and a sample in that moment counts as having lost its labels.
	 */
	prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0);
	if (!strcmp(mode, "late"))
		after_exec();
	if (!strcmp(mode, "hurry"))
		check(pthread_atfork(NULL, NULL, set_in_child));
	load();
	if (!strcmp(mode, "silent"))
		return pthread_create(&thread, NULL, call_in_silence, NULL) ?: pause();
	check(label_set(STACKTAP_PROCESS, "service", "shop"));
	check(label_set(STACKTAP_PROCESS, "tenant", "nobody"));
	check(label_set(STACKTAP_THREAD, "tenant", "main"));
	if (!strcmp(mode, "threads") || !strcmp(mode, "late")) {
		on_threads(go_through_phases);
	} else if (!strcmp(mode, "stay")) {
		crowd((int)argument(argc, argv, 3, 0));
		stay();
	} else if (!strcmp(mode, "hang")) {
		crowd((int)argument(argc, argv, 3, 0));
		on_threads(hang);
	} else if (!strcmp(mode, "fork")) {
		fork_and_exec();
	} else if (!strcmp(mode, "hurry")) {
		fork_in_a_hurry();
	} else if (!strcmp(mode, "nap")) {
		check(label_set(STACKTAP_THREAD, "state", "own"));
		nap();
		with_own();
	} else if (!strcmp(mode, "tear")) {
		on_threads(tear);
	} else if (!strcmp(mode, "unique")) {
		never_repeat();
	} else if (!strcmp(mode, "usurp")) {
		usurp();
	} else if (!strcmp(mode, "hide")) {
		hide_directory();
	} else {
		prctl(PR_SET_NAME, "ready");
		with_own();
	}
	return 0;
}
