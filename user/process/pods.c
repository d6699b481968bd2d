// SPDX-License-Identifier: BSD-2-Clause
#include "user/process/pods.h"

#include <dirent.h>

#include "base/shortage.h"
#include "base/text.h"
#include "base/util.h"

#define POD_LOGS "/var/log/pods"

/* A node runs about a hundred at a time. */
#define MAX_PODS      65536
#define MAX_KEPT_PODS 1024

void pods_deinit(struct pods *pods)
{
	vector_for_each(pod, &pods->list)
		free(pod->namespace);
	vector_deinit(&pods->list);
	interner_deinit(&pods->uids);
}

void pods_trim(struct pods *pods)
{
	if (pods->list.count > MAX_KEPT_PODS)
		pods_deinit(pods);
}

/* The folder's name splits at its underscores, since no namespace or pod has one in its name. */
static struct pod look_up(const char *uid)
{
	DIR *folder = opendir(POD_LOGS);
	struct pod pod = {};

	if (!folder) {
		shortage_note(-errno);
		return pod;
	}
	for (const struct dirent *entry; !pod.namespace && (entry = readdir(folder));) {
		const char *first = strchr(entry->d_name, '_'), *last = strrchr(entry->d_name, '_');

		if (first == last || strcmp(last + 1, uid) != 0)
			continue;

		char *both = format_text("%.*s", (int)(last - entry->d_name), entry->d_name);

		pod.namespace = strsep(&both, "_");
		pod.name = both;
	}
	closedir(folder);
	return pod;
}

const struct pod *pods_find(struct pods *pods, const char *uid)
{
	int index = interner_find(&pods->uids, uid, strlen(uid));

	if (index >= 0)
		return &pods->list.items[index];
	if (pods->list.count == MAX_PODS || vector_reserve(&pods->list, 1) ||
	    interner_add(&pods->uids, uid, strlen(uid)) < 0)
		return NULL;
	pods->list.items[pods->list.count] = look_up(uid);
	return &pods->list.items[pods->list.count++];
}
