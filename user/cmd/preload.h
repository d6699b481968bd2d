/* SPDX-License-Identifier: BSD-2-Clause */
#pragma once

#include <limits.h>
#include <stdbool.h>

/*
 * Finds libstacktap-heap.so for @command. Returns false if that is not to get it: a JVM reports its
 * own allocations, and if the library is missing the user gets a warning.
 */
bool preload_find(const char *command, char path[PATH_MAX]);
