/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Messages on stderr, one line each, escaped for a terminal.
 *
 * An error is reported once, where its context is known, and then travels up as a negative errno.
 * The exception is -ENOMEM, which has no context: the command reports it through log_failure().
 */
#pragma once

#include <errno.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define PRINTF_LIKE(index) __attribute__((format(printf, index, (index) + 1)))

enum log_level {
	LOG_PLAIN,
	LOG_WARNING,
	LOG_ERROR,
};

PRINTF_LIKE(2) void log_line(enum log_level level, const char *format, ...);

#define log_plain(...)	 log_line(LOG_PLAIN, __VA_ARGS__)
#define log_warning(...) log_line(LOG_WARNING, __VA_ARGS__)

/* Enough to show a pattern, and too few to flood the log of an agent that runs for months. */
#define LOG_MAX_KEYS 10

/* The keys that one call of log_warning_once_per() has warned about. */
struct log_once {
	uint64_t hashes[LOG_MAX_KEYS];
	size_t count;
};

bool log_once_is_due(struct log_once *once, const char *key);

/*
 * Warns once for each distinct @key, a string such as a path, and for at most LOG_MAX_KEYS of them.
 * Each place in the source has its own memory, which lasts as long as the process.
 */
#define log_warning_once_per(key, ...)            \
	do {                                      \
		static struct log_once once_;     \
		if (log_once_is_due(&once_, key)) \
			log_warning(__VA_ARGS__); \
	} while (0)

#define log_warning_once(...) log_warning_once_per("", __VA_ARGS__)

/* Warns if a shortage has been noted since the last call. Call it when a result is handed over. */
void log_shortage(void);

PRINTF_LIKE(2) void log_error_line(int error, const char *format, ...);

/*
 * Reports an error, and evaluates to @error, a negative errno. %m in the format stands for its
 * description. If the error is a lack of memory or descriptors, the text after %m is replaced by
 * advice on that shortage.
 */
#define log_error(error, ...)                         \
	({                                            \
		int logged_ = (error);                \
		log_error_line(logged_, __VA_ARGS__); \
		logged_ < 0 ? logged_ : -EIO;         \
	})

/* Puts @place, such as "FILE:LINE: ", before each error from now on. "" ends that. */
void log_set_place(const char *place);

/* Reports @error unless some error has been reported already. */
void log_failure(int error);

/* If stderr did not accept the last error message, this returns its line, once. Otherwise NULL. */
const char *log_take_dropped_error(void);

/* Shows a line that the next message replaces. Does nothing unless stderr is a terminal. */
PRINTF_LIKE(1) void log_progress(const char *format, ...);
void log_progress_end(void);
