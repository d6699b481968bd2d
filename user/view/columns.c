// SPDX-License-Identifier: BSD-2-Clause
#include "user/view/columns.h"

#include <time.h>

#include "base/clock.h"
#include "base/text.h"
#include "base/util.h"
#include "user/profile/units.h"

#define AMOUNT_WIDTH 10
#define SHARE_WIDTH  8

/* A unit that was asked for may be a fine one, so make room for the whole in it. */
static int amount_width(const struct view *view)
{
	char text[QUANTITY_SIZE];

	return MAX(AMOUNT_WIDTH,
		   (int)strlen(format_quantity(text, view->whole, view_unit(view), view->unit)) +
			   2);
}

static const char *quantity(char text[QUANTITY_SIZE + 1], const struct view *view, int64_t value,
			    bool is_change)
{
	text[0] = '+';
	format_quantity(text + 1, value, view_unit(view), view->unit);
	return is_change && value > 0 ? text : text + 1;
}

static double share(const struct view *view, int64_t value)
{
	return view->whole ? 100 * (double)value / (double)view->whole : 0;
}

static void print_amount(FILE *stream, const struct view *view, int64_t value, bool is_change)
{
	char text[QUANTITY_SIZE + 1];

	fprintf(stream, "%*s ", amount_width(view), quantity(text, view, value, is_change));
}

static void print_with_share(FILE *stream, const struct sums *sums, int64_t value)
{
	const struct view *view = sums->paths.view;

	print_amount(stream, view, value, sums->is_comparison);
	fprintf(stream, sums->is_comparison && value ? "%+*.2f%% " : "%*.2f%% ", SHARE_WIDTH - 1,
		share(view, value));
}

void columns_print(FILE *stream, const struct sums *sums, const struct node *node)
{
	struct amount first = node->is_group ? node->total : node->self;

	if (sums->is_comparison) {
		print_amount(stream, sums->paths.view, first.base, false);
		print_amount(stream, sums->paths.view, first.base + first.value, false);
	}
	print_with_share(stream, sums, node->self.value);
	print_with_share(stream, sums, node->total.value);
	fputc(' ', stream);
}

static void print_time(FILE *stream, const struct profile *profile)
{
	time_t seconds = profile->time / (int64_t)NSEC_PER_SEC;
	char text[QUANTITY_SIZE];
	struct tm parts;

	if (profile->duration)
		fprintf(stream, " in %s", format_quantity(text, profile->duration, "ns", NULL));
	if (profile->time && localtime_r(&seconds, &parts) &&
	    strftime(text, sizeof(text), "%F %T %Z", &parts))
		fprintf(stream, ", from %s", text);
}

static void print_totals(FILE *stream, const struct sums *sums)
{
	const struct view *view = sums->paths.view;
	const struct profile *profile = view->profile;
	struct amount all = sums->nodes.items[0].total;
	char text[QUANTITY_SIZE + 1];

	text_print(stream,
		   profile_string(profile, profile->sample_types.items[view->sample_type].type));
	if (sums->is_comparison) {
		fprintf(stream, ": %s in the base", quantity(text, view, all.base, false));
		fprintf(stream, ", %s now", quantity(text, view, all.base + all.value, false));
		fprintf(stream, ", %s (%+.2f%%)", quantity(text, view, all.value, true),
			share(view, all.value));
	} else {
		fprintf(stream, ": %s", quantity(text, view, view->whole, false));
		print_time(stream, profile);
		if (all.value != view->whole)
			fprintf(stream, "; showing %s (%.2f%%)",
				quantity(text, view, all.value, false), share(view, all.value));
	}
	fputs("\n\n", stream);
}

void columns_print_heading(FILE *stream, const struct sums *sums, const char *last_title)
{
	int width = amount_width(sums->paths.view);

	print_totals(stream, sums);
	if (sums->is_comparison)
		fprintf(stream, "%*s %*s ", width, "self base", width, "self now");
	fprintf(stream, "%*s %*s %*s %*s  %s\n", width, "self", SHARE_WIDTH, "self%", width,
		"total", SHARE_WIDTH, "total%", last_title);
}

void columns_print_left_out(FILE *stream, size_t rows)
{
	if (rows)
		fprintf(stream, "%zu more; --limit 0 shows all\n", rows);
}
