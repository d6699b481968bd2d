// SPDX-License-Identifier: BSD-2-Clause
#include <errno.h>

#include "base/text.h"
#include "base/util.h"
#include "user/profile/format/format.h"
#include "user/view/columns.h"
#include "user/view/marks_table.h"

/* Deeper calls show their depth as a number, or the output would grow with its square. */
#define MAX_INDENT 100

struct rank {
	uint64_t weight;
	uint32_t node;
};

/*
 * A parent weighs at least as much as its children and has a lower index, so it sorts before them.
 */
static int compare_ranks(const void *left, const void *right)
{
	const struct rank *a = left, *b = right;

	return COMPARE(b->weight, a->weight) ?: COMPARE(a->node, b->node);
}

/* Sets @shown for each node that gets a row, and *@left_out. */
static int choose(const struct sums *sums, bool *shown, size_t *left_out)
{
	size_t count = sums->nodes.count, limit = sums->paths.view->limit ?: count;
	AUTO_FREE struct rank *ranks = calloc(count, sizeof(*ranks));

	if (!ranks)
		return -ENOMEM;

	/*
	 * In a comparison, the changes below a call can cancel out. Weigh a call by their
	 * magnitudes, so that the path to a large change is shown.
	 */
	for (size_t i = count; --i;) {
		const struct node *node = &sums->nodes.items[i];

		ranks[i] = (struct rank){ ranks[i].weight + magnitude(node->self.value), i };
		ranks[node->parent].weight += ranks[i].weight;
	}
	if (limit < count)
		qsort(ranks + 1, count - 1, sizeof(*ranks), compare_ranks);
	for (size_t i = 1, rows = 0; i < count; i++) {
		uint32_t node = ranks[i].node;

		/* The groups of --by are always shown, and do not count toward the limit. */
		bool is_free = sums->paths.view->group_by && sums->nodes.items[node].is_group;

		shown[node] = ranks[i].weight && (is_free || rows++ < limit);
		*left_out += ranks[i].weight && !shown[node];
	}
	return 0;
}

static void print_row(struct columns *columns, const struct node *node, size_t depth)
{
	FILE *stream = columns->stream;

	columns_print(columns, node);
	fprintf(stream, "%*s", 2 * (int)MIN(depth, MAX_INDENT), "");
	if (depth > MAX_INDENT)
		fprintf(stream, "(%zu) ", depth);
	text_print(stream, sums_name(columns->sums, node));
	fputc('\n', stream);
}

static void print_rows(struct columns *columns, const bool *shown)
{
	const struct node *nodes = columns->sums->nodes.items;
	size_t depth = 0;

	for (uint32_t at = nodes[0].first_child; at != NO_NODE && !ferror(columns->stream);) {
		if (shown[at])
			print_row(columns, &nodes[at], depth);
		if (shown[at] && nodes[at].first_child != NO_NODE) {
			at = nodes[at].first_child;
			depth++;
			continue;
		}
		for (; depth && nodes[at].next_sibling == NO_NODE; depth--)
			at = nodes[at].parent;
		at = nodes[at].next_sibling;
	}
}

/* The call tree. Past the view's limit, the lightest calls go. */
static int tree_write(FILE *stream, const struct view *view)
{
	CLEANUP(sums_deinit) struct sums sums;
	int err = sums_by_path(&sums, view);
	AUTO_FREE bool *shown = calloc(sums.nodes.count + 1, sizeof(*shown));
	struct columns columns;
	size_t left_out = 0;

	err = err ?: shown ? choose(&sums, shown, &left_out) : -ENOMEM;
	if (err)
		return err;
	columns_begin(&columns, stream, &sums, "calls");
	print_rows(&columns, shown);
	columns_print_left_out(stream, left_out);
	return marks_table_append(stream, &view->profile->marks);
}

const struct format tree_format = {
	.content = "a tree",
	.is_plain_text = true,
	.has_heading = true,
	.needs_names = true,
	.write = tree_write,
};
