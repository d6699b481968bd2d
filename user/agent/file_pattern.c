// SPDX-License-Identifier: BSD-2-Clause
#include "user/agent/file_pattern.h"

#include <ctype.h>
#include <inttypes.h>

#include "base/log.h"
#include "base/memory_stream.h"
#include "base/parse.h"
#include "base/text.h"
#include "base/util.h"

/* Control characters are refused in a pattern, so these are free. */
#define TIME_MARK     '\1'
#define SEQUENCE_MARK '\2'

#define TIME_FORMAT "%Y%m%dT%H%M%SZ"
#define TIME_LENGTH (sizeof("20261225T031200Z") - 1)

/* A name with a higher number is not ours, so that counting on from one cannot overflow. */
#define MAX_SEQUENCE	    INT64_MAX
#define MAX_SEQUENCE_DIGITS 20

static bool take(const char **text, const char *word)
{
	if (!starts_with(*text, word))
		return false;
	*text += strlen(word);
	return true;
}

/* Replaces slashes and a leading dot, so that a host name cannot lead into another folder. */
static void put_host(FILE *out, const char *host)
{
	for (const char *next = host; *next; next++) {
		bool is_unfit = *next == '/' || iscntrl((unsigned char)*next);

		fputc(is_unfit || (*next == '.' && next == host) ? '_' : *next, out);
	}
}

/* Translates the part at *@text, and steps over it. Returns what is wrong with it, or NULL. */
static const char *translate(struct file_pattern *pattern, const char **text, const char *host,
			     FILE *out)
{
	bool is_padded = take(text, "%05d");

	if (is_padded || take(text, "%d")) {
		if (pattern->has_sequence)
			return "has more than one sequence number; keep one";
		pattern->has_sequence = true;
		pattern->width = is_padded ? 5 : 1;
		fputc(SEQUENCE_MARK, out);
	} else if (take(text, "{time}")) {
		pattern->has_time = true;
		fputc(TIME_MARK, out);
	} else if (take(text, "{host}")) {
		put_host(out, host);
	} else if (take(text, "%%")) {
		fputc('%', out);
	} else if (**text == '%') {
		return "has an unknown % form; use %d, %05d, or %% for the sign itself";
	} else if (**text == '{') {
		return "has an unknown {field}; use {time} or {host}";
	} else if (iscntrl((unsigned char)**text)) {
		return "has a control character; take it out";
	} else {
		fputc(*(*text)++, out);
	}
	return NULL;
}

/* The length of a name whose sequence number has @digits. */
static size_t name_length(const char *name, size_t digits)
{
	size_t length = 0;

	for (; *name; name++)
		length += *name == TIME_MARK ? TIME_LENGTH : *name == SEQUENCE_MARK ? digits : 1;
	return length;
}

/* Returns what is wrong with @path, or NULL. */
static const char *split(struct file_pattern *pattern, const char *path)
{
	const char *name = base_name(path);
	size_t folder_length = name - path;

	if (!pattern->has_time && !pattern->has_sequence)
		return "would give every window the same name; add {time} or %d";
	if (strcspn(path, (const char[]){ TIME_MARK, SEQUENCE_MARK, '\0' }) < folder_length)
		return "has {time} or %d in a folder's name; move it to the file's";
	if (name_length(name, MAX_SEQUENCE_DIGITS) > NAME_MAX || folder_length >= PATH_MAX)
		return "is too long for a file's name; shorten it";
	memcpy(pattern->folder, path, folder_length);
	memcpy(pattern->name, name, strlen(name) + 1);
	return NULL;
}

int file_pattern_parse(struct file_pattern *pattern, const char *flag, const char *text,
		       const char *host)
{
	AUTO_FREE char *path = NULL;
	const char *problem = NULL;
	size_t size;
	FILE *out = memory_stream_open(&path, &size);

	if (!out)
		return -ENOMEM;
	*pattern = (struct file_pattern){};
	for (const char *rest = text; *rest && !problem;)
		problem = translate(pattern, &rest, host, out);
	if (fclose(out))
		return -ENOMEM;
	problem = problem ?: split(pattern, path);
	return problem ? log_error(-EINVAL, "%s '%.300s' %s", flag, text, problem) : 0;
}

void file_pattern_expand(const struct file_pattern *pattern, struct window_name window,
			 char path[FILE_PATTERN_PATH_SIZE])
{
	struct tm utc = {};

	gmtime_r(&window.time, &utc);
	path = stpcpy(path, pattern->folder);
	for (const char *part = pattern->name; *part; part++) {
		if (*part == TIME_MARK)
			path += strftime(path, TIME_LENGTH + 1, TIME_FORMAT, &utc);
		else if (*part == SEQUENCE_MARK)
			path += sprintf(path, "%0*" PRIu64, pattern->width, window.sequence);
		else
			*path++ = *part;
	}
	*path = '\0';
}

/* Returns the place in @name that corresponds to the first @mark in the pattern. */
static const char *locate(const struct file_pattern *pattern, char mark, const char *name,
			  size_t digits)
{
	return name + strlen(name) - name_length(strchr(pattern->name, mark), digits);
}

/* Only the number varies in length, so the name's own length says where each part must be. */
bool file_pattern_match(const struct file_pattern *pattern, const char *name,
			struct window_name *window)
{
	size_t digits = strlen(name) - name_length(pattern->name, 0);
	char number[MAX_SEQUENCE_DIGITS + 1] = "", path[FILE_PATTERN_PATH_SIZE];
	struct tm utc = {};

	*window = (struct window_name){};
	if (digits > (pattern->has_sequence ? MAX_SEQUENCE_DIGITS : 0))
		return false;
	if (pattern->has_sequence) {
		snprintf(number, digits + 1, "%s", locate(pattern, SEQUENCE_MARK, name, digits));
		if (parse_number(number, 0, MAX_SEQUENCE, &window->sequence))
			return false;
	}
	if (pattern->has_time) {
		if (!strptime(locate(pattern, TIME_MARK, name, digits), TIME_FORMAT, &utc))
			return false;
		window->time = timegm(&utc);
	}
	file_pattern_expand(pattern, *window, path);
	return !strcmp(base_name(path), name);
}
