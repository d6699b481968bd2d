// SPDX-License-Identifier: BSD-2-Clause
/* --source: the source lines of each chosen function, with their costs. */
#include <inttypes.h>

#include "base/fs.h"
#include "base/text.h"
#include "user/profile/format/format.h"
#include "user/view/columns.h"

/* Lines that are shown on either side of one that has a cost. */
#define CONTEXT 2

#define MAX_SOURCE_SIZE (64 * MIB)
#define MAX_LINE_LENGTH 240
#define TAB_WIDTH	8

struct cost {
	int64_t line;
	struct node amounts;
};

struct listing {
	struct columns *columns;
	VECTOR(struct cost) costs;
	struct hashmap by_line;
	FILE *source; /* NULL if it was not found */
	int64_t lines_read;
};

static int add_cost(struct listing *listing, int64_t line, size_t sample, struct amount amount,
		    bool is_leaf)
{
	const struct hashmap_entry *known = hashmap_find(&listing->by_line, line);
	size_t index = known ? known->number : listing->costs.count;

	if (vector_extend(&listing->costs, index + 1) ||
	    hashmap_put(&listing->by_line, line, index))
		return -ENOMEM;

	struct node *node = &listing->costs.items[index].amounts;

	listing->costs.items[index].line = line;
	if (is_leaf)
		amount_add(&node->self, amount);
	if (node->last_sample != sample + 1)
		amount_add(&node->total, amount);
	node->last_sample = sample + 1;
	return 0;
}

/* @wanted has the strings of a function's name and file. */
static int add_sample(struct listing *listing, struct profile_function wanted, size_t index)
{
	const struct paths *paths = &listing->columns->sums->paths;
	const struct profile *profile = paths->view->profile;
	struct profile_sample sample = profile_sample(profile, index);
	int64_t value = sample.values[paths->view->sample_type];
	struct amount amount = { value, sample_label(&sample, paths->base_key) ? -value : 0 };
	int err = 0;

	for (size_t depth = 0; value && depth < sample.depth; depth++) {
		const struct profile_location *location =
			&profile->locations.items[sample.locations[depth]];

		for (size_t nth = 0; !err && nth < location->line_count; nth++) {
			const struct profile_line *line = profile_line(profile, location, nth);
			const struct profile_function *function =
				profile_function(profile, line->function);

			if (function->name == wanted.name && function->file == wanted.file)
				err = add_cost(listing, MIN(MAX(line->line, 0), INT32_MAX), index,
					       amount, !depth && !nth);
		}
	}
	return err;
}

static int compare_lines(const void *left, const void *right)
{
	return COMPARE(((const struct cost *)left)->line, ((const struct cost *)right)->line);
}

/* The program may have been built elsewhere, so each end of its path is tried in this folder. */
static FILE *open_source(const char *path)
{
	for (const char *end = path; end && *end; end = strchr(end, '/'), end += !!end) {
		AUTO_CLOSE int fd = open_regular(end);
		off_t size = fd < 0 ? 0 : lseek(fd, 0, SEEK_END);

		if (size > 0 && (size_t)size <= MAX_SOURCE_SIZE && !lseek(fd, 0, SEEK_SET))
			return fdopen(take_fd(&fd), "r");
	}
	return NULL;
}

/* Reads on to line @number, with its tabs expanded. Returns false if the file has no such line. */
static bool read_line(struct listing *listing, int64_t number,
		      char text[MAX_LINE_LENGTH + TAB_WIDTH])
{
	AUTO_FREE char *line = NULL;
	size_t room = 0, length = 0;

	*text = '\0';
	for (; listing->lines_read < number; listing->lines_read++)
		if (!listing->source || getline(&line, &room, listing->source) < 0)
			return false;
	if (!line)
		return false;
	for (const char *at = line + (starts_with(line, BYTE_ORDER_MARK) ? 3 : 0);
	     !strchr("\r\n", *at) && length < MAX_LINE_LENGTH; at++)
		do
			text[length++] = (char)(*at == '\t' ? ' ' : *at);
		while (*at == '\t' && length % TAB_WIDTH);
	text[length] = '\0';
	return true;
}

/* @cost is NULL for a line that is only context. */
static void print_line(struct listing *listing, int64_t number, const struct cost *cost)
{
	struct columns *columns = listing->columns;
	char text[MAX_LINE_LENGTH + TAB_WIDTH];

	if (!read_line(listing, number, text) && !cost)
		return;
	if (cost)
		columns_print(columns, &cost->amounts);
	else
		fprintf(columns->stream, "%*s", (int)strlen(columns->text), "");
	fprintf(columns->stream, "%6" PRId64 "%s", number, *text ? "  " : "");
	text_print(columns->stream, number ? text : "  (no line)");
	fputc('\n', columns->stream);
}

static void print_lines(struct listing *listing)
{
	const struct cost *end = listing->costs.items + listing->costs.count;
	int64_t next = 1;

	vector_for_each(cost, &listing->costs) {
		int64_t stop = cost + 1 < end ? cost[1].line : INT64_MAX;

		for (next = MAX(next, cost->line - CONTEXT); next < cost->line; next++)
			print_line(listing, next, NULL);
		print_line(listing, cost->line, cost);
		for (next = cost->line + 1;
		     cost->line && next < MIN(stop, cost->line + 1 + CONTEXT); next++)
			print_line(listing, next, NULL);
	}
}

static int print_function(struct columns *columns, const struct node *node)
{
	const struct paths *paths = &columns->sums->paths;
	const struct profile *profile = paths->view->profile;
	const char *file = paths_file(paths, node->name);
	struct profile_function wanted = { .name = profile_find_string(
						   profile, paths_name(paths, node->name)),
					   .file = profile_find_string(profile, file) };
	AUTO_FCLOSE FILE *source = open_source(file);
	struct listing listing = { columns, .source = source };
	int err = 0;

	columns_print(columns, node);
	text_print(columns->stream, sums_name(columns->sums, node));
	fputs(*file ? " in " : ", which has no lines; it needs debug data and --symbols full",
	      columns->stream);
	text_print(columns->stream, file);
	fputs(*file && !source ? ", which is not here; run this in the folder of its source\n" :
				 "\n",
	      columns->stream);
	for (size_t i = 0; !err && *file && i < profile_sample_count(profile); i++)
		err = add_sample(&listing, wanted, i);
	vector_sort(&listing.costs, compare_lines);
	print_lines(&listing);
	vector_deinit(&listing.costs);
	hashmap_deinit(&listing.by_line);
	return err;
}

static int source_write(FILE *stream, const struct view *plain)
{
	struct view view = *plain;

	view.by_file = true;
	view.lines = false;
	return columns_print_chosen(stream, &view, "--source", print_function);
}

const struct format source_format = {
	.content = "a table",
	.is_plain_text = true,
	.has_heading = true,
	.needs_names = true,
	.write = source_write,
};
