// SPDX-License-Identifier: BSD-2-Clause
#include "user/agent/http/http_history.h"

#include "user/report/report.h"

/* Of the windows in a range, which are all that need to be opened. */
struct chosen {
	struct interner names;
	struct folder_filter others;
};

static bool is_chosen(const void *context, const char *name, const struct stat *status)
{
	const struct chosen *chosen = context;

	return interner_find(&chosen->names, name, strlen(name)) >= 0 &&
	       chosen->others.accepts(chosen->others.context, name, status);
}

static int choose(struct chosen *chosen, const struct history *history, struct time_range range)
{
	size_t count = 0;

	vector_for_each(window, &history->windows) {
		if (!time_range_overlaps(range, window->time, window->duration))
			continue;
		if (++count > MAX_SERVED_WINDOWS)
			return -E2BIG;
		if (interner_add(&chosen->names, window->name, strlen(window->name)) < 0)
			return -ENOMEM;
	}
	return count ? 0 : -ENOENT;
}

static struct span span_of(struct time_range range)
{
	return (struct span){ { range.from ? "from" : NULL, .time = range.from },
			      { range.to ? "to" : NULL, .time = range.to },
			      .prefix = "" };
}

int http_history_write(FILE *stream, const struct format *format,
		       const struct http_archive *archive, const struct http_ranges *ranges,
		       bool has_overview)
{
	string_list folders = { (const char *[]){ archive->folder }, .count = 1 };
	CLEANUP(history_deinit) struct history history = {};
	CLEANUP(report_data_deinit) struct report_data data = {};
	struct chosen chosen = { .others = archive->filter };
	struct time_range range = ranges->shown;
	char host[HOST_NAME_MAX + 1] = "stacktap";
	struct view view;
	int err = history_load(&history, &folders,
			       &(struct history_options){ .filter = archive->filter });

	if (!range.from && !range.to && history.windows.count) {
		const struct window *last = &history.windows.items[history.windows.count - 1];

		range = (struct time_range){ last->time + last->duration / 100, last->end };
	}
	err = err ?: choose(&chosen, &history, range);
	if (!err && (ranges->base.from || ranges->base.to))
		err = choose(&chosen, &history, ranges->base);

	struct report_options options = { .inputs = { folders, { is_chosen, &chosen } },
					  .span = span_of(range),
					  .base_span = span_of(ranges->base) };

	err = err ?: report_prepare(&options, &data, &view);
	if (!err && has_overview)
		err = profile_drop_times(&data.profile);
	interner_deinit(&chosen.names);
	if (err)
		return err;
	gethostname(host, sizeof(host) - 1);
	view.profile = data.profile;
	view.title = host;
	view.base_title = NULL;
	view.history = has_overview ? &history : NULL;
	view.is_served = has_overview;
	return format_write(stream, format, &view);
}
