/* SPDX-License-Identifier: BSD-2-Clause */
/* The labels of a sample: those that describe its task, and those that the user gave. */
#pragma once

#include "bpf/shared/records.h"
#include "user/capture/config/options.h"
#include "user/process/pods.h"
#include "user/profile/label_budget.h"

enum task_label {
	LABEL_PID,
	LABEL_TID,
	LABEL_CPU,
	LABEL_PROCESS,
	LABEL_THREAD,
	LABEL_EXE,
	LABEL_CMDLINE,
	LABEL_CGROUP,
	LABEL_SYSTEMD_UNIT,
	LABEL_CONTAINER_ID,
	LABEL_POD_UID,
	LABEL_POD,
	LABEL_NAMESPACE,
	TASK_LABELS,
};

#define DEFAULT_TASK_LABELS (((1U << TASK_LABELS) - 1) & ~(1U << LABEL_CPU | 1U << LABEL_CMDLINE))

/* Pyroscope takes 100 labels on a sample, and 30 on a series. */
#define MAX_USER_LABELS 64

struct label_set {
	/* The last two are the mode's. */
	struct profile_label labels[MAX_USER_LABELS + TASK_LABELS + MAX_PUBLISHED_LABELS + 2];
	size_t count;
};

/* The label whose key is the @length bytes at @key, or -1. */
int task_label_find(const char *key, size_t length);
const char *task_label_key(enum task_label label);

/* Looks up the task's pod now, while the kubelet still has its folder. */
void labels_prepare(struct pods *pods, const struct task_record *task);

/*
 * These add to @set, and fail as profile_add_string() does. A label is a number if @text is NULL,
 * and is left out if it is "", which pprof would drop.
 */
int labels_add(struct profile *profile, const char *key, const char *text, int64_t number,
	       struct label_set *set);
int labels_add_user(struct profile *profile, const string_list *pairs, struct label_set *set);
int labels_add_task(struct profile *profile, struct pods *pods, const struct task_record *task,
		    unsigned int wanted, struct label_set *set);
