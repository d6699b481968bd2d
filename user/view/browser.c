// SPDX-License-Identifier: BSD-2-Clause
#include "user/view/browser.h"

#include <limits.h>

#include "base/util.h"

/* The name of the row for stacks in which the opened function has no caller. */
#define NO_CALLER "<root>"

/* The rows that the user has opened, as indexes of names, for matching against stacks. */
struct narrowing {
	const struct browser *browser;
	VECTOR(uint32_t) chain; /* outermost first */
	uint32_t no_caller;
	VECTOR(uint32_t) callers;
};

const char *browser_key(const struct browser *browser)
{
	return (const char *[TABS]){
		[TAB_PROCESSES] = "process", [TAB_CGROUPS] = "cgroup"
	}[browser->tab];
}

static size_t groups_opened(const struct browser *browser)
{
	return browser_key(browser) && browser->trail.count;
}

enum listing browser_listing(const struct browser *browser)
{
	if (browser_key(browser) && !browser->trail.count)
		return LIST_GROUPS;
	return browser->trail.count > groups_opened(browser) ? LIST_CALLERS : LIST_FUNCTIONS;
}

static int number_chain(struct narrowing *narrowing, struct paths *paths)
{
	const struct browser *browser = narrowing->browser;
	int number = paths_add_name(paths, NO_CALLER);

	narrowing->no_caller = number;
	for (size_t i = browser->trail.count; number >= 0 && i-- > groups_opened(browser);) {
		number = paths_add_name(paths, browser->trail.items[i]);
		if (vector_push(&narrowing->chain, number))
			return -ENOMEM;
	}
	return MIN(number, 0);
}

static int keep_callers(struct narrowing *narrowing, struct paths *paths, struct path *path)
{
	if (!narrowing->chain.count && number_chain(narrowing, paths))
		return -ENOMEM;

	size_t length = narrowing->chain.count;

	narrowing->callers.count = 0;
	for (size_t i = 0; length && i + length <= path->depth; i++)
		if (!memcmp(path->names + i, narrowing->chain.items, length * sizeof(uint32_t)) &&
		    vector_push(&narrowing->callers, i ? path->names[i - 1] : narrowing->no_caller))
			return -ENOMEM;
	path->names = narrowing->callers.items;
	path->depth = narrowing->callers.count;
	path->are_callers = true;
	return path->depth > 0;
}

static int narrow(void *context, struct paths *paths, struct path *path)
{
	struct narrowing *narrowing = context;
	const struct browser *browser = narrowing->browser;
	enum listing listing = browser_listing(browser);

	if (listing == LIST_GROUPS) {
		path->names = &path->group;
		path->depth = 1;
		return 1;
	}
	if (groups_opened(browser) &&
	    strcmp(paths_shown_name(paths, path->group), browser->trail.items[0]) != 0)
		return 0;
	return listing == LIST_CALLERS ? keep_callers(narrowing, paths, path) : 1;
}

static int list_rows(struct browser *browser)
{
	const struct sums *sums = &browser->sums;

	for_each_child(node, sums, sums->nodes.items)
	{
		if (browser->followed && !strcmp(browser->followed, sums_name(sums, node)))
			browser->selected = browser->rows.count;
		if (vector_push(&browser->rows, node))
			return -ENOMEM;
	}
	return 0;
}

static int update(struct browser *browser)
{
	struct narrowing narrowing = { .browser = browser };
	bool by_self = browser_listing(browser) == LIST_FUNCTIONS && !browser->by_total;

	sums_deinit(&browser->sums);
	browser->rows.count = browser->selected = 0;
	if (!browser->view.profile)
		return 0;
	browser->view.group_by = browser_key(browser);

	int err = sums_by_edited(&browser->sums, &browser->view, narrow, &narrowing, by_self);

	vector_deinit(&narrowing.chain);
	vector_deinit(&narrowing.callers);
	return err ?: list_rows(browser);
}

int browser_show(struct browser *browser, const struct profile *profile)
{
	browser->view = view_of(profile);
	return update(browser);
}

static void forget_place(struct browser *browser)
{
	vector_for_each(name, &browser->trail)
		free(*name);
	vector_deinit(&browser->trail);
	free(TAKE(browser->followed));
}

void browser_deinit(struct browser *browser)
{
	forget_place(browser);
	sums_deinit(&browser->sums);
	vector_deinit(&browser->rows);
}

int browser_set_tab(struct browser *browser, enum tab tab)
{
	forget_place(browser);
	browser->tab = tab;
	return update(browser);
}

int browser_toggle_order(struct browser *browser)
{
	browser->by_total = !browser->by_total;
	return update(browser);
}

static char *copy_selected(const struct browser *browser)
{
	return strdup(sums_name(&browser->sums, browser->rows.items[browser->selected]));
}

int browser_move(struct browser *browser, long rows)
{
	if (!browser->rows.count)
		return 0;
	browser->selected =
		MIN(MAX((long)browser->selected + rows, 0), (long)browser->rows.count - 1);
	free(TAKE(browser->followed));
	if (browser->selected)
		browser->followed = copy_selected(browser);
	return browser->selected && !browser->followed ? -ENOMEM : 0;
}

int browser_open(struct browser *browser)
{
	if (!browser->rows.count)
		return 0;

	AUTO_FREE char *name = copy_selected(browser);

	if (!name || vector_reserve(&browser->trail, 1))
		return -ENOMEM;
	if (browser_listing(browser) == LIST_CALLERS && !strcmp(name, NO_CALLER))
		return 0;
	browser->trail.items[browser->trail.count++] = TAKE(name);
	free(TAKE(browser->followed));
	return update(browser);
}

int browser_back(struct browser *browser)
{
	if (!browser->trail.count)
		return 0;
	free(browser->followed);
	browser->followed = browser->trail.items[--browser->trail.count];
	return update(browser);
}
