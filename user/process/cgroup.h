/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Finds cgroups in the v2 hierarchy. Each cgroup_open function returns a descriptor, or logs an
 * error and returns a negative errno.
 */
#pragma once

#include <limits.h>
#include <stdbool.h>

/* Sets @path to the hierarchy's mount point. Returns false if it is not mounted. */
bool cgroup_mount_point(char path[PATH_MAX]);

/* @path is a full path, or relative to the root of the hierarchy. */
int cgroup_open(const char *path);

/* Opens the cgroup of a systemd unit. The ending ".service" can be left off. */
int cgroup_open_unit(const char *name);

/* @id can be any prefix of a container's id that matches only one container. */
int cgroup_open_container(const char *id);
