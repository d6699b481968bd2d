// SPDX-License-Identifier: BSD-2-Clause
#include "user/process/cgroup_memory.h"

#include <stdio.h>

#include "base/fs.h"
#include "base/parse.h"
#include "base/shortage.h"
#include "base/text.h"
#include "base/util.h"

/* v1 writes "no limit" as a number just below 2^63. */
#define MAX_LIMIT (UINT64_C(1) << 62)

static FILE *open_list(const char *proc, const char *name)
{
	char path[PATH_MAX];

	snprintf(path, sizeof(path), "%s/%s", proc, name);

	FILE *file = fopen(path, "re");

	if (!file)
		shortage_note(-errno);
	return file;
}

static bool lists_memory(char *controllers)
{
	for (const char *name; (name = strsep(&controllers, ",\n"));)
		if (!strcmp(name, "memory"))
			return true;
	return false;
}

/* Lines are ID:CONTROLLERS:PATH. The controller is in v2 unless a v1 hierarchy has it. */
static void find_own_path(const char *proc, char path[PATH_MAX], bool *is_v1)
{
	AUTO_FCLOSE FILE *file = open_list(proc, "cgroup");
	AUTO_FREE char *line = NULL;
	size_t size = 0;

	while (file && !*is_v1 && getline(&line, &size, file) > 0) {
		char *rest = line;

		strsep(&rest, ":");

		char *controllers = strsep(&rest, ":");

		*is_v1 = rest && lists_memory(controllers);
		if (*is_v1 || (rest && starts_with(line, "0")))
			snprintf(path, PATH_MAX, "%s", strsep(&rest, "\n"));
	}
}

/*
 * A container may have only its own part of the hierarchy mounted, which is then the mount's root.
 * Returns the length of the mount point at the start of ->folder, or 0 if no mount shows @path.
 */
static size_t find_folder(const char *proc, const char *path, struct cgroup_memory *memory)
{
	AUTO_FCLOSE FILE *file = open_list(proc, "mountinfo");
	AUTO_FREE char *line = NULL;
	size_t size = 0;

	while (file && getline(&line, &size, file) > 0) {
		char *type = strstr(line, memory->is_v1 ? " - cgroup " : " - cgroup2 ");
		char *rest = line, *fields[5];

		if (!type || (memory->is_v1 && !lists_memory(strrchr(type, ' ') + 1)))
			continue;
		for (size_t i = 0; i < ARRAY_SIZE(fields); i++)
			fields[i] = strsep(&rest, " ") ?: "";

		const char *root = strcmp(fields[3], "/") ? fields[3] : "", *point = fields[4];

		if (starts_with(path, root) && strchr("/", path[strlen(root)]) &&
		    snprintf(memory->folder, PATH_MAX, "%s%s", point, path + strlen(root)) <
			    PATH_MAX)
			return strlen(point);
	}
	return 0;
}

static uint64_t read_limit(const char *folder, const char *name)
{
	char text[32];
	uint64_t limit;

	if (read_text(text, sizeof(text), "%s/%s", folder, name) ||
	    parse_number(text, 1, MAX_LIMIT, &limit))
		return MAX_LIMIT;
	return limit;
}

void cgroup_memory_find(struct cgroup_memory *memory, const char *proc)
{
	char path[PATH_MAX] = "";
	uint64_t lowest = MAX_LIMIT;

	*memory = (struct cgroup_memory){};
	find_own_path(proc, path, &memory->is_v1);

	size_t top = path[0] ? find_folder(proc, path, memory) : 0, length = 0;

	memcpy(path, memory->folder, sizeof(path));
	for (char *end = strchr(path, 0); top && end && end >= path + top;
	     end = strrchr(path, '/')) {
		*end = '\0';

		uint64_t limit = memory->is_v1 ? read_limit(path, "memory.limit_in_bytes") :
						 MIN(read_limit(path, "memory.max"),
						     read_limit(path, "memory.high"));

		if (limit < lowest) {
			memory->limit = lowest = limit;
			length = end - path;
		}
	}
	memory->folder[length] = '\0';
}

uint64_t cgroup_memory_used(const struct cgroup_memory *memory)
{
	char path[PATH_MAX + sizeof("/memory.stat")];
	long long anonymous = 0, shared = 0;

	snprintf(path, sizeof(path), "%s/memory.stat", memory->folder);
	read_field(path, memory->is_v1 ? "total_rss " : "anon ", 10, &anonymous);
	read_field(path, memory->is_v1 ? "total_shmem " : "shmem ", 10, &shared);
	return anonymous + shared;
}
