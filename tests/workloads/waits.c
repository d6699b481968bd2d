// SPDX-License-Identifier: BSD-2-Clause
/*
 * waits KIND NUMBER: threads that wait in known ways, and time themselves. They print lines of
 * "TID WHAT LEAST MOST".
 *
 * A thread's clock also runs while it is preempted, which is not being blocked, and a CPU clock can
 * start before the thread does. So each time is a range, which is narrow on an idle machine.
 */
#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <stdbool.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <unistd.h>

#include "work.h"

static int there[2], back[2];
static long rounds;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static double now(void)
{
	struct timespec time;

	clock_gettime(CLOCK_MONOTONIC, &time);
	return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

struct range {
	double least, most;
};

static void say(int tid, const char *what, struct range range)
{
	dprintf(STDOUT_FILENO, "%d %s %.9f %.9f\n", tid, what, range.least, range.most);
}

static void say_exactly(const char *what, double value)
{
	say(gettid(), what, (struct range){ value, value });
}

static struct rusage usage(void)
{
	struct rusage used;

	getrusage(RUSAGE_THREAD, &used);
	return used;
}

/*
 * Adds the time for which @function is blocked. Returns whether it blocked and was not preempted. A
 * stall of a virtual CPU looks like a wait from here, so @seconds is the most that is sure.
 */
FRAME bool timed(struct range *sum, void (*function)(void), double seconds)
{
	double cpu = cpu_seconds();
	struct rusage before = usage();
	double start = now();

	function();

	double passed = now() - start;
	struct rusage after = usage();

	sum->most += passed;
	if (after.ru_nivcsw != before.ru_nivcsw || after.ru_nvcsw == before.ru_nvcsw)
		return false;
	passed -= cpu_seconds() - cpu;
	sum->least += passed < seconds ? passed : seconds;
	return true;
}

static inline __attribute__((always_inline)) void get(const int *pipe)
{
	if (read(pipe[0], &(char){ 0 }, 1) != 1)
		exit(1);
}

static void put(const int *pipe, int8_t byte)
{
	if (write(pipe[1], &byte, 1) != 1)
		exit(1);
}

FRAME void in_sleep(void)
{
	usleep(20000);
	NO_TAIL_CALL();
}

FRAME void in_lock(void)
{
	pthread_mutex_lock(&lock);
	NO_TAIL_CALL();
}

/* These two block at the same address, with the same stack pointer. */
FRAME void in_pipe(void)
{
	get(back);
}

FRAME void in_slow_pipe(void)
{
	get(back);
}

FRAME void in_stdin(void)
{
	while (read(STDIN_FILENO, &(char){ 0 }, 1) > 0)
		continue;
}

FRAME void in_work(double seconds)
{
	burn(seconds);
}

static pthread_t start(void *(*function)(void *))
{
	pthread_t thread;

	if (pthread_create(&thread, NULL, function, NULL))
		exit(1);
	return thread;
}

/* Answers each byte, after as many milliseconds as it says, and meanwhile holds the lock. */
static void *answer(void *unused)
{
	for (int8_t delay; read(there[0], &delay, 1) == 1; put(back, 0)) {
		if (delay < 0) {
			pthread_mutex_lock(&lock);
			put(back, 0);
		}
		if (delay)
			usleep(1000 * abs(delay));
		if (delay < 0)
			pthread_mutex_unlock(&lock);
	}
	return unused;
}

static void three_ways(void)
{
	struct range slept = {}, locked = {}, piped = {}, sleeps = {};

	start(answer);
	for (long i = 0; i < rounds; i++) {
		sleeps.least += timed(&slept, in_sleep, 0.02);
		sleeps.most++;
		put(there, 10);
		timed(&piped, in_pipe, 0.01);
		put(there, -15);
		get(back);
		timed(&locked, in_lock, 0.015);
		pthread_mutex_unlock(&lock);
		get(back);
	}
	say(0, "sleeps", sleeps);
	say(gettid(), "in_sleep", slept);
	say(gettid(), "in_lock", locked);
	say(gettid(), "in_pipe", piped);
}

/* One wait in 5,000 is long. */
static void mixed(void)
{
	struct range slow = {};
	double began = now();

	start(answer);
	for (long i = 1; i <= rounds; i++) {
		put(there, i % 5000 ? 0 : 20);
		if (i % 5000)
			in_pipe();
		else
			timed(&slow, in_slow_pipe, 0.02);
	}
	say(gettid(), "in_slow_pipe", slow);
	say_exactly("life", now() - began);
}

FRAME void in_short_nap(void)
{
	usleep(60);
	NO_TAIL_CALL();
}

FRAME void in_long_nap(void)
{
	usleep(300);
	NO_TAIL_CALL();
}

static void naps(void)
{
	struct range brief = {}, longer = {};

	prctl(PR_SET_TIMERSLACK, 1);
	for (long i = 0; i < rounds; i++) {
		timed(&brief, in_short_nap, 0.002);
		timed(&longer, in_long_nap, 0.002);
	}
	say(gettid(), "in_short_nap", brief);
	say(gettid(), "in_long_nap", longer);
}

static void *work_and_sleep(void *unused)
{
	for (long i = 0; i < rounds; i++) {
		in_work(0.01);
		in_sleep();
	}
	say_exactly("cpu", cpu_seconds());
	return unused;
}

static void *chatter(void *unused)
{
	for (long i = 0; i < 1000 * rounds; i++) {
		put(there, 0);
		in_pipe();
	}
	close(there[1]);
	return unused;
}

struct life {
	void *(*function)(void *);
	pthread_t thread;
	int tid;
	double created, length;
};

/* It lasts a second at least, beside which its start and its end are short. */
static void *live(void *argument)
{
	struct life *life = argument;
	double start = now();

	life->tid = gettid();
	life->function(NULL);
	while (now() < start + 1)
		usleep(1000);
	life->length = now() - start;
	return NULL;
}

/* Threads that are born, and die, in the middle of the process's life. */
static void lives(void)
{
	struct life all[] = { { .function = work_and_sleep },
			      { .function = chatter },
			      { .function = answer } };
	struct life *end = all + sizeof(all) / sizeof(all[0]);

	for (struct life *life = all; life < end; life++) {
		in_sleep();
		life->created = now();
		if (pthread_create(&life->thread, NULL, live, life))
			exit(1);
	}
	for (struct life *life = all; life < end; life++) {
		pthread_join(life->thread, NULL);
		say(life->tid, "life", (struct range){ life->length, now() - life->created });
	}
	for (int i = 0; i < 10; i++)
		in_sleep();
}

static void *sleep_until_eof(void *unused)
{
	in_stdin();
	return unused;
}

static void *work_for_ever(void *unused)
{
	in_work(1e9);
	return unused;
}

static void sleepers(void)
{
	for (long i = 1; i < rounds; i++)
		start(sleep_until_eof);
	say_exactly("ready", 0);
	sleep_until_eof(NULL);
}

FRAME void in_doze(void)
{
	usleep(200000);
	NO_TAIL_CALL();
}

static void *doze(void *unused)
{
	for (int i = 0; i < 5; i++)
		in_doze();
	return unused;
}

/* Once a byte comes, NUMBER threads each sleep for a second, in five parts, and end. */
static void dozers(void)
{
	pthread_t *threads = calloc(rounds, sizeof(*threads));

	say_exactly("ready", 0);
	get(&(int){ STDIN_FILENO });
	for (long i = 0; i < rounds; i++)
		threads[i] = start(doze);
	for (long i = 0; i < rounds; i++)
		pthread_join(threads[i], NULL);
	free(threads);
	say_exactly("done", 0);
	sleep_until_eof(NULL);
}

/* A thread that never stops, two that switch all the time, and one that never wakes. */
static void company(void)
{
	rounds = 1000000000;
	start(work_for_ever);
	start(answer);
	start(chatter);
	say_exactly("ready", 0);
	sleep_until_eof(NULL);
}

FRAME void in_disk(int file)
{
	static char block[1 << 16];

	if (pwrite(file, block, sizeof(block), 0) < 0 || fdatasync(file))
		exit(1);
}

static void disk(void)
{
	int file = open(".", O_TMPFILE | O_WRONLY, 0600);

	for (long i = 0; i < rounds; i++)
		in_disk(file);
	say_exactly("blocks", (double)usage().ru_oublock);
}

/* For the benchmark: it starts when stdin ends, and lasts NUMBER milliseconds. */
static void ping_pong(void)
{
	long trips = 0;

	sched_setscheduler(0, SCHED_OTHER, &(struct sched_param){});
	start(answer);
	say_exactly("ready", 0);
	in_stdin();

	double began = now();

	for (; trips % 256 || now() < began + (double)rounds / 1000; trips++) {
		put(there, 0);
		in_pipe();
	}
	say_exactly("trip", (now() - began) / (double)trips);
}

int main(int argc, char **argv)
{
	static const struct {
		const char *name;
		void (*run)(void);
	} kinds[] = {
		{ "three_ways", three_ways }, { "mixed", mixed },	{ "naps", naps },
		{ "lives", lives },	      { "sleepers", sleepers }, { "dozers", dozers },
		{ "company", company },	      { "disk", disk },		{ "ping_pong", ping_pong },
	};

	rounds = (long)argument(argc, argv, 2, 1);
	if (argc < 2 || pipe(there) || pipe(back))
		return 2;

	/* Such threads do not preempt their waker, which would then have no need to block. */
	sched_setscheduler(0, SCHED_BATCH, &(struct sched_param){});
	for (size_t i = 0; i < sizeof(kinds) / sizeof(kinds[0]); i++) {
		if (!strcmp(argv[1], kinds[i].name)) {
			kinds[i].run();
			NO_TAIL_CALL();
			return 0;
		}
	}
	return 2;
}
