// SPDX-License-Identifier: BSD-2-Clause
/* --callers: each chosen function, between the functions that call it and those that it calls. */
#include "base/text.h"
#include "user/profile/format/format.h"
#include "user/view/columns.h"

struct neighbours {
	const char *name;
	bool are_callers;
	VECTOR(uint32_t) names;
};

/*
 * Leaves the names next to the function's. The self amount of a caller is the function's own under
 * it, so a name that stands for no function takes that amount if the sample is not such a one.
 */
static int keep_neighbours(void *context, struct paths *paths, struct path *path)
{
	struct neighbours *neighbours = context;
	int name = interner_find(&paths->names, neighbours->name, strlen(neighbours->name));
	size_t last = 0;

	neighbours->names.count = 0;
	for (size_t callee = 1; name >= 0 && callee < path->depth; callee++) {
		if (path->names[callee - !neighbours->are_callers] != (uint32_t)name)
			continue;
		if (vector_push(&neighbours->names, path->names[callee - neighbours->are_callers]))
			return -ENOMEM;
		last = callee;
	}
	if (last && last + 1 < path->depth && vector_push(&neighbours->names, NO_GROUP))
		return -ENOMEM;
	path->names = neighbours->names.items;
	path->depth = neighbours->names.count;
	path->are_callers = true;
	return last > 0;
}

static int print_neighbours(struct columns *columns, const char *name, bool are_callers)
{
	const struct view *view = columns->sums->paths.view;
	struct neighbours neighbours = { name, .are_callers = are_callers };
	CLEANUP(sums_deinit) struct sums sums;
	int err = sums_by_edited(&sums, view, keep_neighbours, &neighbours, false);
	size_t rows = 0;

	vector_deinit(&neighbours.names);
	if (err)
		return err;
	for_each_child(node, &sums, sums.nodes.items)
	{
		if (node->name == NO_GROUP || (view->limit && rows++ >= view->limit))
			continue;
		columns_print(columns, node);
		fputs(are_callers ? "  from " : "  to ", columns->stream);
		text_print(columns->stream, sums_name(&sums, node));
		fputc('\n', columns->stream);
	}
	columns_print_left_out(columns->stream, rows - MIN(rows, view->limit));
	return 0;
}

static int print_function(struct columns *columns, const struct node *node)
{
	const char *name = paths_name(&columns->sums->paths, node->name);
	int err = print_neighbours(columns, name, true);

	columns_print(columns, node);
	text_print(columns->stream, sums_name(columns->sums, node));
	fputc('\n', columns->stream);
	return err ?: print_neighbours(columns, name, false);
}

static int callers_write(FILE *stream, const struct view *view)
{
	return columns_print_chosen(stream, view, "--callers", print_function);
}

const struct format callers_format = {
	.content = "a table",
	.is_plain_text = true,
	.has_heading = true,
	.needs_names = true,
	.write = callers_write,
};
