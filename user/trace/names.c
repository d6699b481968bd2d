// SPDX-License-Identifier: BSD-2-Clause
#include "user/trace/names.h"

#include <ctype.h>
#include <fnmatch.h>
#include <string.h>

#include "base/text.h"
#include "base/util.h"
#include "symbolize/demangle.h"

const char *names_separator(const char *pattern)
{
	const char *colon = pattern + strcspn(pattern, ":[");

	return colon[0] == ':' && colon[1] != ':' ? colon : NULL;
}

static bool is_versioned(const char *file, const char *stem)
{
	if (!starts_with(file, stem))
		return false;

	const char *rest = file + strlen(stem);

	return !*rest || *rest == '.' || !strcmp(rest, " (deleted)") ||
	       (*rest == '-' && isdigit((unsigned char)rest[1]));
}

bool names_is_library(const char *path, const char *library)
{
	const char *file = base_name(path);

	if (strchr(library, '/'))
		return !strcmp(path, library);
	return is_versioned(file, library) ||
	       (starts_with(file, "lib") && is_versioned(file + strlen("lib"), library));
}

/* Finds ".WORD" at the end or before another dot. Rust has dots in names, but in pairs. */
static const char *find_suffix(const char *symbol, const char *word)
{
	for (const char *at = symbol; (at = strstr(at, word)); at++)
		if (at > symbol && at[-1] != '.' && strchr(".", at[strlen(word)]))
			return at;
	return NULL;
}

size_t names_cold_stem(const char *symbol)
{
	const char *suffix = find_suffix(symbol, ".cold");

	return suffix ? suffix - symbol : 0;
}

/* The length of the name from which a compiler has derived @symbol. */
static size_t stem_length(const char *symbol)
{
	static const char *const words[] = { ".constprop", ".isra",	  ".part",
					     ".lto_priv",  ".localalias", ".llvm" };
	size_t length = strlen(symbol);

	for (size_t i = 0; i < ARRAY_SIZE(words); i++) {
		const char *suffix = find_suffix(symbol, words[i]);

		if (suffix)
			length = MIN(length, (size_t)(suffix - symbol));
	}
	return length;
}

/* A name may have characters that mean something in a glob, as operator[] has. */
static bool matches(const char *glob, const char *name)
{
	return !strcmp(glob, name) || !fnmatch(glob, name, 0);
}

int names_match(const char *glob, const char *symbol, char **name)
{
	AUTO_FREE char *raw = strndup(symbol, strcspn(symbol, "@"));
	AUTO_FREE char *stem = raw ? strndup(raw, stem_length(raw)) : NULL;

	if (!stem)
		return -ENOMEM;

	/* A cold part is jumped to, never called. */
	if (names_cold_stem(raw))
		return false;

	AUTO_FREE char *demangled = demangle(stem);
	const char *suffix = raw + strlen(stem);
	AUTO_FREE char *whole = format_text("%s%s", demangled ?: stem, suffix);

	if (!whole)
		return -ENOMEM;

	/*
	 * A clone such as f.isra is called instead of f, so it matches "f". But f may call its own
	 * f.part, which would count twice.
	 */
	bool stands_in = !find_suffix(raw, ".part");

	if (!matches(glob, whole) && !(stands_in && matches(glob, demangled ?: stem)) &&
	    !(starts_with(glob, "_") && matches(glob, raw)))
		return false;
	*name = TAKE(whole);
	return true;
}
