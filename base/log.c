// SPDX-License-Identifier: BSD-2-Clause
#include "base/log.h"

#include <errno.h>
#include <stdarg.h>
#include <string.h>
#include <sys/ioctl.h>

#include "base/text.h"
#include "base/util.h"

#define MAX_MESSAGE 4096
#define ERASE_LINE  "\r\033[K"

static bool progress_shown, error_reported;
static log_locator *locator;
static void *locator_context;

static bool on_terminal(void)
{
	const char *kind = getenv("TERM");

	return isatty(STDERR_FILENO) && !(kind && !strcmp(kind, "dumb"));
}

static void format_safely(char *out, size_t size, const char *format, va_list arguments)
{
	char raw[MAX_MESSAGE];

	vsnprintf(raw, sizeof(raw), format, arguments);
	text_escape(out, size, raw, TEXT_TERMINAL);
}

void log_set_locator(log_locator *locate, void *context)
{
	locator = locate;
	locator_context = context;
}

static void find_place(char *out, size_t size, const char *message)
{
	char raw[MAX_MESSAGE] = "";

	locator(locator_context, message, raw, sizeof(raw));
	text_escape(out, size, raw, TEXT_TERMINAL);
}

void log_line(enum log_level level, const char *format, ...)
{
	static const char *const prefixes[][2] = {
		[LOG_PLAIN] = { "", "" },
		[LOG_WARNING] = { "stacktap: warning: ", "stacktap: \033[33mwarning:\033[m " },
		[LOG_ERROR] = { "stacktap: ", "\033[31mstacktap:\033[m " },
	};
	char message[MAX_MESSAGE], place[MAX_MESSAGE] = "";
	va_list arguments;

	va_start(arguments, format);
	format_safely(message, sizeof(message), format, arguments);
	va_end(arguments);
	if (locator && level == LOG_ERROR)
		find_place(place, sizeof(place), message);

	log_progress_end();
	fprintf(stderr, "%s%s%s\n", prefixes[level][on_terminal() && !getenv("NO_COLOR")], place,
		message);
	error_reported |= level == LOG_ERROR;
}

void log_failure(int error)
{
	if (!error_reported)
		log_line(LOG_ERROR, "%s", strerror(-error));
}

void log_progress(const char *format, ...)
{
	if (!on_terminal())
		return;

	char message[MAX_MESSAGE];
	size_t size = sizeof(message);
	struct winsize window;
	va_list arguments;

	/* A line that wraps cannot be erased. */
	if (!ioctl(STDERR_FILENO, TIOCGWINSZ, &window) && window.ws_col)
		size = MIN(size, window.ws_col);
	va_start(arguments, format);
	format_safely(message, size, format, arguments);
	va_end(arguments);

	fprintf(stderr, ERASE_LINE "%s", message);
	progress_shown = true;
}

void log_progress_end(void)
{
	if (progress_shown)
		fputs(ERASE_LINE, stderr);
	progress_shown = false;
}
