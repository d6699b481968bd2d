/* SPDX-License-Identifier: BSD-2-Clause */
/* The target as /proc shows it, for finding a process before the BPF program has met it. */
#pragma once

#include "user/capture/target/filter.h"

/* False also if the process has ended, or its cgroup is not visible from our namespace. */
bool filter_guess(const struct filter *filter, uint32_t pid);
