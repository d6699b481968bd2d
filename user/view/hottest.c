// SPDX-License-Identifier: BSD-2-Clause
#include "user/view/hottest.h"

#include "base/text.h"
#include "base/util.h"
#include "user/view/sums.h"

#define NAME_WIDTH 100

int hottest_print(FILE *stream, const struct profile *profile, size_t sample_type,
		  const char *title, size_t limit)
{
	struct view view = view_of(profile);
	CLEANUP(sums_deinit) struct sums sums;

	view_set_type(&view, sample_type);

	int err = sums_by_function(&sums, &view);

	if (err || !view.whole)
		return err;
	fprintf(stream, "%7s %7s  %s\n", "self", "total", title);
	for_each_child(node, &sums, sums.nodes.items)
	{
		char name[NAME_WIDTH + 1];
		size_t length =
			text_escape(name, sizeof(name), sums_name(&sums, node), TEXT_TERMINAL);

		if (!limit-- || !node->self.value)
			break;
		fprintf(stream, "%6.1f%% %6.1f%%  %s%s\n", percent(node->self.value, view.whole),
			percent(node->total.value, view.whole), name,
			length < strlen(sums_name(&sums, node)) ? "..." : "");
	}
	fputc('\n', stream);
	return 0;
}
