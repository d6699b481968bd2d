// SPDX-License-Identifier: BSD-2-Clause
#include "user/trace/programs.h"

#include <sys/stat.h>

#include "base/interner.h"
#include "base/log.h"
#include "base/util.h"
#include "user/capture/target/filter_guess.h"
#include "user/process/processes.h"

/* A program that cannot be examined counts as distinct, so that the planner says what is wrong. */
static int add_if_new(struct interner *programs, uint32_t pid, id_list *chosen)
{
	size_t known = interner_count(programs);
	struct stat status;
	char link[32];

	snprintf(link, sizeof(link), "/proc/%u/exe", pid);
	if (stat(link, &status))
		status = (struct stat){ .st_ino = pid };

	int id = interner_add(programs, (uint64_t[]){ status.st_dev, status.st_ino },
			      2 * sizeof(uint64_t));

	return id < (int)known ? MIN(id, 0) : vector_push(chosen, pid);
}

int programs_choose(const id_list *pids, const char *cgroup, id_list *chosen)
{
	struct target target = { .cgroups = { &cgroup, .count = !pids->count } };
	CLEANUP(interner_deinit) struct interner programs = {};
	CLEANUP(filter_deinit) struct filter filter;
	AUTO_VECTOR id_list all = {};
	int err = filter_init(&filter, &target) ?: pids->count ? 0 : list_processes(&all);

	vector_for_each(pid, pids)
		err = err ?: add_if_new(&programs, *pid, chosen);
	vector_for_each(pid, &all)
		if (!err && *pid != (uint32_t)getpid() && filter_guess(&filter, *pid))
			err = add_if_new(&programs, *pid, chosen);
	if (!err && !chosen->count)
		return log_error(-ESRCH,
				 "%s has no process whose program could be read; start one first",
				 cgroup);
	return err;
}
