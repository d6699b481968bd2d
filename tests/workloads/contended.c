// SPDX-License-Identifier: BSD-2-Clause
/* contended ROUNDS: one thread holds a lock for long, another wants it, and a third only sleeps. */
#include <pthread.h>
#include <semaphore.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "work.h"

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static sem_t is_held, has_had_turn;
static int rounds;

FRAME void hold_for_long(void)
{
	pthread_mutex_lock(&lock);
	sem_post(&is_held);
	usleep(20000);
	pthread_mutex_unlock(&lock);
	NO_TAIL_CALL();
}

FRAME void want_lock(void)
{
	pthread_mutex_lock(&lock);
	pthread_mutex_unlock(&lock);
	NO_TAIL_CALL();
}

FRAME void sleep_innocently(void)
{
	usleep(20000);
	NO_TAIL_CALL();
}

static void *holder(void *unused)
{
	prctl(PR_SET_NAME, "holder");
	for (int i = 0; i < rounds; i++) {
		hold_for_long();
		sem_wait(&has_had_turn);
	}
	return unused;
}

static void *sleeper(void *unused)
{
	prctl(PR_SET_NAME, "sleeper");
	for (int i = 0; i < rounds; i++)
		sleep_innocently();
	return unused;
}

int main(int argc, char **argv)
{
	pthread_t threads[2];

	rounds = (int)argument(argc, argv, 1, 50);
	pthread_create(&threads[0], NULL, holder, NULL);
	pthread_create(&threads[1], NULL, sleeper, NULL);
	for (int i = 0; i < rounds; i++) {
		sem_wait(&is_held);
		want_lock();
		sem_post(&has_had_turn);
	}
	pthread_join(threads[0], NULL);
	pthread_join(threads[1], NULL);
	return 0;
}
