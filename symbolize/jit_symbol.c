// SPDX-License-Identifier: BSD-2-Clause
#include "symbolize/jit_symbol.h"

#include <ctype.h>
#include <string.h>

#include "base/text.h"
#include "base/util.h"

#define MAX_DIGITS 9

static void set_text(char out[JIT_NAME_SIZE], const char *start, const char *end)
{
	snprintf(out, JIT_NAME_SIZE, "%.*s", (int)(end - start), start);
}

/* The length of the kind of code with which V8 begins a function's name, or 0. */
static size_t v8_kind_length(const char *raw)
{
	static const char *const kinds[] = {
		"JS:", "LazyCompile:", "Function:", "InterpretedFunction:", "Script:", "Eval:",
	};

	for (size_t i = 0; i < ARRAY_SIZE(kinds); i++)
		if (starts_with(raw, kinds[i]))
			return strlen(kinds[i]);
	return 0;
}

/* If [@start, @end) ends in @separator and a number, returns that separator. Otherwise NULL. */
static const char *before_number(const char *start, const char *end, char separator)
{
	const char *at = end;

	while (at > start && isdigit((unsigned char)at[-1]))
		at--;
	return at > start && at < end && end - at <= MAX_DIGITS && at[-1] == separator ? at - 1 :
											 NULL;
}

/* NAME-INDEX-COMPILER */
static bool tidy_wasm(struct jit_symbol *symbol, const char *text)
{
	if (!ends_with(text, "-liftoff") && !ends_with(text, "-turbofan"))
		return false;

	const char *end = before_number(text, strrchr(text, '-'), '-');

	if (end)
		set_text(symbol->name, text, end);
	return end;
}

/* Both a function's name and its script's can hold spaces, as in "get size /my app/a.js". */
static const char *before_script(const char *text, const char *end)
{
	const char *last = NULL;

	for (const char *space = text; (space = memchr(space, ' ', end - space)); space++) {
		const char *word = space + 1;

		if (*word == '/' || starts_with(word + strcspn(word, ": "), ":/"))
			return space;
		last = space;
	}
	return last;
}

/* A sign or two for the tier, then NAME SCRIPT:LINE, and since Node.js 20 also :COLUMN. */
static bool tidy_javascript(struct jit_symbol *symbol, const char *text)
{
	text += strspn(text, "~^+*'");

	const char *last = before_number(text, strchr(text, '\0'), ':');
	const char *line = last ? before_number(text, last, ':') ?: last : NULL;
	const char *space = line ? before_script(text, line) : NULL;

	if (!space)
		return false;
	set_text(symbol->name, text, space);
	set_text(symbol->file, space + 1, line);
	symbol->line = symbol->start_line = strtoul(line + 1, NULL, 10);

	/*
	 * Name an anonymous function by its place, or a table would add up all callbacks in one
	 * row.
	 */
	if (space == text)
		snprintf(symbol->name, JIT_NAME_SIZE, "(anonymous %.*s:%u)", NAME_MAX,
			 base_name(symbol->file), symbol->line);
	return true;
}

/* The class that the JVM makes for a lambda has an address in its name, new in each run. */
static void drop_class_address(char *name)
{
	char *slash = strstr(name, "/0x");
	const char *rest = slash ? strchr(slash, '.') : NULL;

	if (rest)
		memmove(slash, rest, strlen(rest) + 1);
}

/* TYPE CLASS.METHOD(TYPE, ...) */
static bool tidy_java(struct jit_symbol *symbol, const char *text)
{
	const char *space = text + strcspn(text, " (:");
	const char *end = *space == ' ' ? space + 1 + strcspn(space + 1, " (:") : "";

	if (*end != '(' || !ends_with(end, ")") || !memchr(space, '.', end - space))
		return false;
	set_text(symbol->name, space + 1, end);
	drop_class_address(symbol->name);
	return true;
}

void jit_symbol_tidy(struct jit_symbol *symbol)
{
	const char *raw = symbol->raw_name;
	size_t v8 = v8_kind_length(raw);

	/* V8's own line tables are no use: their addresses are shifted, and some paths garbled. */
	if (v8) {
		symbol->file[0] = '\0';
		symbol->line = 0;
	}

	bool is_known = v8 ? tidy_wasm(symbol, raw + v8) || tidy_javascript(symbol, raw + v8) :
			     tidy_java(symbol, raw);

	if (!is_known || !symbol->name[0])
		set_text(symbol->name, raw, strchr(raw, '\0'));
}
