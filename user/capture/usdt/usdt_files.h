/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * The files in which libstacktap's probe is set. Each file that a process of the target maps is
 * looked at once. A probe holds its file, so it is removed at the first sweep after a whole period
 * without a user, or as soon as a deleted file has none. Functions that return int give 0 or
 * -ENOMEM, and a file that cannot be given its probe gets a warning.
 */
#pragma once

#include "user/capture/target/filter.h"
#include "user/capture/usdt/usdt_probe.h"
#include "user/process/open_mapped.h"

struct usdt_files;

/* @epoll is made readable while usdt_files_poll() has work. Returns NULL if out of resources. */
struct usdt_files *usdt_files_create(const struct filter *filter, const struct bpf_program *program,
				     int epoll);
void usdt_files_destroy(struct usdt_files *files);

/* Looks at @paths, which stay probed, and at the whole target. It waits, within a time limit. */
int usdt_files_prepare(struct usdt_files *files, const string_list *paths);

/* Has the whole target looked at again, as is needed after a gap in the side-band records. */
int usdt_files_rescan(struct usdt_files *files);

/* Process @pid, of the target or not, has mapped code. */
int usdt_files_mapped(struct usdt_files *files, uint32_t pid, const struct mapping *mapping);

/* This task has been sampled. Nothing else tells of one that has joined the target. */
int usdt_files_sampled(struct usdt_files *files, const struct task_identity *task);

int usdt_files_sweep(struct usdt_files *files);
int usdt_files_poll(struct usdt_files *files);
