// SPDX-License-Identifier: BSD-2-Clause
#include "user/capture/collect/labels.h"

#include <fcntl.h>

#include "base/util.h"
#include "user/process/cgroup_path.h"
#include "user/process/task_paths.h"

static const char *const keys[TASK_LABELS] = {
	[LABEL_PID] = "pid",
	[LABEL_TID] = "tid",
	[LABEL_CPU] = "cpu",
	[LABEL_PROCESS] = "process",
	[LABEL_THREAD] = "thread",
	[LABEL_EXE] = "exe",
	[LABEL_CMDLINE] = "cmdline",
	[LABEL_CGROUP] = "cgroup",
	[LABEL_SYSTEMD_UNIT] = "systemd_unit",
	[LABEL_CONTAINER_ID] = "container_id",
	[LABEL_POD_UID] = "pod_uid",
	[LABEL_POD] = "pod",
	[LABEL_NAMESPACE] = "namespace",
};

int task_label_find(const char *key, size_t length)
{
	for (int label = 0; label < TASK_LABELS; label++)
		if (strlen(keys[label]) == length && !memcmp(keys[label], key, length))
			return label;
	return -1;
}

const char *task_label_key(enum task_label label)
{
	return keys[label];
}

int labels_add(struct profile *profile, const char *key, const char *text, int64_t number,
	       struct label_set *set)
{
	if (text && !*text)
		return 0;

	int key_index = profile_add_string(profile, key);
	int text_index = key_index < 0 ? key_index : profile_add_string(profile, text ?: "");

	if (text_index < 0)
		return text_index;
	set->labels[set->count++] =
		(struct profile_label){ .key = key_index, .text = text_index, .number = number };
	return 0;
}

int labels_add_user(struct profile *profile, const string_list *pairs, struct label_set *set)
{
	int err = 0;

	for (size_t i = 0; !err && i < MIN(pairs->count, MAX_USER_LABELS); i++) {
		size_t length = strcspn(pairs->items[i], "=");
		AUTO_FREE char *key = strndup(pairs->items[i], length);

		err = key ? labels_add(profile, key, pairs->items[i] + length + 1, 0, set) :
			    -ENOMEM;
	}
	return err;
}

/* BPF cannot read the memory of a thread that is asleep, but /proc still has it. */
static void join_arguments(const struct task_record *task, const char *arguments,
			   char out[MAX_NAME_SIZE + 1])
{
	ssize_t size = MIN(task->cmdline_size, MAX_NAME_SIZE);
	char path[32];

	memcpy(out, arguments, size);
	if (!size && task->identity.exe_file) {
		snprintf(path, sizeof(path), "/proc/%u/cmdline", task->identity.pid);

		AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);

		size = fd < 0 ? 0 : read(fd, out, MAX_NAME_SIZE);
	}
	while (size > 0 && strchr(" ", out[size - 1]))
		size--;
	for (out[MAX(size, 0)] = '\0'; size-- > 0;)
		out[size] = (char)(out[size] ?: ' ');
}

static struct pod find_pod(struct pods *pods, const char *uid)
{
	const struct pod *pod = uid[0] ? pods_find(pods, uid) : NULL;

	return pod && pod->namespace ? *pod : (struct pod){ "", "" };
}

void labels_prepare(struct pods *pods, const struct task_record *task)
{
	const char *names = task->names;
	char cgroup[TASK_PATH_SIZE];
	struct cgroup_owner owner;

	task_path_join(&names, &task->cgroup, cgroup);
	cgroup_path_owner(cgroup, &owner);
	find_pod(pods, owner.pod_uid);
}

int labels_add_task(struct profile *profile, struct pods *pods, const struct task_record *task,
		    unsigned int wanted, struct label_set *set)
{
	const struct task_identity *identity = &task->identity;
	const char *names = task->names;
	char cgroup[TASK_PATH_SIZE], exe[TASK_PATH_SIZE], cmdline[MAX_NAME_SIZE + 1] = "";
	struct cgroup_owner owner;

	task_path_join(&names, &task->cgroup, cgroup);
	task_path_join(&names, &task->exe, exe);
	if (wanted & 1U << LABEL_CMDLINE)
		join_arguments(task, names, cmdline);
	cgroup_path_owner(cgroup, &owner);

	struct pod pod = find_pod(pods, owner.pod_uid);
	const int64_t numbers[TASK_LABELS] = {
		[LABEL_PID] = identity->pid,
		[LABEL_TID] = identity->tid,
		[LABEL_CPU] = (int64_t)identity->cpu,
	};
	const char *const texts[TASK_LABELS] = {
		[LABEL_PROCESS] = identity->process,
		[LABEL_THREAD] = identity->thread,
		[LABEL_EXE] = exe,
		[LABEL_CMDLINE] = cmdline,
		[LABEL_CGROUP] = cgroup,
		[LABEL_SYSTEMD_UNIT] = owner.systemd_unit,
		[LABEL_CONTAINER_ID] = owner.container_id,
		[LABEL_POD_UID] = owner.pod_uid,
		[LABEL_POD] = pod.name,
		[LABEL_NAMESPACE] = pod.namespace,
	};
	int err = 0;

	for (int label = 0; !err && label < TASK_LABELS; label++)
		if (wanted & 1U << label)
			err = labels_add(profile, keys[label], texts[label], numbers[label], set);
	return err;
}
