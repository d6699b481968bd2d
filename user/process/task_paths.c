// SPDX-License-Identifier: BSD-2-Clause
#include "user/process/task_paths.h"

#include <sys/sysmacros.h>

#include "base/util.h"

void task_path_join(const char **names, const struct task_path *path, char out[TASK_PATH_SIZE])
{
	const char *parts[MAX_PATH_PARTS];
	size_t count = MIN(path->parts, MAX_PATH_PARTS);

	for (size_t i = 0; i < count; i++) {
		parts[i] = *names;
		*names += strlen(*names) + 1;
	}
	out = stpcpy(out, !count	     ? (path->reaches_root ? "/" : "") :
			  path->reaches_root ? "" :
					       CUT_MARK);
	while (count--)
		out = stpcpy(stpcpy(out, "/"), parts[count]);
}

struct mapping task_mapping(const struct task_record *record)
{
	const struct mapping_facts *facts = &record->mapping;
	const char *names = record->names;
	char path[TASK_PATH_SIZE + sizeof(DELETED)];

	task_path_join(&names, &record->exe, path);
	stpcpy(path + strlen(path), facts->is_deleted ? DELETED : facts->is_vdso ? "[vdso]" : "");

	dev_t device = makedev(facts->device >> KERNEL_MINOR_BITS,
			       facts->device & ((1U << KERNEL_MINOR_BITS) - 1));

	return (struct mapping){ facts->start, facts->end, facts->offset,
				 backing_create(path, device, facts->inode, facts->time) };
}
