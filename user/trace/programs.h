/* SPDX-License-Identifier: BSD-2-Clause */
/* Patterns are matched in each distinct program of the target, through one of its processes. */
#pragma once

#include "base/parse.h"

/*
 * Adds to @chosen the first of @pids that runs each program. If there are no @pids, it takes the
 * processes in @cgroup and below. Failures are logged.
 */
int programs_choose(const id_list *pids, const char *cgroup, id_list *chosen);
