// SPDX-License-Identifier: BSD-2-Clause
/* One row for each window of a history. */
#include <time.h>

#include "base/clock.h"
#include "user/history/history.h"
#include "user/profile/format/format.h"
#include "user/profile/units.h"

#define BAR_WIDTH     10
#define PROCESS_WIDTH 15

/* Time for each second is a number of CPUs or threads. */
static void print_load(FILE *stream, const struct view *view, const struct window *window)
{
	double load = window_load(window), to_seconds = unit_ratio(window->unit, "s");
	char text[QUANTITY_SIZE];

	if (to_seconds > 0) {
		fprintf(stream, "%7.2f %-7s", load * to_seconds,
			strcmp(window->type, "cpu") ? "threads" : "CPUs");
		return;
	}
	format_quantity(text, (int64_t)MAX(MIN(load, 9e18), -9e18), window->unit, view->unit);
	fprintf(stream, "%12s%-3s", text, window_is_level(window) ? "" : "/s");
}

static void print_row(FILE *stream, const struct view *view, const struct window *window,
		      double most)
{
	time_t seconds = window->time / (int64_t)NSEC_PER_SEC;
	char time[QUANTITY_SIZE] = "", duration[QUANTITY_SIZE],
	     process[TEXT_ESCAPED_SIZE(PROCESS_WIDTH)];
	struct tm parts;

	if (localtime_r(&seconds, &parts))
		strftime(time, sizeof(time), "%F %T", &parts);
	fprintf(stream, "%-19s %8s ", time,
		format_quantity(duration, window->duration, "ns", NULL));
	print_load(stream, view, window);
	for (int i = 0; i < BAR_WIDTH; i++)
		fputc((i + 0.5) * most < window_load(window) * BAR_WIDTH ? '|' : ' ', stream);
	if (window->total > 0) {
		text_escape(process, sizeof(process), *window->process ? window->process : "-",
			    TEXT_TERMINAL);
		fprintf(stream, " %4.0f%% %-*s %4.0f%% ",
			percent(window->process_total, window->total), PROCESS_WIDTH, process,
			percent(window->function_total, window->total));
		text_print(stream, *window->function ? window->function : NAMELESS);
	}
	fputc('\n', stream);
}

/* Past the view's limit, only the windows with the highest loads are shown. */
static int compare_loads(const void *left, const void *right)
{
	const struct window *a = *(const struct window **)left, *b = *(const struct window **)right;

	return COMPARE(window_load(b), window_load(a)) ?: COMPARE(a, b);
}

static int compare_places(const void *left, const void *right)
{
	return COMPARE(*(const struct window **)left, *(const struct window **)right);
}

static int windows_write(FILE *stream, const struct view *view)
{
	AUTO_VECTOR VECTOR(const struct window *) rows = {};
	double most = window_load(history_peak(view->history));

	vector_for_each(window, &view->history->windows)
		if (vector_push(&rows, window))
			return -ENOMEM;
	vector_sort(&rows, compare_loads);
	rows.count = MIN(rows.count, view->limit ?: SIZE_MAX);
	vector_sort(&rows, compare_places);
	fprintf(stream, "%-19s %8s %7s %*s %-21s %s\n", "start", "length", "load", BAR_WIDTH + 7,
		"", "top process", "top function");
	vector_for_each(row, &rows)
		print_row(stream, view, *row, most);
	if (rows.count < view->history->windows.count)
		fprintf(stream, "%zu quieter ones are left out; --limit 0 shows all\n",
			view->history->windows.count - rows.count);
	return 0;
}

const struct format windows_format = {
	.content = "a table",
	.is_plain_text = true,
	.has_heading = true,
	.write = windows_write,
};
