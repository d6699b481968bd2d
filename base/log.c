// SPDX-License-Identifier: BSD-2-Clause
#include "base/log.h"

#include <errno.h>
#include <stdarg.h>
#include <string.h>
#include <sys/ioctl.h>
#define XXH_INLINE_ALL
#include <xxhash.h>

#include "base/shortage.h"
#include "base/text.h"
#include "base/util.h"

#define MAX_MESSAGE 4096
#define MAX_LINE    (2 * MAX_MESSAGE + 64) /* with its prefix and its place */
#define ERASE_LINE  "\r\033[K"

static bool progress_shown, error_reported, has_dropped_error;
static char dropped_error[MAX_LINE];
static char error_place[MAX_MESSAGE];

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

void log_set_place(const char *place)
{
	text_escape(error_place, sizeof(error_place), place, TEXT_TERMINAL);
}

/*
 * Almost any call can fail for lack of memory or descriptors, and then the advice in the caller's
 * message is wrong. This replaces the advice, or adds that a shortage was noted earlier. @error is
 * 0 if it is not known.
 */
static void blame_shortage(char *message, size_t size, int error)
{
	int noted = shortage_take();
	const char *description = strerror(-error);
	const char *cause = shortage_name(error) ? strstr(message, description) : NULL;
	size_t length = cause ? cause - message + strlen(description) : strlen(message);

	if (cause)
		snprintf(message + length, size - length, "; %s", shortage_remedy(error));
	else if (noted)
		snprintf(message + length, size - length, " (but stacktap was short of %s: %s)",
			 shortage_name(noted), shortage_remedy(noted));
}

static void print(enum log_level level, int error, const char *format, va_list arguments)
{
	static const char *const prefixes[][2] = {
		[LOG_PLAIN] = { "", "" },
		[LOG_WARNING] = { "stacktap: warning: ", "stacktap: \033[33mwarning:\033[m " },
		[LOG_ERROR] = { "stacktap: ", "\033[31mstacktap:\033[m " },
	};
	const char *place = level == LOG_ERROR ? error_place : "";
	char message[MAX_MESSAGE];

	format_safely(message, sizeof(message), format, arguments);
	if (level == LOG_ERROR)
		blame_shortage(message, sizeof(message), error);

	log_progress_end();

	const char *prefix = prefixes[level][on_terminal() && !getenv("NO_COLOR")];
	char line[MAX_LINE];

	/* Use a single write, so that a stalled stderr drops the whole line or none of it. */
	snprintf(line, sizeof(line), "%s%s%s\n", prefix, place, message);

	bool is_dropped = fputs(line, stderr) < 0;

	if (level != LOG_ERROR)
		return;
	error_reported = true;
	has_dropped_error = is_dropped;
	if (is_dropped)
		memcpy(dropped_error, line, sizeof(line));
}

void log_line(enum log_level level, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	print(level, 0, format, arguments);
	va_end(arguments);
}

void log_error_line(int error, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	errno = -error;
	print(LOG_ERROR, error, format, arguments);
	va_end(arguments);
}

bool log_once_is_due(struct log_once *once, const char *key)
{
	uint64_t hash = XXH3_64bits(key, strlen(key));

	for (size_t i = 0; i < once->count; i++)
		if (once->hashes[i] == hash)
			return false;
	if (once->count == ARRAY_SIZE(once->hashes))
		return false;
	once->hashes[once->count++] = hash;
	return true;
}

void log_shortage(void)
{
	int error = shortage_take();

	if (error)
		log_warning(
			"for lack of %s, some stacks, names, labels or events may be missing; %s",
			shortage_name(error), shortage_remedy(error));
}

void log_failure(int error)
{
	if (error_reported)
		return;

	/* Callers take a constructor's NULL for -ENOMEM, but it may have lacked a descriptor. */
	log_error_line(error == -ENOMEM ? shortage_take() ?: error : error, "%m");
}

const char *log_take_dropped_error(void)
{
	const char *line = has_dropped_error ? dropped_error : NULL;

	has_dropped_error = false;
	return line;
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
