/* SPDX-License-Identifier: BSD-2-Clause */
/* Finding cgroups of the v2 hierarchy. The openers return a descriptor, and report failures. */
#pragma once

#include <limits.h>
#include <stdbool.h>

/* Where the hierarchy is mounted, alone or beside v1. Returns false if nowhere. */
bool cgroup_mount_point(char path[PATH_MAX]);

/* A full path, or one from the root of the hierarchy. */
int cgroup_open(const char *path);

/* ".service" can be left off. */
int cgroup_open_unit(const char *name);

/* Any prefix of the id that fits only one container. */
int cgroup_open_container(const char *id);
