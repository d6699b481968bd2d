// SPDX-License-Identifier: BSD-2-Clause
#include "user/capture/target/filter_guess.h"

#include "base/fs.h"
#include "base/text.h"
#include "user/process/cgroup.h"

static bool has_thread_among(uint32_t pid, const id_list *tids)
{
	char path[48];

	vector_for_each(tid, tids) {
		snprintf(path, sizeof(path), "/proc/%u/task/%u", pid, *tid);
		if (!access(path, F_OK))
			return true;
	}
	return false;
}

static bool has_name_among(uint32_t pid, const string_list *names)
{
	char comm[2 * COMM_SIZE], link[32], program[PATH_MAX] = "";

	if (!names->count || read_text(comm, sizeof(comm), "/proc/%u/comm", pid))
		return false;
	snprintf(link, sizeof(link), "/proc/%u/exe", pid);
	if (readlink(link, program, sizeof(program) - 1) < 0)
		*program = '\0';
	vector_for_each(name, names)
		if (!strncmp(comm, *name, COMM_SIZE - 1) ||
		    !strncmp(base_name(program), *name, COMM_SIZE - 1))
			return true;
	return false;
}

/* Returns the full path of @pid's cgroup, with a slash at the end. The caller frees it. */
static char *find_cgroup(uint32_t pid)
{
	static char mount[PATH_MAX];
	char lines[16 * KIB] = "\n";

	if ((!mount[0] && !cgroup_mount_point(mount)) ||
	    read_text(lines + 1, sizeof(lines) - 1, "/proc/%u/cgroup", pid))
		return NULL;

	const char *line = strstr(lines, "\n0::");

	return line ? format_text("%s%s/", mount, line + strlen("\n0::")) : NULL;
}

static bool fits_cgroups(const struct filter *filter, uint32_t pid)
{
	AUTO_FREE char *path = find_cgroup(pid);
	const struct chosen_cgroup *chosen = filter->chosen;

	for (int group = 0; path && group < CGROUP_GROUPS; group++) {
		bool is_under = false;

		for (uint32_t i = 0; i < filter->cgroups[group]; i++, chosen++)
			is_under |= chosen->path && starts_with(path, chosen->path) &&
				    path[strlen(chosen->path)] == '/';
		if (filter->cgroups[group] && is_under == (group == CGROUPS_EXCLUDED))
			return false;
	}
	return path;
}

bool filter_guess(const struct filter *filter, uint32_t pid)
{
	const struct target *target = filter->target;

	return (!target->pids.count || id_list_has(&target->pids, pid) ||
		family_has(&filter->family, pid) ||
		(target->with_children && process_descends_from(pid, &target->pids))) &&
	       (!target->tids.count || has_thread_among(pid, &target->tids)) &&
	       (!target->comms.count || has_name_among(pid, &target->comms)) &&
	       !has_name_among(pid, &target->excluded_comms) &&
	       (!filter->cgroup_count || fits_cgroups(filter, pid)) &&
	       (!target->descendants ||
		process_descends_from(pid, &(id_list){ &(uint32_t){ getpid() }, .count = 1 }));
}
