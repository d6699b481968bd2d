// SPDX-License-Identifier: BSD-2-Clause
#include "user/trace/paths.h"

#include <errno.h>
#include <string.h>

#include "base/util.h"

static int keep_record(void *context, const void *data, size_t size)
{
	struct trace_paths *paths = context;
	uint64_t id = ((const struct record_header *)data)->id;

	if (paths->records.count >= paths->limit || hashmap_find(&paths->records, id))
		return 0;

	void *copy = malloc(size);

	if (copy && !hashmap_put_pointer(&paths->records, id, memcpy(copy, data, size)))
		return 0;
	free(copy);
	return -ENOMEM;
}

int trace_paths_init(struct trace_paths *paths, int ring_fd, size_t limit)
{
	*paths = (struct trace_paths){ .limit = limit };
	return bpf_ring_map(&paths->ring, ring_fd);
}

int trace_paths_receive(struct trace_paths *paths)
{
	return bpf_ring_read(&paths->ring, keep_record, paths);
}

void trace_paths_deinit(struct trace_paths *paths)
{
	bpf_ring_unmap(&paths->ring);
	hashmap_for_each(entry, &paths->records)
		free(entry->pointer);
	hashmap_deinit(&paths->records);
}

bool trace_paths_describe(const struct trace_paths *paths, const struct trace_task *task,
			  struct task_record *record)
{
	const struct hashmap_entry *entry = hashmap_find(&paths->records, task->paths);
	const struct task_record *kept = entry ? entry->pointer : NULL;

	*record = (struct task_record){};
	if (kept)
		memcpy(record, kept, offsetof(struct task_record, names) + kept->names_size);
	record->identity.pid = task->pid;
	record->identity.tid = task->tid;
	memcpy(record->identity.process, task->process, COMM_SIZE - 1);
	memcpy(record->identity.thread, task->thread, COMM_SIZE - 1);
	return kept;
}
