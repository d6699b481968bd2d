// SPDX-License-Identifier: BSD-2-Clause
#include "user/process/cgroup_path.h"

#include <string.h>

#include "base/text.h"
#include "base/util.h"

#define HEX_DIGITS "0123456789abcdef"

bool is_unit_name(const char *name)
{
	static const char *const endings[] = { ".service", ".scope", ".socket", ".mount", ".swap" };

	for (size_t i = 0; i < ARRAY_SIZE(endings); i++)
		if (ends_with(name, endings[i]))
			return true;
	return false;
}

/*
 * The cgroupfs driver names a container's cgroup ID. The systemd driver names it docker-ID.scope,
 * or the same with cri-containerd-, crio- or libpod-.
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
	    (id == name || id[-1] == '-' || id[-1] == ':') && !strstr(name, "conmon-"))
		memcpy(owner->container_id, id, CONTAINER_ID_LENGTH);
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
	*owner = (struct cgroup_owner){};
	while (*path) {
		size_t length = strcspn(path, "/");
		char name[NAME_MAX + 1];

		snprintf(name, sizeof(name), "%.*s", (int)length, path);
		if (is_unit_name(name))
			memcpy(owner->systemd_unit, name, sizeof(name));
		find_container(name, owner);
		find_pod(name, owner);
		path += length + (path[length] == '/');
	}
}
