// SPDX-License-Identifier: BSD-2-Clause
#include "user/view/table.h"

#include "base/text.h"
#include "base/util.h"
#include "user/view/columns.h"

/* With a limit on the rows, this is what each group gets of them, so that several can be seen. */
#define GROUP_ROWS 5

static size_t count_rows(const struct sums *sums)
{
	size_t rows = 0;

	for (size_t i = 1; i < sums->nodes.count; i++)
		rows += sums->nodes.items[i].is_group || !node_is_blank(&sums->nodes.items[i]);
	return rows;
}

static size_t print_functions(struct columns *columns, const struct node *parent, size_t limit)
{
	const struct sums *sums = columns->sums;
	FILE *stream = columns->stream;
	size_t rows = 0;

	for_each_child(node, sums, parent)
	{
		if (rows == limit || node_is_blank(node))
			break;
		columns_print(columns, node);
		fputs(parent->parent == NO_NODE ? "" : "  ", stream);
		text_print(stream, sums_name(sums, node));
		fputc('\n', stream);
		rows++;
	}
	return rows;
}

static size_t print_groups(struct columns *columns, size_t limit)
{
	const struct sums *sums = columns->sums;
	FILE *stream = columns->stream;
	size_t groups = 0, rows = 0;

	for_each_child(group, sums, sums->nodes.items) groups++;
	for_each_child(group, sums, sums->nodes.items)
	{
		if (rows == limit)
			break;
		fputs(rows++ ? "\n" : "", stream);
		columns_print(columns, group);
		text_print(stream, sums->paths.view->group_by);
		fputc('=', stream);
		text_print(stream, sums_name(sums, group));
		fputc('\n', stream);
		rows += print_functions(columns, group,
					MIN(MAX(limit / groups, GROUP_ROWS), limit - rows));
	}
	return rows;
}

int table_write(FILE *stream, const struct view *view)
{
	CLEANUP(sums_deinit) struct sums sums;
	struct columns columns;
	size_t limit = view->limit ?: SIZE_MAX, rows;
	int err = sums_by_function(&sums, view);

	if (err)
		return err;
	columns_begin(&columns, stream, &sums, "function");
	if (view->group_by)
		rows = print_groups(&columns, limit);
	else
		rows = print_functions(&columns, sums.nodes.items, limit);
	columns_print_left_out(stream, count_rows(&sums) - rows);
	return stream_error(stream);
}
