// SPDX-License-Identifier: BSD-2-Clause
#include "user/view/table.h"

#include <errno.h>

#include "base/text.h"
#include "base/util.h"
#include "user/profile/format/format.h"
#include "user/view/columns.h"
#include "user/view/marks_table.h"

static int compare_rows(const void *left, const void *right, void *by_total)
{
	const struct node *a = *(const struct node **)left, *b = *(const struct node **)right;

	if (*(const bool *)by_total)
		return COMPARE(magnitude(b->total.value), magnitude(a->total.value)) ?:
										       COMPARE(a, b);
	return node_compare_by_self(a, b) ?: COMPARE(a, b);
}

/*
 * Picks the heaviest functions up to the limit, whichever group they are in. Sets @rows to the
 * number of picked children of each node, and *@left_out to the number of other functions.
 */
static int share_rows(const struct sums *sums, size_t *rows, size_t *left_out)
{
	AUTO_VECTOR VECTOR(const struct node *) functions = {};
	size_t limit = sums->paths.view->limit ?: SIZE_MAX;

	vector_for_each(node, &sums->nodes)
		if (!node->is_group && !node_is_blank(node) && vector_push(&functions, node))
			return -ENOMEM;
	if (functions.count > limit)
		vector_sort_with(&functions, compare_rows, &(bool){ sums->paths.view->by_total });
	for (size_t i = 0; i < MIN(functions.count, limit); i++)
		rows[functions.items[i]->parent]++;
	*left_out = functions.count - MIN(functions.count, limit);
	return 0;
}

static void print_functions(struct columns *columns, const struct node *parent, size_t rows)
{
	const struct sums *sums = columns->sums;
	FILE *stream = columns->stream;

	for_each_child(node, sums, parent)
	{
		if (!rows--)
			break;
		columns_print(columns, node);
		fputs(parent->parent == NO_NODE ? "" : "  ", stream);
		text_print(stream, sums_name(sums, node));
		fputc('\n', stream);
	}
}

/* Every group has its total. A blank line sets apart those that have functions under it. */
static void print_groups(struct columns *columns, const size_t *rows)
{
	const struct sums *sums = columns->sums;
	const struct node *root = sums->nodes.items, *previous = NULL;
	FILE *stream = columns->stream;

	for_each_child(group, sums, root)
	{
		if (previous && (rows[previous - root] || rows[group - root]))
			fputc('\n', stream);
		columns_print(columns, group);
		text_print(stream, sums->paths.view->group_by);
		fputc('=', stream);
		text_print(stream, sums_name(sums, group));
		fputc('\n', stream);
		print_functions(columns, group, rows[group - root]);
		previous = group;
	}
}

/* Sets @shared for each of the profile's strings that names functions in different files. */
static int find_shared_names(const struct profile *profile, bool *shared)
{
	AUTO_FREE uint32_t *files = calloc(interner_count(&profile->strings), sizeof(*files));

	if (!files)
		return -ENOMEM;
	vector_for_each(line, &profile->lines) {
		const struct profile_function *function = profile_function(profile, line->function);
		uint32_t *file = &files[function->name];

		shared[function->name] |= function->file && *file && *file != function->file;
		*file = *file ?: function->file;
	}
	return 0;
}

/* Says how many of the rows that are shown add up several functions, and names the first. */
static int print_merged(FILE *stream, const struct sums *sums, const size_t *rows)
{
	const struct profile *profile = sums->paths.view->profile;
	AUTO_FREE bool *shared = calloc(interner_count(&profile->strings), sizeof(*shared));
	const char *first = NULL;
	size_t count = 0;

	if (!shared || find_shared_names(profile, shared))
		return -ENOMEM;
	vector_for_each(parent, &sums->nodes) {
		size_t left = rows[parent - sums->nodes.items];

		for (const struct node *node = sums_node(sums, parent->first_child); node && left--;
		     node = sums_node(sums, node->next_sibling)) {
			int name = profile_find_string(profile, sums_name(sums, node));

			if (name > 0 && shared[name] && !count++)
				first = sums_name(sums, node);
		}
	}
	if (!first)
		return 0;
	fputs("Merged by name: ", stream);
	text_print(stream, first);
	if (count > 1)
		fprintf(stream, " and %zu more", count - 1);
	fputs("; --lines or --format json keeps the functions of different files apart\n", stream);
	return 0;
}

int table_write(FILE *stream, const struct view *view)
{
	CLEANUP(sums_deinit) struct sums sums;
	int err = sums_by_function(&sums, view);
	AUTO_FREE size_t *rows = calloc(sums.nodes.count + 1, sizeof(*rows));
	struct columns columns;
	size_t left_out = 0;

	err = err ?: rows ? share_rows(&sums, rows, &left_out) : -ENOMEM;
	if (err)
		return err;
	columns_begin(&columns, stream, &sums, "function");
	if (view->group_by)
		print_groups(&columns, rows);
	else
		print_functions(&columns, sums.nodes.items, rows[0]);
	columns_print_left_out(stream, left_out);
	return print_merged(stream, &sums, rows) ?:
						   marks_table_append(stream, &view->profile->marks);
}

const struct format top_format = {
	.content = "a table",
	.is_plain_text = true,
	.has_heading = true,
	.needs_names = true,
	.write = table_write,
};
