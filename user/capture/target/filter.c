// SPDX-License-Identifier: BSD-2-Clause
#include "user/capture/target/filter.h"

#include <bpf/bpf.h>
#include <fcntl.h>
#include <sys/epoll.h>
#include <sys/inotify.h>
#include <sys/stat.h>

#include "base/fs.h"
#include "base/text.h"
#include "user/kernel/host.h"
#include "user/process/cgroup.h"

static struct chosen_cgroup describe_cgroup(int fd)
{
	struct stat status = {};

	fstat(fd, &status);
	return (struct chosen_cgroup){ fd, status.st_ino, realpath(fd_path(fd).text, NULL) };
}

static int open_cgroups(struct filter *filter, enum cgroup_group group, const string_list *names,
			int (*open_one)(const char *name))
{
	vector_for_each(name, names) {
		if (filter->cgroup_count == MAX_CGROUPS)
			return log_error(-E2BIG, "more than %d cgroups; choose a common parent",
					 MAX_CGROUPS);

		int fd = open_one(*name);

		if (fd < 0)
			return fd;
		filter->chosen[filter->cgroup_count++] = describe_cgroup(fd);
		filter->cgroups[group]++;
	}
	return 0;
}

/* The process that thread @tid belongs to, or 0. */
static uint32_t process_of(uint32_t tid)
{
	char path[32];
	long long pid;

	snprintf(path, sizeof(path), "/proc/%u/status", tid);
	return read_field(path, "Tgid:", 10, &pid) ? 0 : pid;
}

static int check_tasks(const struct target *target)
{
	vector_for_each(pid, &target->pids) {
		uint32_t process = process_of(*pid);

		if (!process)
			return log_error(-ESRCH, "there is no process %u; check the number with ps",
					 *pid);
		if (process != *pid)
			return log_error(-ESRCH, "%u is a thread of process %u; use --tid", *pid,
					 process);
	}
	vector_for_each(tid, &target->tids)
		if (!process_of(*tid))
			return log_error(
				-ESRCH, "there is no thread %u; check the number with ps -L", *tid);
	return 0;
}

static int check_cpus(const struct target *target)
{
	AUTO_VECTOR id_list online = {};
	int err = host_online_cpus(&online);

	if (err)
		return log_error(err, "cannot list the online CPUs: %m; is /sys mounted?");
	vector_for_each(cpu, &target->cpus)
		if (!id_list_has(&online, *cpu))
			return log_error(-ENODEV,
					 "CPU %u is not online; see lscpu for those that are",
					 *cpu);
	return 0;
}

int filter_init(struct filter *filter, const struct target *target)
{
	*filter = (struct filter){ .target = target, .removals = -1 };

	int err = check_tasks(target);

	err = err ?: check_cpus(target);
	err = err ?: open_cgroups(filter, CGROUPS_BY_PATH, &target->cgroups, cgroup_open);
	if (!err)
		err = open_cgroups(filter, CGROUPS_BY_UNIT, &target->systemd_units,
				   cgroup_open_unit);
	if (!err)
		err = open_cgroups(filter, CGROUPS_BY_CONTAINER, &target->containers,
				   cgroup_open_container);
	if (err)
		return err;
	return open_cgroups(filter, CGROUPS_EXCLUDED, &target->excluded_cgroups, cgroup_open);
}

void filter_deinit(struct filter *filter)
{
	if (filter->target)
		cleanup_close(&filter->removals);
	family_deinit(&filter->family);
	while (filter->cgroup_count) {
		struct chosen_cgroup *cgroup = &filter->chosen[--filter->cgroup_count];

		close(cgroup->fd);
		free(cgroup->path);
	}
}

void filter_configure(const struct filter *filter, struct sampler_config *config)
{
	const struct target *target = filter->target;

	memcpy(config->cgroups, filter->cgroups, sizeof(config->cgroups));
	config->pid_namespace = host_pid_namespace();
	config->has_cgroup_v1 = host_has_cgroup_v1();
	config->ancestor = target->descendants ? getpid() : 0;
	config->by_pid = target->pids.count;
	config->with_children = target->with_children;
	config->by_tid = target->tids.count;
	config->by_comm = target->comms.count;
	config->by_cpu = target->cpus.count;
	config->exclude_comms = target->excluded_comms.count;
	config->keep_idle = target->idle;
}

static int add_match(int map, const void *key, enum match match)
{
	uint32_t value = 0;

	bpf_map_lookup_elem(map, key, &value);
	value |= match;
	return bpf_map_update_elem(map, key, &value, BPF_ANY);
}

static int add_ids(int map, const id_list *ids, enum match match)
{
	int err = 0;

	vector_for_each(id, ids)
		err = err ?: add_match(map, id, match);
	return err;
}

static int add_comms(int map, const string_list *names, enum match match)
{
	int err = 0;

	vector_for_each(name, names) {
		char comm[COMM_SIZE] = {};

		/*
		 * The name is truncated as the kernel does it, so that a program's full name
		 * matches.
		 */
		memcpy(comm, *name, strnlen(*name, COMM_SIZE - 1));
		err = err ?: add_match(map, comm, match);
	}
	return err;
}

int filter_fill_maps(const struct filter *filter, int ids, int comms, int cgroups)
{
	const struct target *target = filter->target;
	int err = add_ids(ids, &target->pids, MATCH_PID);

	err = err ?: add_ids(ids, &target->tids, MATCH_TID);
	err = err ?: add_ids(ids, &target->cpus, MATCH_CPU);
	err = err ?: add_comms(comms, &target->comms, MATCH_COMM);
	err = err ?: add_comms(comms, &target->excluded_comms, MATCH_EXCLUDED_COMM);

	for (uint32_t i = 0; !err && i < filter->cgroup_count; i++)
		err = bpf_map_update_elem(cgroups, &i, &filter->chosen[i].fd, BPF_ANY);
	return err ? log_error(err, "cannot give the target to the kernel: %m") : 0;
}

void filter_watch_cgroups(struct filter *filter, int epoll)
{
	AUTO_CLOSE int fd = filter->cgroup_count ? inotify_init1(IN_CLOEXEC | IN_NONBLOCK) : -1;

	if (fd >= 0 && !epoll_ctl(epoll, EPOLL_CTL_ADD, fd,
				  &(struct epoll_event){ .events = EPOLLIN | EPOLLET }))
		filter->removals = take_fd(&fd);
}

/* inotify reports the removal of a cgroup only to a watch on its parent. */
static bool watch_parent(const struct filter *filter, const struct chosen_cgroup *cgroup)
{
	AUTO_FREE char *parent = strndup(cgroup->path, base_name(cgroup->path) - cgroup->path);

	return filter->removals >= 0 && parent &&
	       inotify_add_watch(filter->removals, parent, IN_DELETE) >= 0;
}

bool filter_follow_cgroups(struct filter *filter, int cgroups)
{
	char events[4 * KIB];
	bool are_watched = true;

	while (filter->removals >= 0 && read(filter->removals, events, sizeof(events)) > 0)
		filter->is_current = false;
	if (filter->is_current)
		return true;
	for (uint32_t i = 0; i < filter->cgroup_count; i++) {
		struct chosen_cgroup *cgroup = &filter->chosen[i];
		struct stat status;

		if (!cgroup->path)
			continue;
		are_watched &= watch_parent(filter, cgroup);

		bool exists = !stat(cgroup->path, &status);

		are_watched &= exists && status.st_ino == cgroup->inode;
		if (!exists || status.st_ino == cgroup->inode)
			continue;

		AUTO_CLOSE int fd = open(cgroup->path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);

		if (fd < 0 || fstat(fd, &status) || bpf_map_update_elem(cgroups, &i, &fd, BPF_ANY))
			continue;
		close(cgroup->fd);
		cgroup->fd = take_fd(&fd);
		cgroup->inode = status.st_ino;
	}
	return filter->is_current = are_watched;
}

/* This opens nothing, so a shortage of descriptors cannot be mistaken for the thread's end. */
static bool thread_has_ended(uint32_t tid)
{
	char path[32];

	snprintf(path, sizeof(path), "/proc/%u", tid);
	return access(path, F_OK) && errno == ENOENT;
}

bool filter_target_ended(struct filter *filter)
{
	const id_list *pids = &filter->target->pids, *tids = &filter->target->tids;

	while (filter->pids_gone < pids->count && process_has_ended(pids->items[filter->pids_gone]))
		filter->pids_gone++;
	while (filter->tids_gone < tids->count && thread_has_ended(tids->items[filter->tids_gone]))
		filter->tids_gone++;
	return (pids->count && filter->pids_gone == pids->count &&
		family_has_ended(&filter->family)) ||
	       (tids->count && filter->tids_gone == tids->count);
}
