// SPDX-License-Identifier: BSD-2-Clause
#include "user/view/drawing.h"

#include <curses.h>
#include <wchar.h>

#include "base/text.h"
#include "base/util.h"
#include "user/profile/units.h"

/* Above the rows: the status, the tabs, the trail, the titles. Below: a message, the keys. */
#define TOP_LINES    4
#define BOTTOM_LINES 2

/* Narrower terminals get only the shares and the name, or no bar. */
#define WIDE	  72
#define WIDER	  100
#define BAR_WIDTH 10

/* Of the first and the second column. */
#define ORIGIN_WIDTH 11

enum {
	PAIR_ACCENT = 1,
	PAIR_WARM,
	PAIR_HOT
};

void drawing_choose_colours(void)
{
	if (getenv("NO_COLOR") || !has_colors() || start_color() == ERR ||
	    use_default_colors() == ERR)
		return;
	init_pair(PAIR_ACCENT, COLOR_CYAN, -1);
	init_pair(PAIR_WARM, COLOR_YELLOW, -1);
	init_pair(PAIR_HOT, COLOR_RED, -1);
}

int drawing_page_rows(void)
{
	return MAX(LINES - TOP_LINES - BOTTOM_LINES, 1);
}

/* Draws as much of @text as fits. The last column stays empty, or the line would wrap. */
static void put(attr_t look, const char *text)
{
	char safe[4096];
	mbstate_t state = {};
	size_t left = text_escape(safe, sizeof(safe), text, TEXT_TERMINAL);

	attrset(look);
	for (const char *at = safe; left;) {
		wchar_t character;
		size_t length = mbrtowc(&character, at, left, &state);

		if (length > left || wcwidth(character) < 0) {
			character = L'?';
			length = length > left ? 1 : length;
			state = (mbstate_t){};
		}
		if (getcurx(stdscr) + wcwidth(character) >= COLS)
			return;
		addnwstr(&character, 1);
		at += length;
		left -= length;
	}
}

__attribute__((format(printf, 2, 3))) static void put_format(attr_t look, const char *format, ...)
{
	char text[128];
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(text, sizeof(text), format, arguments);
	va_end(arguments);
	put(look, text);
}

static void fill_line(attr_t look)
{
	attrset(look);
	for (int column = getcurx(stdscr); column < COLS - 1; column++)
		addch(' ');
}

static void draw_tabs(const struct browser *browser)
{
	static const char *const names[TABS] = { "Functions", "Processes", "Cgroups", "Threads" };

	for (enum tab tab = 0; tab < TABS; tab++)
		put_format(tab == browser->tab ? A_REVERSE | COLOR_PAIR(PAIR_ACCENT) : A_NORMAL,
			   " %d %s ", tab + 1, names[tab]);
}

static void draw_trail(const struct browser *browser, bool is_typing)
{
	size_t first = 0, count = browser->trail.count;

	if (browser_key(browser) && count) {
		put_format(A_NORMAL, "In %s ", browser_key(browser));
		put(A_BOLD, browser->trail.items[first++]);
		put(A_NORMAL, ". ");
	}
	for (size_t i = count; i-- > first;) {
		put(A_NORMAL, i + 1 == count ? "Callers of " : " > ");
		put(A_BOLD, browser->trail.items[i]);
	}
	if (is_typing || *browser->search) {
		put(A_NORMAL, count > first ? ". Search: " : "Search: ");
		put(A_BOLD, browser->search);
		put(A_REVERSE, is_typing ? " " : "");
	}
}

static bool is_time(const struct view *view)
{
	return unit_ratio(view_unit(view), "nanoseconds") > 0;
}

/* Which part of a row's origin is in the first or the second @column. */
static enum origin_part origin_in(const struct browser *browser, int column)
{
	bool has_pid = browser_listing(browser) == LIST_GROUPS && browser->tab != TAB_CGROUPS;

	if (!column)
		return has_pid ? ORIGIN_PID : ORIGIN_PROGRAM;
	return has_pid && browser->tab == TAB_THREADS ? ORIGIN_PROGRAM : ORIGIN_LANGUAGE;
}

/* @node is NULL for the titles. A name's escapes and wide characters must not move the columns. */
static void draw_origin(const struct browser *browser, const struct node *node, attr_t look)
{
	static const char *const titles[ORIGIN_PARTS] = { "program", "pid", "language" };

	for (int column = 0; column < 2 && COLS >= WIDE; column++) {
		enum origin_part part = origin_in(browser, column);
		char text[ORIGIN_WIDTH + 1];

		if (node)
			origins_describe(&browser->origins, browser->view.profile, node->name, part,
					 text, sizeof(text));
		put(look, node ? text : titles[part]);
		while (getcurx(stdscr) < (column + 1) * (ORIGIN_WIDTH + 1) - 1)
			addch(' ');
		mvaddch(getcury(stdscr), (column + 1) * (ORIGIN_WIDTH + 1) - 1, ' ');
	}
}

static int bar_width(void)
{
	return COLS >= WIDER ? BAR_WIDTH : 0;
}

static void draw_titles(const struct browser *browser)
{
	enum listing listing = browser_listing(browser);
	bool by_self = listing == LIST_FUNCTIONS && !browser->by_total;
	const struct profile *profile = browser->view.profile;
	bool is_cpu = !profile || profile_find_sample_type(profile, "cpu") >= 0;

	draw_origin(browser, NULL, A_BOLD);
	if (listing == LIST_FUNCTIONS)
		put_format(A_BOLD, "%7s ", by_self ? "*self" : "self");
	put_format(A_BOLD, "%7s ", by_self ? "total" : "*total");
	if (COLS >= WIDE && profile && !is_time(&browser->view))
		put_format(
			A_BOLD, "%17.17s  %*s ",
			profile_string(profile,
				       profile->sample_types.items[browser->view.sample_type].type),
			bar_width(), "");
	else if (COLS >= WIDE)
		put_format(A_BOLD, "%9s %7s  %*s ", "time", is_cpu ? "CPU" : "thread", bar_width(),
			   "");
	put(A_BOLD, listing == LIST_GROUPS  ? browser_key(browser) :
		    listing == LIST_CALLERS ? "caller" :
					      "function");
}

static attr_t heat(double share)
{
	return share >= 20 ? COLOR_PAIR(PAIR_HOT) : share >= 5 ? COLOR_PAIR(PAIR_WARM) : A_NORMAL;
}

/* Draws the amount that sorts the rows: in its unit, a time as a share of one CPU, and as a bar. */
static void draw_amount(const struct view *view, int64_t value, attr_t look)
{
	double share = percent(value, view->whole);
	char text[QUANTITY_SIZE];

	format_quantity(text, value, view_unit(view), NULL);
	if (is_time(view))
		put_format(look, "%9s %6.1f%%  ", text, percent(value, view->profile->duration));
	else
		put_format(look, "%17s  ", text);
	attrset(look ?: heat(share));
	for (int i = 0; i <= bar_width(); i++)
		addch(i + 0.5 < share * bar_width() / 100 ? '|' : ' ');
}

static void draw_row(const struct browser *browser, size_t index)
{
	const struct node *node = browser->rows.items[index];
	attr_t look = index == browser->selected ? A_REVERSE : A_NORMAL;
	double self = percent(node->self.value, browser->view.whole);
	bool has_self = browser_listing(browser) == LIST_FUNCTIONS;

	draw_origin(browser, node, look);
	if (has_self)
		put_format(look ?: heat(self), "%6.1f%% ", self);
	put_format(look, "%6.1f%% ", percent(node->total.value, browser->view.whole));
	if (COLS >= WIDE)
		draw_amount(&browser->view,
			    (has_self && !browser->by_total ? node->self : node->total).value,
			    look);
	put(look, sums_name(&browser->sums, node));
	fill_line(look);
}

static void draw_rows(struct drawing *drawing, const struct browser *browser)
{
	size_t page = drawing_page_rows(), count = browser->rows.count;

	drawing->first_row =
		MIN(drawing->first_row, MIN(browser->selected, count > page ? count - page : 0));
	if (browser->selected >= drawing->first_row + page)
		drawing->first_row = browser->selected - page + 1;
	for (size_t i = 0; i < page && drawing->first_row + i < count; i++)
		if (move(TOP_LINES + i, 0) == OK)
			draw_row(browser, drawing->first_row + i);
	if (!count && move(TOP_LINES, 0) == OK)
		put(A_DIM, *browser->search ? "No row matches." : "No samples.");
}

static void draw_keys(void)
{
	static const char *const keys[][2] = {
		{ "q", "quit" },   { "?", "help" },   { "Enter", "open" },
		{ "Esc", "back" }, { "/", "search" }, { "a", "all" },
		{ "p", "pause" },  { "c", "clear" },  { "s", "save" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(keys); i++) {
		put(A_BOLD | COLOR_PAIR(PAIR_ACCENT), keys[i][0]);
		put_format(A_NORMAL, " %s  ", keys[i][1]);
	}
}

static void draw_help(void)
{
	static const char *const keys[][2] = {
		{ "1 to 4, Tab", "list functions, processes, cgroups or threads" },
		{ "Up, Down", "select a row" },
		{ "Enter", "open a row's functions, or a function's callers" },
		{ "Esc", "end the search, or go back" },
		{ "/", "search in names, programs, pids and languages" },
		{ "a", "show all samples so far, or the last seconds" },
		{ "t", "sort by self or by total" },
		{ "p", "pause or resume" },
		{ "c", "clear the samples" },
		{ "s", "save all samples so far" },
		{ "q", "quit" },
		{ "", "A + marks a row with more than one program or pid." },
	};

	for (int i = 0; i < (int)ARRAY_SIZE(keys) && move(TOP_LINES - 1 + i, 0) == OK; i++) {
		put_format(A_BOLD | COLOR_PAIR(PAIR_ACCENT), "  %-13s", keys[i][0]);
		put(A_NORMAL, keys[i][1]);
	}
}

void drawing_draw(struct drawing *drawing, const struct browser *browser)
{
	erase();
	put(A_BOLD, "stacktap top  ");
	put(A_NORMAL, drawing->status);
	if (move(1, 0) == OK)
		draw_tabs(browser);
	if (move(2, 0) == OK)
		draw_trail(browser, drawing->is_typing);
	if (drawing->shows_help) {
		draw_help();
	} else if (move(3, 0) == OK) {
		draw_titles(browser);
		draw_rows(drawing, browser);
	}
	if (LINES > TOP_LINES + BOTTOM_LINES) {
		move(LINES - 2, 0);
		put(COLOR_PAIR(PAIR_WARM), drawing->message);
		move(LINES - 1, 0);
		draw_keys();
	}
}
