/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Keeps track of the files in which one kind of USDT probe is set: libstacktap's, or those for
 * allocations. Each file that a process of the target maps is searched once.
 *
 * A probe pins its file and its mount, so it is removed at the first sweep after a whole period
 * without a user. It goes sooner if the file is deleted or unmounted, or keeps a mount busy.
 *
 * Functions that return int give 0 or -ENOMEM. If a probe cannot be set, the user gets a warning.
 */
#pragma once

#include "user/capture/target/filter.h"
#include "user/capture/usdt/usdt_probe.h"
#include "user/process/open_mapped.h"

struct usdt_files;

struct usdt_watch {
	const struct probe_search *search; /* it must outlive the files */

	/* These may be NULL. The first can come more than once for a mapping of the target's. */
	int (*on_mapping)(void *context, uint32_t pid, const struct mapping *mapping);
	void (*on_go_heap)(void *context, const struct file_key *key, const struct go_heap *heap);
	void *context;
};

/* @epoll is made readable while usdt_files_poll() has work. Returns NULL if out of resources. */
struct usdt_files *usdt_files_create(const struct filter *filter, const struct usdt_watch *watch,
				     int epoll);
void usdt_files_destroy(struct usdt_files *files);

/* Probes @paths for good, and the target's current files. It waits for that, up to a time limit. */
int usdt_files_prepare(struct usdt_files *files, const string_list *paths);

/* Queues all of the target's processes for a scan, as is needed after perf has lost records. */
int usdt_files_rescan(struct usdt_files *files);

/* Notes that process @pid has mapped code. It need not belong to the target. */
int usdt_files_mapped(struct usdt_files *files, uint32_t pid, const struct mapping *mapping);

/*
 * Notes that @task has been sampled. That is the only sign of a process that has joined the target.
 */
int usdt_files_sampled(struct usdt_files *files, const struct task_identity *task);

/* Whether the file has its probes now. */
bool usdt_files_has(const struct usdt_files *files, const struct file_key *key);

int usdt_files_sweep(struct usdt_files *files);
int usdt_files_poll(struct usdt_files *files);
