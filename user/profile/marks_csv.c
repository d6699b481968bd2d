// SPDX-License-Identifier: BSD-2-Clause
#include "user/profile/marks_csv.h"

#include <inttypes.h>

#include "base/parse.h"

#define HEADER "name,wall_time_us,steady_time_ns,vm_kb,rss_kb,metadata,pid,tid"

enum column {
	NAME,
	WALL_TIME,
	STEADY_TIME,
	VM,
	RSS,
	METADATA,
	PID,
	TID,
	COLUMNS
};

/* The longest mark is 6 KiB, with every byte escaped. */
#define MAX_ROW_SIZE (64 * KIB)

static bool needs_guard(const char *text)
{
	return *text && strchr("=+-@\t\r'", *text);
}

static void write_text(FILE *stream, const char *text)
{
	const char *quote = strpbrk(text, ",\"\r\n") ? "\"" : "";

	fprintf(stream, "%s%s", quote, needs_guard(text) ? "'" : "");
	for (; *text; text++) {
		if (*text == '"')
			putc('"', stream);
		putc(*text, stream);
	}
	fputs(quote, stream);
}

int marks_write(FILE *stream, const mark_list *marks)
{
	fputs(HEADER "\r\n", stream);
	vector_for_each(mark, marks) {
		write_text(stream, mark->name);
		fprintf(stream, ",%" PRIu64 ",%" PRIu64 ",%" PRIu64 ",%" PRIu64 ",",
			mark->wall_time_us, mark->steady_time_ns, mark->vm_kb, mark->rss_kb);
		write_text(stream, mark->metadata);
		fprintf(stream, ",%u,%u\r\n", mark->pid, mark->tid);
	}
	return stream_error(stream);
}

struct reader {
	FILE *stream;
	struct read_error *error;
	size_t line, row_line; /* where it is, and where the row began */

	char_vector text; /* the row's cells, each with a NUL */
	size_t starts[COLUMNS], cells;
};

#define bad_row(reader, format, ...) \
	read_failure((reader)->error, "line %zu: " format, (reader)->row_line, ##__VA_ARGS__)

static bool skip(struct reader *reader, int wanted)
{
	int byte = getc(reader->stream);

	return byte == wanted || (ungetc(byte, reader->stream), false);
}

/* Sets *@end to the byte after it: a comma, a line's end or EOF. */
static int read_cell(struct reader *reader, int *end)
{
	bool is_quoted = skip(reader, '"'), is_open = is_quoted;

	while ((*end = getc(reader->stream)) != EOF) {
		if (is_open && *end == '"' && !skip(reader, '"')) {
			is_open = false;
			continue;
		}
		reader->line += *end == '\n';
		if (!is_open && (*end == ',' || *end == '\r' || *end == '\n'))
			break;
		if (!is_open && (is_quoted || *end == '"'))
			return bad_row(reader, "a quote is out of place");
		if (!*end || reader->text.count >= MAX_ROW_SIZE)
			return bad_row(reader, "this is not CSV in UTF-8, or the row is too long");
		if (vector_push(&reader->text, (char)*end))
			return -ENOMEM;
	}
	return is_open ? bad_row(reader, "a quote is never closed") : vector_push(&reader->text, 0);
}

/* Leaves ->cells 0 for an empty line. */
static int read_row(struct reader *reader)
{
	reader->row_line = reader->line;
	reader->text.count = reader->cells = 0;

	int end = ',';

	while (end == ',') {
		if (reader->cells == COLUMNS)
			return bad_row(reader, "there are more than %d columns", COLUMNS);
		reader->starts[reader->cells++] = reader->text.count;

		int err = read_cell(reader, &end);

		if (err)
			return err;
	}
	if (end == '\r') {
		skip(reader, '\n');
		reader->line++;
	}
	reader->cells = reader->text.count > 1 ? reader->cells : 0;
	return 0;
}

static const char *cell(const struct reader *reader, enum column column)
{
	return reader->text.items + reader->starts[column];
}

static const char *text_cell(const struct reader *reader, enum column column)
{
	const char *text = cell(reader, column);

	return text + (*text == '\'' && needs_guard(text + 1));
}

static int check_header(struct reader *reader)
{
	char *text = reader->text.items;

	for (size_t i = 1; i < reader->cells; i++)
		text[reader->starts[i] - 1] = ',';
	return strcmp(text, HEADER) != 0 ? bad_row(reader, "the header is not " HEADER) : 0;
}

static int take_row(const struct reader *reader, mark_list *marks)
{
	uint64_t numbers[COLUMNS] = {};

	if (reader->cells != COLUMNS)
		return bad_row(reader, "there are %zu columns, not %d", reader->cells, COLUMNS);
	for (int column = 0; column < COLUMNS; column++)
		if (column != NAME && column != METADATA &&
		    parse_number(cell(reader, column), 0, column >= PID ? UINT32_MAX : UINT64_MAX,
				 &numbers[column]))
			return bad_row(reader, "column %d has '%.40s', not a whole number",
				       column + 1, cell(reader, column));
	return marks_add(marks,
			 &(struct mark){ text_cell(reader, NAME), text_cell(reader, METADATA),
					 numbers[WALL_TIME], numbers[STEADY_TIME], numbers[VM],
					 numbers[RSS], numbers[PID], numbers[TID] });
}

int marks_read(FILE *stream, mark_list *marks, struct read_error *error)
{
	struct reader reader = { .stream = stream, .error = error, .line = 1 };

	for (const char *mark = BYTE_ORDER_MARK; *mark && skip(&reader, (uint8_t)*mark); mark++)
		continue;

	int err = read_row(&reader) ?: check_header(&reader);

	while (!err && !feof(stream) && !ferror(stream))
		err = read_row(&reader) ?: reader.cells ? take_row(&reader, marks) : 0;
	vector_deinit(&reader.text);
	return ferror(stream) ? bad_row(&reader, "%m") : err;
}
