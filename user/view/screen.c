// SPDX-License-Identifier: BSD-2-Clause
#include "user/view/screen.h"

#include <curses.h>
#include <fcntl.h>
#include <limits.h>
#include <locale.h>
#include <poll.h>
#include <termios.h>

#include "base/clock.h"
#include "base/os/alarm.h"
#include "base/os/held_messages.h"
#include "base/util.h"
#include "user/view/drawing.h"

#define ESCAPE	     27
#define DELETE	     127
#define CONTROL_L    12
#define ESCAPE_DELAY 25 /* ms */

/* How long a redraw may block. A serial line at 38,400 baud draws a screen in this time. */
#define STALL_TIMEOUT_MS 2000

struct screen {
	SCREEN *curses;
	FILE *keys;
	struct termios shell_modes;
	struct held_messages messages;
	struct drawing drawing;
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
	drawing_choose_colours();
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

/* The keys that are not text work as always, so a row can be chosen during a search. */
static bool type_key(struct drawing *drawing, struct browser *browser, int key, int *result)
{
	char text[MAX_SEARCH + 1] = "";
	size_t length = strlen(browser->search);
	bool erases = key == KEY_BACKSPACE || key == DELETE || key == '\b';

	drawing->is_typing = erases || (key >= ' ' && key <= UCHAR_MAX);
	if (!drawing->is_typing)
		return key == '\n' || key == KEY_ENTER || (key == ESCAPE && !length);
	memcpy(text, browser->search, length);
	text[length] = (char)(erases ? 0 : key);
	while (erases && length--) {
		erases = (text[length] & 0xc0) == 0x80;
		text[length] = '\0';
	}
	*result = browser_search(browser, text);
	return true;
}

static int act(struct drawing *drawing, struct browser *browser, int key)
{
	bool showed_help = drawing->shows_help;
	int result = SCREEN_NOTHING;

	if (key == KEY_RESIZE || (drawing->is_typing && type_key(drawing, browser, key, &result)))
		return result;
	drawing->shows_help = key == '?' && !showed_help;
	if (showed_help && key == ESCAPE)
		return SCREEN_NOTHING;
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
		return browser_move(browser,
				    key == KEY_NPAGE ? drawing_page_rows() : -drawing_page_rows());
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
	case '/':
		drawing->is_typing = true;
		return browser_search(browser, "");
	case 'a':
		return SCREEN_TOGGLE_SUM;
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
		result = act(&screen->drawing, browser, key);
	}
	return result;
}

bool screen_is_stale(const struct screen *screen)
{
	return screen->is_stale;
}

void screen_draw(struct screen *screen, const struct browser *browser, const char *status)
{
	screen->is_stale = !takes_output(0);
	if (screen->is_stale)
		return;
	screen->drawing.status = status;
	screen->drawing.message = held_messages_last(&screen->messages);
	drawing_draw(&screen->drawing, browser);
	begin_output(screen);
	refresh();
	end_output(screen);
}
