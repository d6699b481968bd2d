// SPDX-License-Identifier: BSD-2-Clause
#include "user/profile/format/folder.h"

#include <dirent.h>
#include <string.h>

#include "base/log.h"
#include "base/text.h"
#include "base/util.h"

/* Files that are still being written are hidden. */
static int is_visible(const struct dirent *entry)
{
	return entry->d_name[0] != '.';
}

static int visit_entry(const char *folder, const char *name, struct folder_filter filter,
		       folder_file_fn *visit, void *context)
{
	AUTO_FREE char *path =
		format_text("%s%s%s", folder, ends_with(folder, "/") ? "" : "/", name);
	struct stat status = {};

	if (!path)
		return -ENOMEM;
	if ((!stat(path, &status) && !S_ISREG(status.st_mode)) ||
	    (filter.accepts && !filter.accepts(filter.context, name, &status)))
		return 0;
	return visit(context, path, &status);
}

int folder_for_each(const char *folder, struct folder_filter filter, folder_file_fn *visit,
		    void *context)
{
	struct dirent **entries;
	int count = scandir(folder, &entries, is_visible, versionsort), err = 0;

	if (count < 0)
		return log_error(-errno, "%s: %m", folder);
	for (int i = 0; i < count; i++) {
		err = err ?: visit_entry(folder, entries[i]->d_name, filter, visit, context);
		free(entries[i]);
	}
	free(entries);
	return err;
}
