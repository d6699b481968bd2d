/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Waits until every run of a BPF program that had begun is over, even one that has been preempted.
 * That takes an RCU grace period, which is up to some tens of milliseconds.
 */
#pragma once

struct grace_period {
	int outer, inner;
};

/* Reports a failure. Deinit it in either case. */
int grace_period_init(struct grace_period *grace);
void grace_period_deinit(struct grace_period *grace);

/* Does nothing if it is zeroed. */
void grace_period_wait(const struct grace_period *grace);
