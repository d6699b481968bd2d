// SPDX-License-Identifier: BSD-2-Clause
#include "user/process/cgroup_path.h"

#include <string.h>

#include "base/text.h"
#include "base/util.h"

#define HEX_DIGITS  "0123456789abcdef"
#define UUID_LENGTH 36
#define LXC_PREFIX  "lxc.payload."

bool is_unit_name(const char *name)
{
	static const char *const endings[] = { ".service", ".scope", ".socket", ".mount", ".swap" };

	for (size_t i = 0; i < ARRAY_SIZE(endings); i++)
		if (ends_with(name, endings[i]))
			return true;
	return false;
}

static void set_container(struct cgroup_owner *owner, const char *id, size_t length)
{
	snprintf(owner->container_id, sizeof(owner->container_id), "%.*s", (int)length, id);
}

/*
 * The cgroupfs driver names a container's cgroup ID. The systemd driver names it docker-ID.scope,
 * or the same with cri-containerd-, crio- or libpod-. Kata puts kata_ before the id.
 */
static void find_container(const char *name, struct cgroup_owner *owner)
{
	const char *id = name + strlen(name);

	if (ends_with(name, ".scope"))
		id -= strlen(".scope");
	if (id - name < CONTAINER_ID_LENGTH)
		return;
	id -= CONTAINER_ID_LENGTH;

	/* conmon watches a container from outside. */
	if (strspn(id, HEX_DIGITS) == CONTAINER_ID_LENGTH &&
	    (id == name || strchr("-:_", id[-1])) && !strstr(name, "conmon-"))
		set_container(owner, id, CONTAINER_ID_LENGTH);
}

/* LXC names a container's cgroup lxc.payload.NAME. Proxmox, and LXC before 4, use lxc/NAME. */
static void find_lxc(const char *parent, const char *name, struct cgroup_owner *owner)
{
	if (starts_with(name, LXC_PREFIX))
		name += strlen(LXC_PREFIX);
	else if (strcmp(parent, "lxc") != 0 && strcmp(parent, "lxc.payload") != 0)
		return;
	set_container(owner, name, strlen(name));
}

/* Somewhere below its own cgroup, Nomad names a task's ALLOCATION.TASK, with .scope under v2. */
static void find_nomad_task(const char *name, struct cgroup_owner *owner)
{
	if (strspn(name, HEX_DIGITS "-") == UUID_LENGTH && name[UUID_LENGTH] == '.')
		set_container(owner, name,
			      strlen(name) - (ends_with(name, ".scope") ? strlen(".scope") : 0));
}

/*
 * The cgroupfs driver names a pod's cgroup podUID. The systemd driver names it
 * kubepods-CLASS-podUID.slice, with _ for each - in the UID.
 */
static void find_pod(const char *name, struct cgroup_owner *owner)
{
	const char *uid = starts_with(name, "pod") ? name + strlen("pod") : strstr(name, "-pod");

	if (uid && starts_with(uid, "-pod"))
		uid += strlen("-pod");

	/* A static pod's UID is a hash of 32 digits, with no dashes. */
	size_t length = uid ? strspn(uid, HEX_DIGITS "-_") : 0;

	if (length != POD_UID_LENGTH && length != 32)
		return;
	for (size_t i = 0; i < length; i++)
		owner->pod_uid[i] = (char)(uid[i] == '_' ? '-' : uid[i]);
	owner->pod_uid[length] = '\0';
}

void cgroup_path_owner(const char *path, struct cgroup_owner *owner)
{
	char parent[NAME_MAX + 1] = "";
	bool is_nomads = false;

	*owner = (struct cgroup_owner){};
	while (*path) {
		size_t length = strcspn(path, "/");
		char name[NAME_MAX + 1];

		snprintf(name, sizeof(name), "%.*s", (int)length, path);
		if (is_unit_name(name))
			memcpy(owner->systemd_unit, name, sizeof(name));
		find_container(name, owner);
		find_lxc(parent, name, owner);
		if (is_nomads)
			find_nomad_task(name, owner);
		find_pod(name, owner);
		is_nomads |= !strcmp(name, "nomad") || !strcmp(name, "nomad.slice");
		memcpy(parent, name, sizeof(name));
		path += length + (path[length] == '/');
	}
}
