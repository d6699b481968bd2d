// SPDX-License-Identifier: BSD-2-Clause
#include "user/view/columns.h"

#include <time.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/text.h"
#include "base/util.h"
#include "user/profile/pattern.h"
#include "user/profile/units.h"

#define AMOUNT_WIDTH 10
#define SHARE_WIDTH  8

/* Each chosen function takes a pass over the samples. */
#define MAX_CHOSEN 100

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

static char *put_amount(char *at, const struct columns *columns, int64_t value, bool is_change)
{
	char text[QUANTITY_SIZE + 1];

	return at + sprintf(at, "%*s ", columns->width,
			    quantity(text, columns->sums->paths.view, value, is_change));
}

static char *put_with_share(char *at, const struct columns *columns, struct amount amount)
{
	const struct view *view = columns->sums->paths.view;
	bool is_change = view->is_comparison && amount.value;

	at = put_amount(at, columns, amount.value, is_change);
	at += sprintf(at, is_change ? "%+*.2f%%" : "%*.2f%%", SHARE_WIDTH - 1,
		      share(view, amount.value));
	if (view->is_comparison)
		*at++ = view_is_noise(view, amount.base, amount.value) ? '~' : ' ';
	return stpcpy(at, " ");
}

static void fill(struct columns *columns, struct amount self, struct amount total)
{
	char *at = columns->text;

	columns->self = self;
	columns->total = total;
	if (columns->sums->paths.view->is_comparison) {
		at = put_amount(at, columns, total.base, false);
		at = put_amount(at, columns, total.base + total.value, false);
	}
	at = put_with_share(at, columns, self);
	at = put_with_share(at, columns, total);
	stpcpy(at, " ");
}

void columns_print(struct columns *columns, const struct node *node)
{
	if (!columns->text[0] || memcmp(&node->self, &columns->self, sizeof(node->self)) != 0 ||
	    memcmp(&node->total, &columns->total, sizeof(node->total)) != 0)
		fill(columns, node->self, node->total);
	fputs(columns->text, columns->stream);
}

void print_date_time(FILE *stream, const char *word, int64_t time)
{
	time_t seconds = time / (int64_t)NSEC_PER_SEC;
	char text[QUANTITY_SIZE];
	struct tm parts;

	if (time && localtime_r(&seconds, &parts) &&
	    strftime(text, sizeof(text), "%F %T %Z", &parts))
		fprintf(stream, "%s%s", word, text);
}

static void print_duration(FILE *stream, const char *word, int64_t duration)
{
	char text[QUANTITY_SIZE];

	if (duration)
		fprintf(stream, "%s%s", word, format_quantity(text, duration, "ns", NULL));
}

static void print_time(FILE *stream, const struct view *view)
{
	print_duration(stream, " in ", view->profile->duration);
	print_date_time(stream, ", from ", view->taken.from ?: view->profile->time);
	print_date_time(stream, " to ", view->taken.to);
}

static void print_compared_times(FILE *stream, const struct view *view)
{
	print_date_time(stream, "; now is from ", view->taken.from);
	print_date_time(stream, " to ", view->taken.to);
	print_duration(stream, ", and the base is scaled to that from ", view->base_duration);
	print_date_time(stream, "; the base is from ", view->base_taken.from);
	print_date_time(stream, " to ", view->base_taken.to);
}

static void print_totals(FILE *stream, const struct sums *sums)
{
	const struct view *view = sums->paths.view;
	const struct profile *profile = view->profile;
	struct amount all = sums->nodes.items[0].total;
	char text[QUANTITY_SIZE + 1];

	text_print(stream,
		   profile_string(profile, profile->sample_types.items[view->sample_type].type));
	fprintf(stream, ": %s", quantity(text, view, view->whole, false));
	if (view->is_comparison) {
		fputs(" in the base", stream);
		if (all.base != view->whole)
			fprintf(stream, "; showing %s of it",
				quantity(text, view, all.base, false));
		fprintf(stream, ", %s now", quantity(text, view, all.base + all.value, false));
		fprintf(stream, ", %s (%+.2f%%%s)", quantity(text, view, all.value, true),
			share(view, all.value),
			view_is_noise(view, all.base, all.value) ? "~" : "");
		print_compared_times(stream, view);
	} else {
		print_time(stream, view);
		if (all.value != view->whole)
			fprintf(stream, "; showing %s (%.2f%%)",
				quantity(text, view, all.value, false), share(view, all.value));
	}
	fputs("\n\n", stream);
}

void columns_begin(struct columns *columns, FILE *stream, const struct sums *sums,
		   const char *last_title)
{
	const struct view *view = sums->paths.view;
	const char *room = view->is_comparison ? " " : ""; /* for a ~ */
	char whole[QUANTITY_SIZE];

	/* --unit may choose a small unit, so make the columns wide enough for the total. */
	int width = MAX(
		AMOUNT_WIDTH,
		(int)strlen(format_quantity(whole, view->whole, view_unit(view), view->unit)) + 2);

	*columns = (struct columns){ stream, sums, .width = width };
	print_totals(stream, sums);
	if (view->is_comparison)
		fprintf(stream, "%*s %*s ", width, "base total", width, "new total");
	fprintf(stream, "%*s %*s%s %*s %*s%s  %s%s\n", width, "self", SHARE_WIDTH, "self%", room,
		width, "total", SHARE_WIDTH, "total%", room, last_title,
		view->base_weight > 0 ? " (~ is within sampling error)" : "");
}

void columns_print_left_out(FILE *stream, size_t rows)
{
	if (rows)
		fprintf(stream, "%zu more; --limit 0 shows all\n", rows);
}

int columns_print_chosen(FILE *stream, const struct view *view, const char *flag,
			 print_function_fn *print)
{
	CLEANUP(sums_deinit) struct sums sums;
	struct columns columns;
	size_t count = 0;
	int err = sums_by_function(&sums, view);

	if (err)
		return err;
	columns_begin(&columns, stream, &sums, "function");
	for_each_child(node, &sums, sums.nodes.items)
	{
		const char *name = sums_name(&sums, node);
		int matches = pattern_matches_text(view->chosen, name, strlen(name));

		if (matches > 0 && count++ < MAX_CHOSEN) {
			fputs(count > 1 ? "\n" : "", stream);
			matches = print(&columns, node);
		}
		if (matches < 0)
			return matches;
	}
	if (!count)
		log_warning("%s matches no function", flag);
	if (count > MAX_CHOSEN)
		fprintf(stream, "%zu more functions match; narrow %s\n", count - MAX_CHOSEN, flag);
	return 0;
}
