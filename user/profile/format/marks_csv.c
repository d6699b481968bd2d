// SPDX-License-Identifier: BSD-2-Clause
#include "user/profile/format/marks_csv.h"

#include <inttypes.h>

#include "user/profile/format/format.h"
#include "user/profile/format/sheet_number.h"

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

/* A user may add columns of their own, such as remarks. */
#define MAX_COLUMNS 64

/* The longest mark is 6 KiB, with every byte escaped. */
#define MAX_ROW_SIZE (64 * KIB)

/* The start of 2080. A spreadsheet's row of totals is later, even if it adds up only two marks. */
#define MAX_WALL_TIME_US (UINT64_C(3471292800) * 1000000)

static bool needs_guard(const char *text)
{
	return *text && strchr("=+-@\t\r'", *text);
}

/* A spreadsheet may also split at a semicolon or a tab, and run what follows as a formula. */
static void write_text(FILE *stream, const char *text)
{
	const char *quote = strpbrk(text, ",;\t\"\r\n") ? "\"" : "";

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
	size_t line, row_line; /* the current line, and the line on which the row began */
	int separator;	       /* 0 until the header has shown it */
	bool is_padded;	       /* the header has a space after its separators */

	char_vector text; /* the row's cells, each with a NUL */
	size_t starts[MAX_COLUMNS], cells;
	size_t used; /* the cells up to the last that is not empty */

	size_t columns, max_columns; /* how many the header has, and may have */
	size_t places[COLUMNS];	     /* the position in a row of each enum column */
};

#define bad_row(reader, format, ...) \
	read_failure((reader)->error, "line %zu: " format, (reader)->row_line, ##__VA_ARGS__)

static bool skip(struct reader *reader, int wanted)
{
	int byte = getc(reader->stream);

	return byte == wanted || (ungetc(byte, reader->stream), false);
}

/* Spreadsheets use any of these, depending on the locale. The header's first one is kept. */
static bool is_separator(const struct reader *reader, int byte)
{
	if (reader->separator)
		return byte == reader->separator;
	return byte == ',' || byte == ';' || byte == '\t';
}

/* Reads one cell, and sets *@end to the byte after it: a separator, a line ending or EOF. */
static int read_cell(struct reader *reader, int *end)
{
	while (reader->is_padded && reader->cells && skip(reader, ' '))
		continue;

	bool is_quoted = skip(reader, '"'), is_open = is_quoted;

	while ((*end = getc(reader->stream)) != EOF) {
		if (is_open && *end == '"' && !skip(reader, '"')) {
			is_open = false;
			continue;
		}
		reader->line += *end == '\n';
		if (!is_open && (is_separator(reader, *end) || *end == '\r' || *end == '\n'))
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

static bool is_blank(const char *text)
{
	return !text[strspn(text, " ")];
}

static int read_row(struct reader *reader)
{
	reader->row_line = reader->line;
	reader->text.count = reader->cells = reader->used = 0;

	int end;

	do {
		size_t start = reader->text.count;
		int err = read_cell(reader, &end);

		if (err)
			return err;
		if (start >= MAX_ROW_SIZE)
			return bad_row(reader, "the row is too long");
		if (reader->cells < MAX_COLUMNS)
			reader->starts[reader->cells] = start;
		reader->cells++;
		if (!is_blank(reader->text.items + start))
			reader->used = reader->cells;
		if (reader->used && is_separator(reader, end))
			reader->separator = end;
	} while (is_separator(reader, end));
	if (end == '\r') {
		skip(reader, '\n');
		reader->line++;
	}
	return 0;
}

static const char *cell(const struct reader *reader, enum column column)
{
	return reader->text.items + reader->starts[reader->places[column]];
}

static const char *text_cell(const struct reader *reader, enum column column)
{
	const char *text = cell(reader, column);

	return text + (*text == '\'' && needs_guard(text + 1));
}

/* Finds the one cell of the header that holds the first @length bytes of @name. */
static int find_column(const struct reader *reader, const char *name, size_t length, size_t *place)
{
	size_t found = 0;

	for (size_t i = 0; i < MIN(reader->used, MAX_COLUMNS); i++) {
		const char *text = reader->text.items + reader->starts[i];

		text += strspn(text, " ");
		if (!strncasecmp(text, name, length) && is_blank(text + length)) {
			*place = i;
			found++;
		}
	}
	if (found == 1)
		return 0;
	return bad_row(reader,
		       "the header has %s column '%.*s'; it must be the first row, with " HEADER,
		       found ? "more than one" : "no", (int)length, name);
}

static int read_header(struct reader *reader)
{
	int err;

	do
		err = read_row(reader);
	while (!err && !reader->used && !feof(reader->stream) && !ferror(reader->stream));
	if (err)
		return err;

	const char *name = HEADER;

	for (int column = 0; column < COLUMNS; column++) {
		size_t length = strcspn(name, ",");

		if (find_column(reader, name, length, &reader->places[column]))
			return -EBADMSG;
		name += length + 1;
	}
	reader->columns = reader->used;
	if (reader->columns > reader->max_columns)
		return bad_row(reader, "the header has %zu columns, and only %zu can be kept",
			       reader->columns, reader->max_columns);
	reader->is_padded = reader->text.items[reader->starts[1]] == ' ';
	return 0;
}

static int read_number(const struct reader *reader, enum column column, uint64_t *number)
{
	const char *text = cell(reader, column);
	int err = parse_sheet_number(text, column >= PID ? UINT32_MAX : UINT64_MAX, number);

	if (err == -EDOM)
		return bad_row(
			reader,
			"column %zu has '%.40s', which has lost digits; format the column as a number, and save it again",
			reader->places[column] + 1, text);
	if (err)
		return bad_row(reader, "column %zu has '%.40s', %s", reader->places[column] + 1,
			       text, err == -ERANGE ? "which is too large" : "not a whole number");
	return 0;
}

static int take_row(struct reader *reader, mark_list *marks)
{
	uint64_t numbers[COLUMNS] = {};

	if (reader->cells < reader->columns || reader->used > reader->columns)
		return bad_row(reader, "there are %zu columns, not %zu", reader->cells,
			       reader->columns);
	for (int column = 0; column < COLUMNS; column++)
		if (column != NAME && column != METADATA &&
		    read_number(reader, column, &numbers[column]))
			return -EBADMSG;
	if (numbers[WALL_TIME] >= MAX_WALL_TIME_US)
		return bad_row(
			reader,
			"the time is in 2080 or later; if this is a total of other rows, remove it");
	return marks_add(marks,
			 &(struct mark){ text_cell(reader, NAME), text_cell(reader, METADATA),
					 numbers[WALL_TIME], numbers[STEADY_TIME], numbers[VM],
					 numbers[RSS], numbers[PID], numbers[TID] });
}

static int read_file(FILE *stream, size_t max_columns, mark_list *marks, struct read_error *error)
{
	struct reader reader = { stream, error, .line = 1, .max_columns = max_columns };

	for (const char *mark = BYTE_ORDER_MARK; *mark && skip(&reader, (uint8_t)*mark); mark++)
		continue;

	int err = read_header(&reader);

	while (!err && !feof(stream) && !ferror(stream))
		err = read_row(&reader) ?: reader.used ? take_row(&reader, marks) : 0;
	vector_deinit(&reader.text);
	return ferror(stream) ? bad_row(&reader, "%m") : err;
}

int marks_read(FILE *stream, mark_list *marks, struct read_error *error)
{
	return read_file(stream, MAX_COLUMNS, marks, error);
}

int marks_read_to_rewrite(FILE *stream, mark_list *marks, struct read_error *error)
{
	return read_file(stream, COLUMNS, marks, error);
}

static int write_view(FILE *stream, const struct view *view)
{
	return marks_write(stream, &view->profile->marks);
}

const struct format marks_format = {
	.content = "CSV",
	.endings = ".csv",
	.is_plain_text = true,
	.write = write_view,
};
