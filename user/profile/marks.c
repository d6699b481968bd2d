// SPDX-License-Identifier: BSD-2-Clause
#include "user/profile/marks.h"

#include "base/text.h"
#include "base/util.h"

void marks_deinit(mark_list *marks)
{
	vector_for_each(mark, marks)
		free((char *)mark->name);
	vector_deinit(marks);
}

/* Both strings are one allocation, which starts with the name. */
int marks_add(mark_list *marks, const struct mark *mark)
{
	size_t size = TEXT_ESCAPED_SIZE(strlen(mark->name) + strlen(mark->metadata)) + 1;
	AUTO_FREE char *roomy = malloc(size);

	if (!roomy || vector_reserve(marks, 1))
		return -ENOMEM;

	size_t split = text_escape(roomy, size, mark->name, TEXT_DATA) + 1;
	size_t used =
		split + text_escape(roomy + split, size - split, mark->metadata, TEXT_DATA) + 1;
	char *text = malloc(used);
	struct mark copy = *mark;

	if (!text)
		return -ENOMEM;
	copy.name = memcpy(text, roomy, used);
	copy.metadata = text + split;
	marks->items[marks->count++] = copy;
	return 0;
}

static int compare_marks(const void *left, const void *right)
{
	return COMPARE(((const struct mark *)left)->steady_time_ns,
		       ((const struct mark *)right)->steady_time_ns);
}

/* glibc's qsort() is a merge sort. */
void marks_sort(mark_list *marks)
{
	vector_sort(marks, compare_marks);
}
