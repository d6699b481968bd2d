// SPDX-License-Identifier: BSD-2-Clause
#include "user/session/label_list.h"

#include <errno.h>

#include "base/text.h"
#include "user/capture/collect/labels.h"

bool label_is_reserved(const char *pair)
{
	return task_label_find(pair, strcspn(pair, "=")) >= 0 || starts_with(pair, "pprof::");
}

static void remove_key(string_list *labels, const char *key, size_t length)
{
	vector_for_each(pair, labels) {
		if (!strncmp(*pair, key, length) && (*pair)[length] == '=') {
			free((char *)*pair);
			*pair = labels->items[--labels->count];
			return;
		}
	}
}

int label_list_set(string_list *labels, const char *pair)
{
	size_t length = strcspn(pair, "=");
	AUTO_FREE char *copy = strdup(pair);

	if (!length || !pair[length])
		return -EINVAL;
	if (label_is_reserved(pair))
		return -EPERM;
	if (!copy || vector_reserve(labels, 1))
		return -ENOMEM;
	remove_key(labels, pair, length);
	if (!pair[length + 1])
		return 0;
	return labels->count < MAX_USER_LABELS ? vector_push(labels, TAKE(copy)) : -E2BIG;
}
