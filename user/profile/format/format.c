// SPDX-License-Identifier: BSD-2-Clause
#include "user/profile/format/format.h"

#include <strings.h>

#include "base/log.h"
#include "user/profile/placeholders.h"

#define FORMAT_ADDRESS(name) &name##_format,

static const struct format *const formats[] = { EACH_REPORT_FORMAT(FORMAT_ADDRESS) &
						perf_script_format };

#define TEXT	     ".txt"
#define GZIPPED_TEXT ".folded.gz .collapsed.gz .html.gz .htm.gz .txt.gz .json.gz .csv.gz .svg.gz"

/* Endings that choose none of those formats, but do say what the file holds. */
static const struct {
	const char *endings, *content;
} others[] = {
	{ GZIPPED_TEXT, "gzipped text" },
	{ TEXT, "text" },
	{ ".json", "JSON" },
	{ ".csv", "CSV" },
	{ ".svg .png .jpg .jpeg .gif .pdf .dot", "a picture" },
	{ ".zip .tar .tgz .xz .zst .bz2 .lz4", "an archive" },
	{ ".tsv .xls .xlsx .xml .yml .yaml .md .jsonl .jfr .cpuprofile .speedscope .callgrind",
	  "a format that stacktap does not write" },
};

/* Spaces separate the @endings. */
static bool has_ending(const char *path, const char *endings)
{
	for (size_t length; endings && *endings; endings += length + (endings[length] == ' ')) {
		length = strcspn(endings, " ");
		if (length <= strlen(path) &&
		    !strncasecmp(path + strlen(path) - length, endings, length))
			return true;
	}
	return false;
}

static bool is_named_by(const struct format *format, const char *path)
{
	return has_ending(path, format->endings) && !has_ending(path, GZIPPED_TEXT);
}

const struct format *format_chosen(int position)
{
	return position == FORMAT_BY_NAME ? NULL : formats[position];
}

const struct format *format_named_by(const char *path)
{
	for (size_t i = 0; i < ARRAY_SIZE(formats); i++)
		if (formats[i]->default_path && is_named_by(formats[i], path))
			return formats[i];
	return NULL;
}

/* What the ending of @path says that the file holds, or NULL. */
static const char *content_by_name(const char *path)
{
	const struct format *format = format_named_by(path);

	for (size_t i = 0; !format && i < ARRAY_SIZE(others); i++)
		if (has_ending(path, others[i].endings))
			return others[i].content;
	return format ? format->content : NULL;
}

bool format_suits(const struct format *format, const char *path)
{
	return is_named_by(format, path) || (format->is_plain_text && has_ending(path, TEXT)) ||
	       !content_by_name(path);
}

int format_choose(const char *path, const struct format **format)
{
	const struct format *given = *format;

	*format = given ?: format_named_by(path) ?: &pprof_format;
	if (format_suits(*format, path))
		return 0;

	const char *endings = (*format)->endings ?: TEXT;

	if (given)
		return log_error(
			-EINVAL,
			"the name '%s' says %s, but the file would hold %s; end it in %.*s", path,
			content_by_name(path), given->content, (int)strcspn(endings, " "), endings);
	return log_error(
		-EINVAL,
		"the name '%s' says %s; end it in .pb.gz for pprof, .folded for folded text, or .html for a flame graph",
		path, content_by_name(path));
}

/*
 * Tries the list backwards, so that a later text format comes before folded, which takes any text.
 */
const struct format *format_of_content(const void *data, size_t size)
{
	for (size_t i = ARRAY_SIZE(formats); i--;)
		if (formats[i]->recognizes && formats[i]->recognizes(data, size))
			return formats[i];
	return &pprof_format;
}

int format_write(FILE *stream, const struct format *format, const struct view *view)
{
	AUTO_PROFILE struct profile *named = NULL;
	int err = format->needs_names ? profile_with_placeholders(view->profile, &named) : 0;
	struct view shown = *view;

	shown.profile = named ?: view->profile;
	return err ?: format->write(stream, &shown);
}
