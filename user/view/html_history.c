// SPDX-License-Identifier: BSD-2-Clause
#include "user/view/html_history.h"

#include "base/json_text.h"

/* In microseconds. A window can begin this long before the last one has ended. */
#define EDGE 10000

static json_int_t since(int64_t start, int64_t time)
{
	return (time - start) / 1000;
}

static json_t *describe_range(struct time_range range, int64_t start)
{
	return range.to ?
		       json_pack("[II]", since(start, range.from), since(start, range.to) - EDGE) :
		       json_null();
}

/* Windows that measure something else than the last one does are drawn empty. */
static json_t *describe_overview(const struct view *view, int64_t start)
{
	const struct window *last = &view->history->windows.items[view->history->windows.count - 1];
	json_t *loads = json_array();

	vector_for_each(window, &view->history->windows)
		loads = json_append(loads,
				    strcmp(window->type, last->type) ?
					    json_pack("[i{}]", 0) :
					    json_pack("[IO]", window->total, window->services));
	return json_pack("{s{ssss} so so so}", "type", "name", last->type, "unit", last->unit,
			 "loads", loads, "range", describe_range(view->taken, start), "base",
			 describe_range(view->base_taken, start));
}

json_t *html_history(const struct view *view, int64_t start)
{
	json_t *windows = json_array();

	vector_for_each(window, &view->history->windows)
		windows = json_append(windows, json_pack("[III]", since(start, window->time),
							 since(start, window->end),
							 window->duration / 1000));
	return json_pack("{so so}", "windows", windows, "overview",
			 view->is_served ? describe_overview(view, start) : json_null());
}
