/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * A perf event on each online CPU, which nobody reads. A BPF program that writes to one has its
 * CPU interrupted as soon as that is possible; bpf/sched/wait.bpf.h says why. A zeroed set is
 * empty.
 */
#pragma once

#include "base/vector.h"

struct doorbells {
	VECTOR(void *) rings; /* each keeps its event alive */
};

/* Puts new events into the perf event array @map. Failures are reported. */
int doorbells_install(struct doorbells *doorbells, int map);
void doorbells_deinit(struct doorbells *doorbells);
