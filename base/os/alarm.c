// SPDX-License-Identifier: BSD-2-Clause
#include "base/os/alarm.h"

#include <stddef.h>

#include "base/clock.h"

void alarm_start(struct alarm *alarm, uint64_t period, void (*handler)(int signal))
{
	const struct timeval interval = { (time_t)(period / NSEC_PER_SEC),
					  (suseconds_t)(period % NSEC_PER_SEC / 1000) };
	sigset_t signals;

	sigemptyset(&signals);
	sigaddset(&signals, SIGALRM);
	sigaction(SIGALRM, &(struct sigaction){ .sa_handler = handler }, &alarm->old_action);
	sigprocmask(SIG_UNBLOCK, &signals, &alarm->old_mask);
	setitimer(ITIMER_REAL, &(struct itimerval){ interval, interval }, &alarm->old_timer);
}

void alarm_stop(const struct alarm *alarm)
{
	setitimer(ITIMER_REAL, &alarm->old_timer, NULL);
	sigprocmask(SIG_SETMASK, &alarm->old_mask, NULL);
	sigaction(SIGALRM, &alarm->old_action, NULL);
}
