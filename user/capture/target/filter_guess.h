/* SPDX-License-Identifier: BSD-2-Clause */
/* Applies a filter to what /proc shows, to find a process before the BPF program has seen it. */
#pragma once

#include "user/capture/target/filter.h"

/* Whether @pid matches. It does not if it has ended, or our namespace hides its cgroup. */
bool filter_guess(const struct filter *filter, uint32_t pid);
