/* SPDX-License-Identifier: BSD-2-Clause */
/* What the path of a cgroup says about the processes in it. */
#pragma once

#include <limits.h>
#include <stdbool.h>

#define CONTAINER_ID_LENGTH 64
#define POD_UID_LENGTH	    36

/* Each is "" if the path names none. If it names several, the innermost counts. */
struct cgroup_owner {
	char systemd_unit[NAME_MAX + 1];
	char container_id[NAME_MAX + 1]; /* a name for LXC, and ALLOCATION.TASK for Nomad */
	char pod_uid[POD_UID_LENGTH + 1];
};

void cgroup_path_owner(const char *path, struct cgroup_owner *owner);

/* Whether @name ends like a systemd unit that holds processes. A slice only holds other units. */
bool is_unit_name(const char *name);
