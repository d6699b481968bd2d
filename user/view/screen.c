// SPDX-License-Identifier: BSD-2-Clause
#include "user/view/screen.h"

#include <curses.h>
#include <fcntl.h>
#include <limits.h>
#include <locale.h>
#include <poll.h>
#include <termios.h>
#include <wchar.h>

#include "base/clock.h"
#include "base/os/alarm.h"
#include "base/os/held_messages.h"
#include "base/text.h"
#include "base/util.h"
#include "user/profile/units.h"

/* Above the rows: the status, the tabs, the trail, the titles. Below: a message, the keys. */
#define TOP_LINES    4
#define BOTTOM_LINES 2

#define ESCAPE	     27
#define DELETE	     127
#define CONTROL_L    12
#define ESCAPE_DELAY 25 /* ms */

/* How long a redraw may block. A serial line at 38,400 baud draws a screen in this time. */
#define STALL_TIMEOUT_MS 2000

/* Narrower terminals get only the shares and the name. */
#define WIDE	  72
#define BAR_WIDTH 10

enum {
	PAIR_ACCENT = 1,
	PAIR_WARM,
	PAIR_HOT
};

struct screen {
	SCREEN *curses;
	FILE *keys;
	struct termios shell_modes;
	struct held_messages messages;
	size_t first_row;
	bool is_stale;

	int terminal; /* a copy of stdout */
	struct alarm watchdog;
};

static volatile sig_atomic_t is_cut_off;

static void cut_off(int signal)
{
	(void)signal;
	close(STDOUT_FILENO);
	is_cut_off = true;
}

/*
 * curses repeats a write() until all of it is out. If the terminal stops in the middle, top would
 * neither sample nor obey a signal. So a watchdog closes stdout, which fails the remaining writes.
 */
static void begin_output(struct screen *screen)
{
	is_cut_off = false;
	alarm_start(&screen->watchdog, STALL_TIMEOUT_MS * NSEC_PER_MSEC, cut_off);
}

static void end_output(struct screen *screen)
{
	alarm_stop(&screen->watchdog);
	if (!is_cut_off)
		return;
	dup2(screen->terminal, STDOUT_FILENO);
	clearok(curscr, true);
	screen->is_stale = true;
}

static void choose_colours(void)
{
	if (getenv("NO_COLOR") || !has_colors() || start_color() == ERR ||
	    use_default_colors() == ERR)
		return;
	init_pair(PAIR_ACCENT, COLOR_CYAN, -1);
	init_pair(PAIR_WARM, COLOR_YELLOW, -1);
	init_pair(PAIR_HOT, COLOR_RED, -1);
}

/* Under xargs or in a loop that reads a list, stdin is not the terminal, so read /dev/tty. */
static FILE *open_keys(void)
{
	if (isatty(STDIN_FILENO))
		return stdin;
	return fopen("/dev/tty", "re") ?: fopen("/dev/null", "re");
}

/*
 * A terminal takes no output after Ctrl-S. Checking first spares each redraw the watchdog's wait.
 */
static bool takes_output(int wait_ms)
{
	return poll(&(struct pollfd){ .fd = STDOUT_FILENO, .events = POLLOUT }, 1, wait_ms);
}

static bool start_curses(struct screen *screen)
{
	screen->curses = newterm(NULL, stdout, screen->keys);
	if (!screen->curses || !tigetstr("cup"))
		return false;
	cbreak();
	noecho();
	curs_set(0);
	keypad(stdscr, true);
	nodelay(stdscr, true);
	set_escdelay(ESCAPE_DELAY);
	choose_colours();
	return true;
}

struct screen *screen_open(void)
{
	struct screen *screen = isatty(STDOUT_FILENO) && takes_output(STALL_TIMEOUT_MS) ?
					calloc(1, sizeof(*screen)) :
					NULL;

	if (!screen)
		return NULL;
	tcgetattr(STDOUT_FILENO, &screen->shell_modes);
	setlocale(LC_CTYPE, "");
	screen->keys = open_keys();
	screen->terminal = fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0);

	begin_output(screen);

	bool works = screen->keys && screen->terminal >= 0 && start_curses(screen);

	end_output(screen);
	if (!works) {
		screen_close(screen);
		return NULL;
	}
	held_messages_begin(&screen->messages);
	return screen;
}

void screen_close(struct screen *screen)
{
	if (!screen)
		return;
	if (screen->curses) {
		begin_output(screen);
		endwin();
		end_output(screen);
		delscreen(screen->curses);
		if (is_cut_off)
			tcsetattr(STDOUT_FILENO, TCSANOW, &screen->shell_modes);
	}
	cleanup_close(&screen->terminal);
	if (screen->keys && screen->keys != stdin)
		fclose(screen->keys);
	held_messages_end(&screen->messages);
	free(screen);
}

int screen_fd(const struct screen *screen)
{
	return isatty(fileno(screen->keys)) ? fileno(screen->keys) : -1;
}

static int page_rows(void)
{
	return MAX(LINES - TOP_LINES - BOTTOM_LINES, 1);
}

static int act(struct browser *browser, int key)
{
	switch (key) {
	case '1' ... '0' + TABS:
		return browser_set_tab(browser, key - '1');
	case '\t':
	case KEY_BTAB:
		return browser_set_tab(browser,
				       (browser->tab + (key == '\t' ? 1 : TABS - 1)) % TABS);
	case KEY_DOWN:
	case 'j':
		return browser_move(browser, 1);
	case KEY_UP:
	case 'k':
		return browser_move(browser, -1);
	case KEY_NPAGE:
	case KEY_PPAGE:
		return browser_move(browser, key == KEY_NPAGE ? page_rows() : -page_rows());
	case KEY_END:
	case KEY_HOME:
		return browser_move(browser, key == KEY_END ? INT_MAX : -INT_MAX);
	case '\n':
	case KEY_ENTER:
	case KEY_RIGHT:
	case 'l':
		return browser_open(browser);
	case ESCAPE:
	case KEY_BACKSPACE:
	case DELETE: /* terminfo often names the wrong one of DEL and BS */
	case '\b':
	case KEY_LEFT:
	case 'h':
		return browser_back(browser);
	case CONTROL_L:
		clearok(curscr, true);
		return SCREEN_NOTHING;
	case 't':
		return browser_toggle_order(browser);
	case ' ':
	case 'p':
		return SCREEN_PAUSE;
	case 'c':
		return SCREEN_CLEAR;
	case 's':
		return SCREEN_SAVE;
	case 'q':
		return SCREEN_QUIT;
	default:
		return SCREEN_NOTHING;
	}
}

/* getch() draws too, after a change of size or Ctrl-L. */
static int next_key(struct screen *screen)
{
	begin_output(screen);

	int key = getch();

	end_output(screen);
	return key;
}

int screen_read_keys(struct screen *screen, struct browser *browser)
{
	int result = SCREEN_NOTHING;

	for (int key; !result && (key = next_key(screen)) != ERR;) {
		screen->is_stale = true;
		result = act(browser, key);
	}
	return result;
}

bool screen_is_stale(const struct screen *screen)
{
	return screen->is_stale;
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
	static const char *const names[TABS] = { "Functions", "Processes", "Cgroups" };

	for (enum tab tab = 0; tab < TABS; tab++)
		put_format(tab == browser->tab ? A_REVERSE | COLOR_PAIR(PAIR_ACCENT) : A_NORMAL,
			   " %d %s ", tab + 1, names[tab]);
}

static void draw_trail(const struct browser *browser)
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
}

static bool is_time(const struct view *view)
{
	return unit_ratio(view_unit(view), "nanoseconds") > 0;
}

static void draw_titles(const struct browser *browser)
{
	enum listing listing = browser_listing(browser);
	bool by_self = listing == LIST_FUNCTIONS && !browser->by_total;
	const struct profile *profile = browser->view.profile;
	bool is_cpu = !profile || profile_find_sample_type(profile, "cpu") >= 0;

	if (listing == LIST_FUNCTIONS)
		put_format(A_BOLD, "%7s ", by_self ? "*self" : "self");
	put_format(A_BOLD, "%7s ", by_self ? "total" : "*total");
	if (COLS >= WIDE && profile && !is_time(&browser->view))
		put_format(
			A_BOLD, "%17.17s  %*s ",
			profile_string(profile,
				       profile->sample_types.items[browser->view.sample_type].type),
			BAR_WIDTH, "");
	else if (COLS >= WIDE)
		put_format(A_BOLD, "%9s %7s  %*s ", "time", is_cpu ? "CPU" : "thread", BAR_WIDTH,
			   "");
	put(A_BOLD, listing == LIST_GROUPS  ? browser_key(browser) :
		    listing == LIST_CALLERS ? "caller" :
					      "function");
}

static attr_t heat(double share)
{
	return share >= 20 ? COLOR_PAIR(PAIR_HOT) : share >= 5 ? COLOR_PAIR(PAIR_WARM) : A_NORMAL;
}

/* Draws the amount that the rows are sorted by: in its unit, any time as a share of one CPU, and as
 * a bar. */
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
	for (int i = 0; i <= BAR_WIDTH; i++)
		addch(i + 0.5 < share * BAR_WIDTH / 100 ? '|' : ' ');
}

static void draw_row(const struct browser *browser, size_t index)
{
	const struct node *node = browser->rows.items[index];
	attr_t look = index == browser->selected ? A_REVERSE : A_NORMAL;
	double self = percent(node->self.value, browser->view.whole);
	bool has_self = browser_listing(browser) == LIST_FUNCTIONS;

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

static void draw_rows(struct screen *screen, const struct browser *browser)
{
	size_t page = page_rows(), count = browser->rows.count;

	screen->first_row =
		MIN(screen->first_row, MIN(browser->selected, count > page ? count - page : 0));
	if (browser->selected >= screen->first_row + page)
		screen->first_row = browser->selected - page + 1;
	for (size_t i = 0; i < page && screen->first_row + i < count; i++)
		if (move(TOP_LINES + i, 0) == OK)
			draw_row(browser, screen->first_row + i);
	if (!count && move(TOP_LINES, 0) == OK)
		put(A_DIM, "No samples yet.");
}

static void draw_keys(void)
{
	static const char *const keys[][2] = {
		{ "q", "quit" },  { "Enter", "open" }, { "Esc", "back" }, { "Tab", "next tab" },
		{ "t", "order" }, { "p", "pause" },    { "c", "clear" },  { "s", "save" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(keys); i++) {
		put(A_BOLD | COLOR_PAIR(PAIR_ACCENT), keys[i][0]);
		put_format(A_NORMAL, " %s  ", keys[i][1]);
	}
}

void screen_draw(struct screen *screen, const struct browser *browser, const char *status)
{
	screen->is_stale = !takes_output(0);
	if (screen->is_stale)
		return;
	erase();
	put(A_BOLD, "stacktap top  ");
	put(A_NORMAL, status);
	if (move(1, 0) == OK)
		draw_tabs(browser);
	if (move(2, 0) == OK)
		draw_trail(browser);
	if (move(3, 0) == OK)
		draw_titles(browser);
	draw_rows(screen, browser);
	if (LINES > TOP_LINES + BOTTOM_LINES) {
		move(LINES - 2, 0);
		put(COLOR_PAIR(PAIR_WARM), held_messages_last(&screen->messages));
		move(LINES - 1, 0);
		draw_keys();
	}
	begin_output(screen);
	refresh();
	end_output(screen);
}
