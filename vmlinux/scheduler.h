/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The scheduler's count of a task's run time, which is what cpu.stat adds up. */
#pragma once

#include <stdint.h>

struct sched_entity {
	uint64_t sum_exec_runtime;
} __attribute__((preserve_access_index));

struct task_struct___scheduler {
	struct sched_entity se;
} __attribute__((preserve_access_index));
