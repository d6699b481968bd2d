/* SPDX-License-Identifier: BSD-2-Clause */
/* Interrupts a system call that blocks for too long, and then restores the state of SIGALRM. */
#pragma once

#include <signal.h>
#include <stdint.h>
#include <sys/time.h>

struct alarm {
	struct sigaction old_action;
	struct itimerval old_timer;
	sigset_t old_mask;
};

/*
 * Runs @handler after @period ns, and the call under way then fails with EINTR. The alarm repeats,
 * in case it first goes off before the call has begun.
 */
void alarm_start(struct alarm *alarm, uint64_t period, void (*handler)(int signal));
void alarm_stop(const struct alarm *alarm);
