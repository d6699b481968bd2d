/* SPDX-License-Identifier: BSD-2-Clause */
/* A filter is a struct target that has been checked, and resolved for the BPF program to use. */
#pragma once

#include "bpf/shared/records.h"
#include "user/capture/target/family.h"

struct chosen_cgroup {
	int fd;
	ino_t inode;
	char *path; /* NULL if it cannot be followed */
};

struct filter {
	const struct target *target;
	struct chosen_cgroup chosen[MAX_CGROUPS]; /* by enum cgroup_group */
	uint32_t cgroups[CGROUP_GROUPS];
	size_t cgroup_count;
	int removals;	 /* an inotify descriptor, or -1 */
	bool is_current; /* it watches all chosen cgroups, and has reported nothing since */
	size_t pids_gone, tids_gone;
	struct family family; /* under --children, once the BPF program is loaded */
};

/* Reports whatever cannot be resolved. Deinit the filter in either case. */
int filter_init(struct filter *filter, const struct target *target);
void filter_deinit(struct filter *filter);

void filter_configure(const struct filter *filter, struct sampler_config *config);

/* Takes the descriptors of chosen_ids, chosen_comms and chosen_cgroups. */
int filter_fill_maps(const struct filter *filter, int ids, int comms, int cgroups);

/* Tries to set up ->removals, which wakes @epoll when a chosen cgroup is removed. */
void filter_watch_cgroups(struct filter *filter, int epoll);

/*
 * If a chosen cgroup has been removed and made again, as when a service restarts, this puts the new
 * one in the BPF map. Returns true if it need not be called again until ->removals is readable.
 */
bool filter_follow_cgroups(struct filter *filter, int cgroups);

/*
 * Whether all the processes, or all the threads, that were chosen by number have ended. Under
 * --children, that includes their descendants.
 */
bool filter_target_ended(struct filter *filter);
