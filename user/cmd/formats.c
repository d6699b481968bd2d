// SPDX-License-Identifier: BSD-2-Clause
#include "user/cmd/formats.h"

#include <errno.h>
#include <fnmatch.h>

#include "base/log.h"
#include "base/util.h"

#define AS(format) (1U << FORMAT_##format)

#define AS_MARKS (AS(MARKS) | AS(MORE_MARKS))
#define AS_TEXT	 (AS(FOLDED) | AS(TOP) | AS(TREE) | AS(STATS) | AS(MARKS_TABLE) | AS_MARKS)

/* The first pattern that matches a name counts. */
static const struct ending {
	const char *pattern, *meaning;
	unsigned int formats; /* those that such a file may hold */
} endings[] = {
	{ "*.@(folded|collapsed|htm?(l)|txt|json|csv|svg).gz", "gzipped text", 0 },
	{ "*.@(gz|pb|pprof)", "pprof", AS(PPROF) },
	{ "*.@(folded|collapsed)", "folded text", AS(FOLDED) },
	{ "*.htm?(l)", "a web page", AS(HTML) },
	{ "*.txt", "text", AS_TEXT },
	{ "*.json", "JSON", AS(STATS) },
	{ "*.csv", "CSV", AS_MARKS },
	{ "*.@(svg|png|jp?(e)g|gif|pdf|dot)", "a picture", 0 },
	{ "*.@(zip|tar|tgz|xz|zst|bz2|lz4)", "an archive", 0 },
	{ "*.@(tsv|xls?(x)|xml|y?(a)ml|md|jsonl|jfr|cpuprofile|speedscope|callgrind)",
	  "a format that stacktap does not write", 0 },
};

static const struct {
	const char *name, *ending;
} formats[] = {
	[FORMAT_PPROF] = { "pprof", ".pb.gz" },
	[FORMAT_FOLDED] = { "folded text", ".folded" },
	[FORMAT_HTML] = { "a web page", ".html" },
	[FORMAT_TOP] = { "a table", ".txt" },
	[FORMAT_TREE] = { "a tree", ".txt" },
	[FORMAT_STATS] = { "JSON", ".json" },
	[FORMAT_MARKS_TABLE] = { "a table", ".txt" },
	[FORMAT_MARKS] = { "CSV", ".csv" },
	[FORMAT_MORE_MARKS] = { "CSV", ".csv" },
};

static const struct ending *find_ending(const char *path)
{
	for (size_t i = 0; i < ARRAY_SIZE(endings); i++)
		if (!fnmatch(endings[i].pattern, path, FNM_EXTMATCH | FNM_CASEFOLD))
			return &endings[i];
	return NULL;
}

bool format_suits(enum format format, const char *path)
{
	const struct ending *ending = find_ending(path);

	return !ending || ending->formats & 1U << format;
}

static int choose_by_name(const char *path, enum format *format)
{
	const struct ending *ending = find_ending(path);

	if (!ending || ending->formats == AS(PPROF))
		*format = FORMAT_PPROF;
	else if (ending->formats == AS(FOLDED))
		*format = FORMAT_FOLDED;
	else if (ending->formats == AS(HTML))
		*format = FORMAT_HTML;
	else
		return log_error(
			-EINVAL,
			"the name '%s' says %s; end it in .pb.gz for pprof, .folded for folded text, or .html for a flame graph",
			path, ending->meaning);
	return 0;
}

int format_choose(const char *path, enum format *format)
{
	if (*format == FORMAT_BY_NAME)
		return choose_by_name(path, format);
	if (format_suits(*format, path))
		return 0;
	return log_error(-EINVAL, "the name '%s' says %s, but the file would hold %s; end it in %s",
			 path, find_ending(path)->meaning, formats[*format].name,
			 formats[*format].ending);
}
